"""A model that cannot run gets one message that names the file and the cause, and status 1."""

import json
import shutil
import struct

import pytest

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1234\n"


@pytest.fixture
def refusal(tovrin):
    return lambda model: tovrin.error("run", model, "-p", "Hi", "-n", 1)


@pytest.fixture
def gguf(models) -> bytes:
    return (models / "llama.gguf").read_bytes()


@pytest.fixture
def refusal_of_bytes(refusal, tmp_path):
    def run(content: bytes) -> str:
        (tmp_path / "bad.gguf").write_bytes(content)
        message = refusal(tmp_path / "bad.gguf")
        assert "bad.gguf" in message
        return message

    return run


@pytest.fixture
def folder(models, tmp_path):
    return shutil.copytree(models / "qwen3", tmp_path / "model")


def gguf_key(name: str, value: int) -> bytes:
    return struct.pack("<Q", len(name)) + name.encode() + struct.pack("<Ii", 5, value)


def test_gguf_cut_in_each_section(refusal_of_bytes, gguf):
    landmarks = [b"general.architecture", b"<|im_start|>", b"blk.1.attn_q.weight"]
    for size in [2, 12, *(gguf.index(landmark) + 3 for landmark in landmarks), len(gguf) // 2, len(gguf) - 33]:
        assert "truncated" in refusal_of_bytes(gguf[:size])


@pytest.mark.parametrize(
    ("content", "cause"),
    [(LFS_POINTER, "git lfs pull"), (b"", "empty"), (b"<!DOCTYPE html><title>404</title>", "web page")],
    ids=["pointer", "empty", "page"],
)
def test_failed_download(refusal, refusal_of_bytes, folder, content, cause):
    assert cause in refusal_of_bytes(content)
    for name in ["model-00002-of-00003.safetensors", "config.json"]:
        (folder / name).write_bytes(content)
        message = refusal(folder)
        assert name in message and cause in message


def test_three_shards_opened_from_the_second(tovrin, refusal, gguf, tmp_path):
    """The first shard holds the whole model, and the others no tensors."""
    tensors, keys = struct.unpack_from("<QQ", gguf, 8)
    paths = [tmp_path / f"m-{number:05}-of-00003.gguf" for number in (1, 2, 3)]
    for index, path in enumerate(paths):
        added = gguf_key("split.no", index) + gguf_key("split.count", 3) + gguf_key("split.tensors.count", tensors)
        added += gguf_key("x" * (-(len(added) + 16) % 32 or 32), 0)  # keeps the tensors aligned
        counts, rest = ((tensors, keys + 4), gguf[24:]) if index == 0 else ((0, 4), b"")
        path.write_bytes(gguf[:8] + struct.pack("<QQ", *counts) + added + rest)
    tovrin("run", paths[1], "-p", "Hi", "-n", 1)

    paths[2].unlink()
    assert "m-00003-of-00003.gguf is missing" in refusal(paths[1])


def test_damaged_folder(refusal, folder):
    shard = folder / "model-00003-of-00003.safetensors"
    shard.write_bytes(shard.read_bytes()[:-1])
    assert f"{shard.name}: the file is truncated" in refusal(folder)
    shard.unlink()
    assert f"{shard.name} is missing" in refusal(folder)


def test_unknown_architecture(refusal_of_bytes, gguf):
    assert 'architecture "mamba" is not supported' in refusal_of_bytes(gguf.replace(b"llama", b"mamba", 1))


def test_unknown_format(refusal_of_bytes, gguf):
    name = b"blk.0.ffn_up.weight"
    type_at = gguf.index(name) + len(name) + struct.calcsize("<I2Q")
    message = refusal_of_bytes(gguf[:type_at] + struct.pack("<I", 35) + gguf[type_at + 4 :])
    assert "blk.0.ffn_up.weight has the format TQ2_0" in message


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "phi3"}, 'architecture "phi3" is not supported'),
        ({"intermediate_size": 44}, "blk.0.ffn_"),
        ({"num_hidden_layers": 3}, "blk.2."),
        ({"num_hidden_layers": 1}, "blk.1."),
    ],
)
def test_settings_that_do_not_fit_the_weights(refusal, folder, change, cause):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    assert cause in refusal(folder)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("qwen3moe", {"num_experts": 8}, "layers.0.mlp.experts.7.gate_proj.weight is missing"),
        ("qwen3moe", {"num_experts": 6}, "blk.0.ffn_gate_inp.weight is 7 x 18"),
        ("qwen3moe", {"moe_intermediate_size": 4}, "layers.0.mlp.experts.0.gate_proj.weight is 5 x 18"),
        ("qwen3moe", {"mlp_only_layers": [1]}, "blk.1.ffn_gate.weight is missing"),
        ("qwen35", {"linear_num_value_heads": 4}, "blk.0.attn_qkv.weight is 66 x 19"),
        ("qwen35", {"linear_conv_kernel_dim": 4}, "blk.0.ssm_conv1d.weight is 66 x 3"),
        ("qwen35", {"layer_types": ["linear_attention"] * 3}, "blk.1.attn_qkv.weight is missing"),
        ("qwen35moe", {"num_experts": 4}, "blk.0.ffn_gate_up_exps.weight has the shape [60, 17]"),
    ],
)
def test_experts_and_delta_nets_that_do_not_fit_the_weights(refusal, models, tmp_path, name, change, cause):
    folder = shutil.copytree(models / name, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config.get("text_config", config).update(change)
    (folder / "config.json").write_text(json.dumps(config))
    assert cause in refusal(folder)


def test_only_a_listed_shard_stands_for_its_folder(tovrin, refusal, folder):
    shard = folder / "model-00002-of-00003.safetensors"
    tovrin("run", shard, "-p", "Hi", "-n", 1)
    assert "tuned.safetensors would not be read" in refusal(shutil.copy(shard, folder / "tuned.safetensors"))


def test_a_tokenizer_with_far_more_tokens_than_the_weights(tovrin, refusal, folder):
    def add_tokens(count):
        tokenizer = json.loads((folder / "tokenizer.json").read_text())
        vocabulary = tokenizer["model"]["vocab"]
        first = max(token["id"] for token in tokenizer["added_tokens"]) + 1
        assert first >= len(vocabulary)
        like = tokenizer["added_tokens"][-1]
        tokenizer["added_tokens"] += [like | {"id": id, "content": f"<x{id}>"} for id in range(first, first + count)]
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))

    add_tokens(5)
    tovrin("run", folder, "-p", "Hi", "-n", 1)
    add_tokens(1000)
    assert "come from different models. Take tokenizer.json" in refusal(folder)


def test_weights_with_far_more_tokens_than_the_tokenizer(refusal, models, tmp_path):
    folder = shutil.copytree(models / "llama", tmp_path / "model")
    weights = (folder / "model.safetensors").read_bytes()
    end = 8 + int.from_bytes(weights[:8], "little")
    tensors = json.loads(weights[8:end])
    tensors.pop("__metadata__", None)
    data = b""
    for name, entry in tensors.items():
        copies = 10 if name in ("model.embed_tokens.weight", "lm_head.weight") else 1
        values = weights[end:][slice(*entry["data_offsets"])] * copies
        entry["shape"][0] *= copies
        entry["data_offsets"] = [len(data), len(data) + len(values)]
        data += values
    header = json.dumps(tensors).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
    assert "the tokenizer has 301 tokens and the weights have 3010" in refusal(folder)
