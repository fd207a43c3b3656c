"""Perplexity and KL divergence, against NumPy on the program's logits."""

import json
import re

import numpy as np
import pytest

TEXT = "it rains in the hills,\r\nand then the streams rise <|im_end|> and the rest of the land is under water. " * 4


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text").write_bytes(TEXT.encode() + b"\n")
    return tmp_path / "text"


def figures(process) -> dict[str, list[float]]:
    lines = (line.split(" = ") for line in process.stdout.splitlines())
    return {name: [float(number) for number in re.findall(r"[\d.]+", rest)] for name, rest in lines}


@pytest.fixture
def predictions(tovrin, tmp_path):
    """The log-probabilities at each scored position, and those of the tokens that follow."""

    def compute(model, length, chunks, bos, *flags):
        tokens = json.loads(tovrin("tokenize", model, "-p", TEXT).stdout)
        rows, targets = [], []
        for chunk in np.reshape(tokens[: chunks * length], (chunks, length)).tolist():
            fed = [tokens[0], *chunk[1:]] if bos else chunk
            tovrin("logits", model, "--tokens", fed, "-o", tmp_path / "out.npy", *flags)
            rows.extend(np.load(tmp_path / "out.npy")[length // 2 : -1].astype(np.float64))
            targets += chunk[length // 2 + 1 :]
        logs = rows - np.log(np.exp(rows).sum(1, keepdims=True))
        return logs, logs[range(len(targets)), targets]

    return compute


@pytest.mark.parametrize(("name", "bos"), [("llama", True), ("gemma3", True), ("qwen35moe", False)])
def test_perplexity_is_that_of_each_chunks_second_half(tovrin, models, text, predictions, name, bos):
    args = ["perplexity", models / name, "-f", text, "-c", 45, "--chunks", 3]
    process = tovrin(*args)
    assert re.fullmatch(r"PPL = \d+\.\d{4} \+/- [\d.]+\n", process.stdout)
    _, chosen = predictions(models / name, 45, 3, bos)
    expected = np.exp(-chosen.mean())
    error = expected * chosen.std(ddof=1) / np.sqrt(len(chosen))
    assert figures(process)["PPL"] == pytest.approx([expected, error], rel=1e-5)
    assert all(tovrin(*args, "-b", batch, "-t", 3).stdout == process.stdout for batch in (1, 7))


def test_divergence_from_the_unquantised_model(tovrin, twin, text, predictions):
    model = twin("qwen3-0.6b", format="BF16", layers=1, vocab=301, width=256, ffn=256, heads=2, **{"kv-heads": 1})
    args = ["perplexity", model, "-f", text, "-c", 64, "--chunks", 2, "-b", 20, "--against", model]
    assert figures(tovrin(*args))["KLD(max)"] == [0]

    bos = len(json.loads(tovrin("tokenize", model, "-p", "").stdout)) > 0
    changes = ["--quantize", "Q4_0", "-ctk", "q8_0"]
    (base, base_chosen), (ours, _) = predictions(model, 64, 2, bos), predictions(model, 64, 2, bos, *changes)
    divergence = (np.exp(base) * (base - ours)).sum(1)
    found = figures(tovrin(*args, *changes))
    assert divergence.mean() > 1e-3
    assert [found["KLD"][0], *found["KLD(max)"]] == pytest.approx([divergence.mean(), divergence.max()], abs=2e-6)
    assert found["PPL(base)"][0] == pytest.approx(np.exp(-base_chosen.mean()), rel=1e-5)
    assert found["Same top token"] == pytest.approx([100 * np.mean(base.argmax(1) == ours.argmax(1))], abs=0.01)


def test_bad_input(tovrin, models, text):
    llama = ["perplexity", models / "llama"]
    assert "-f FILE" in tovrin.error(*llama, status=2)
    assert "at least 3" in tovrin.error(*llama, "-f", text, "-c", 2, status=2)
    assert "missing" in tovrin.error(*llama, "-f", text.with_name("missing"))
    assert "a chunk takes 512" in tovrin.error(*llama, "-f", text)
    assert "different vocabularies" in tovrin.error(*llama, "-f", text, "-c", 32, "--against", models / "gemma3")
    assert "scored 1 tokens" in tovrin(*llama, "-f", "-", "-c", 3, "--chunks", 1, input=TEXT).stderr
