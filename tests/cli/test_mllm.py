"""Files from mllm's converters, against transformers. tests/oracles/make_mllm.py says how each was made."""

import json
import shutil

import numpy as np
import pytest
from twins import MLLM, MLLM_PROMPT, reported_mllm_folder, rms


@pytest.mark.parametrize("name", ["tinyllama", "qwen3"])
def test_both_versions_give_the_logits_of_transformers(tovrin, tmp_path, name):
    tovrin("logits", MLLM / name, "--tokens", MLLM_PROMPT, "-o", tmp_path / "out", "--device", "reference")
    expected = np.load(MLLM / f"{name}.npy")
    assert rms(np.load(tmp_path / "out")[-1] - expected) < 0.003 * rms(expected)  # the fp16 cache


@pytest.mark.parametrize("corrupt", [False, True])
def test_the_reported_folder_chats_without_flags(tovrin, tmp_path, corrupt):
    model = reported_mllm_folder(tmp_path, corrupt)
    notes = tovrin("run", model, "-p", "the rain", "-n", 3).stderr.splitlines()
    assert len([line for line in notes if "TinyLlama's is used" in line]) == 1
    assert len([line for line in notes if "repaired" in line]) == corrupt

    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    (tmp_path / "chat.json").write_text(json.dumps({"messages": messages}))
    text = tovrin("tokenize", model, "--messages", tmp_path / "chat.json", "--text").stdout
    assert text == "<|system|>\nBe brief.</s>\n<|user|>\nHi</s>\n<|assistant|>\n"


def test_side_files_are_found_or_named(tovrin, tmp_path, models):
    model = shutil.copy(MLLM / "qwen3" / "qwen3.mllm", tmp_path)
    config, tokenizer = MLLM / "qwen3" / "config_small.json", MLLM / "qwen3" / "tokenizer.json"
    flags = ["-p", "the rain", "-n", 4, "--temp", 0]
    assert "--config" in tovrin.error("run", model, *flags)
    assert "--tokenizer" in tovrin.error("run", model, *flags, "--config", config)
    named = tovrin("run", model, *flags, "--config", config, "--tokenizer", tokenizer)
    assert named.stdout == tovrin("run", MLLM / "qwen3", *flags).stdout
    assert "ChatML's is used" in named.stderr

    for name in ("config_a.json", "config_b.json"):
        shutil.copy(config, tmp_path / name)
    assert "config_a.json and config_b.json" in tovrin.error("inspect", model)
    assert "another model" in tovrin.error("inspect", model, "--config", models / "qwen3" / "config.json")
    assert "for .mllm files" in tovrin.error("inspect", models / "qwen3.gguf", "--config", config)
