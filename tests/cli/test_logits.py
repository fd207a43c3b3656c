"""Logits of the small random models against transformers. tests/oracles/make_models.py makes both."""

import resource
import shutil

import numpy as np
import pytest
from twins import rms

DEVICES = {
    "reference": ["--device", "reference"],
    "portable": ["--device", "cpu", "--cpu-isa", "portable"],
    "native": ["--device", "cpu"],
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("suffix", ["", ".gguf"], ids=["folder", "gguf"])
@pytest.mark.parametrize(
    "name", ["llama", "qwen2", "qwen3", "qwen3moe", "qwen35", "qwen35moe", "gemma3", "gemma4", "gemma4moe"]
)
def test_logits_match_transformers(tovrin, models, tmp_path, name, suffix, device):
    tokens = (models / "tokens.txt").read_text().strip()
    tovrin("logits", models / f"{name}{suffix}", "--tokens", tokens, "-o", tmp_path / "out.npy", *DEVICES[device])
    logits = np.load(tmp_path / "out.npy")
    exact, rounded = np.load(models / f"{name}.npy"), np.load(models / f"{name}.fp16kv.npy")
    assert (logits.dtype, logits.shape) == (np.float32, (tokens.count(",") + 1, exact.shape[1]))
    error = (logits if len(exact) == len(logits) else logits[3::4]) - exact

    # The cache holds fp16, which moves transformers' own logits by about 1e-3. That effect is the yardstick.
    effect = rounded - (exact[3::4] if len(exact) == len(logits) else exact)
    assert rms(error) < 1.5 * rms(effect)
    assert np.abs(error).max() < 3 * np.abs(effect).max()
    # With the same rounding, what is left is the few keys and values that fp32 noise tips the other way. Noise of that
    # size in transformers gives up to 0.3 of the effect in the seven layers of gemma3, and 0.05 in the others.
    assert rms(logits[3::4] - rounded) < (0.5 if name == "gemma3" else 0.15) * rms(effect)


def test_the_model_is_not_overwritten(tovrin, models, tmp_path):
    folder = shutil.copytree(models / "qwen3", tmp_path / "model")
    gguf = shutil.copy(models / "llama.gguf", tmp_path / "weights")
    (tmp_path / "link.npy").symlink_to(folder / "model-00002-of-00003.safetensors")
    for model, output in ((gguf, gguf), (folder, folder / "config.json"), (folder, tmp_path / "link.npy")):
        assert "would overwrite" in tovrin.error("logits", model, "--tokens", 1, "-o", output)


def test_an_earlier_output_is_replaced_only_by_a_whole_one(tovrin, models, tmp_path):
    (tmp_path / "results").mkdir()
    output = tmp_path / "results/out.npy"
    output.write_text("earlier")
    args = ["logits", models / "llama", "--tokens", "1,2,3", "-o", output]
    assert "cannot write" in tovrin.error(*args, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
    assert [path.read_text() for path in output.parent.iterdir()] == ["earlier"]
    tovrin(*args)
    assert len(np.load(output)) == 3
