"""Whole runs: quantising while loading, the same bits for any split of the work, and NaN."""

import numpy as np
import pytest

SMALL = {"layers": 2, "width": 256, "ffn": 256, "heads": 2, "vocab": 300}
TOKENS = ",".join(str(7 * i % 300) for i in range(150))


@pytest.fixture
def logits(tovrin, tmp_path):
    def run(model, *flags):
        tovrin("logits", model, "--tokens", TOKENS, "-o", tmp_path / "out.npy", *flags)
        return np.load(tmp_path / "out.npy")

    return run


def test_quantising_costs_what_its_steps_predict(twin, logits):
    model = twin("qwen2.5-1.5b", format="BF16", **SMALL)
    exact = logits(model)
    fine, coarse = (
        np.linalg.norm(logits(model, "--quantize", name) - exact) / np.linalg.norm(exact) for name in ("Q8_0", "q4_0")
    )
    # Q8_0 rounds each weight and activation by about 0.6%. Q4_0's step is 16 times as large, for the weights alone.
    assert 0.005 < fine < 0.04
    assert 8 < coarse / fine < 16


def test_bits_depend_on_neither_threads_nor_batch(twin, logits):
    model = twin("gemma-3-4b", window=40, **{"kv-heads": 1}, **SMALL)
    first, *others = (logits(model, "-t", threads, "-b", batch) for threads, batch in ((1, 512), (2, 1), (5, 37)))
    assert all(first.tobytes() == other.tobytes() for other in others)


@pytest.mark.parametrize(
    "command", [["run", "-p", "Hi"], ["bench", "-p", "8", "-n", "0"], ["bench", "-p", "0", "-n", "2"]]
)
def test_nan_is_an_error_that_names_the_tensor(tovrin, twin, command):
    model = twin("tinyllama-1.1b", format="F32", **{"kv-heads": 1}, **SMALL)
    model.write_bytes(model.read_bytes()[:-4] + np.float32("nan").tobytes())
    message = tovrin.error(command[0], model, *command[1:])
    assert "NaN" in message
    assert "blk.1.ffn_down.weight" in message
