"""`inspect`, and the file that `logits` writes."""

import json
import math
import resource
import shutil

import numpy as np


def inspect(tovrin, *args):
    return json.loads(tovrin("inspect", *args, "--json").stdout)


def tensors_of(folder):
    weights = (folder / "model.safetensors").read_bytes()
    header = json.loads(weights[8 : 8 + int.from_bytes(weights[:8], "little")])
    return {name: entry for name, entry in header.items() if name != "__metadata__"}


def test_settings_and_totals_match_the_files(tovrin, models):
    config = json.loads((models / "llama" / "config.json").read_text())
    shapes = [entry["shape"] for entry in tensors_of(models / "llama").values()]

    report = inspect(tovrin, models / "llama", "-c", 100, "-b", 7, "-t", 3)
    assert report["settings"]["layers"] == config["num_hidden_layers"]
    assert report["settings"]["vocabulary"] == config["vocab_size"]
    assert report["settings"]["norm_epsilon"] == config["rms_norm_eps"]
    assert report["parameters"] == sum(np.prod(shape) for shape in shapes)
    assert len(report["tensors"]) == len(shapes) == sum(totals["tensors"] for totals in report["formats"].values())
    assert [report["plan"][key] for key in ("context", "batch", "threads", "fits")] == [100, 7, 3, True]
    assert any("attention" in kernel for kernel in report["plan"]["kernels"])


def test_experts_delta_nets_and_their_state(tovrin, hybrid):
    args = [hybrid, "-c", 640, "--snapshots", 5, "--device", "reference"]
    report = inspect(tovrin, *args, "-ctk", "q8_0")
    settings, plan = report["settings"], report["plan"]
    assert [settings["experts"]["count"], settings["experts"]["used"], settings["recurrent_layers"]] == [8, 2, 3]
    net = settings["delta_net"]
    channels = 2 * net["key_heads"] * net["key_dim"] + net["value_heads"] * net["value_dim"]
    assert plan["slot_bytes"] == 3 * 4 * (net["value_heads"] * net["key_dim"] * net["value_dim"] + 3 * channels)
    assert [plan[key] for key in ("type_k", "type_v", "snapshots", "slots")] == ["q8_0", "f16", 5, 7]
    assert plan["state_bytes"] == 7 * plan["slot_bytes"] + 640 * (256 // 32 * 34 + 256 * 2)
    text = tovrin("inspect", *args).stdout
    assert "8 x 256 x 256" in text
    assert "7 slots of recurrent state" in text


def test_a_plan_that_does_not_fit_is_shown_but_not_run(tovrin, models, tmp_path):
    # A sparse copy with so many heads that its context needs terabytes.
    config = json.loads((models / "llama" / "config.json").read_text())
    config |= {"num_attention_heads": 512, "num_key_value_heads": 512, "head_dim": 512}
    tensors = tensors_of(models / "llama")
    end = 0
    for name, entry in tensors.items():
        shape = entry["shape"]
        if name.endswith("o_proj.weight"):
            shape[1] = 512 * 512
        elif any(part in name for part in ("q_proj", "k_proj", "v_proj")):
            shape[0] = 512 * 512
        begin, end = end, end + 2 * math.prod(shape)
        entry.update(dtype="F16", shape=shape, data_offsets=[begin, end])
    header = json.dumps(tensors).encode()
    folder = shutil.copytree(models / "llama", tmp_path / "wide")
    (folder / "config.json").write_text(json.dumps(config))
    with open(folder / "model.safetensors", "wb") as file:
        file.truncate(file.write(len(header).to_bytes(8, "little") + header) + end)

    args = [folder, "-c", 2**24]
    assert inspect(tovrin, *args)["plan"]["fits"] is False
    assert "does not fit" in tovrin("inspect", *args).stdout
    assert "available" in tovrin.error("run", *args, "-p", "Hi")


def test_quantize_says_when_it_converts_nothing(tovrin, models):
    assert "converted nothing" in tovrin("inspect", models / "gemma3", "--quantize", "q8_0").stderr


def test_logits_take_the_ids_that_tokenize_prints(tovrin, models, tmp_path):
    ids = tovrin("tokenize", models / "llama", "-p", "Hello there").stdout
    tovrin("logits", models / "llama", "--tokens", ids, "-b", 2, "-o", tmp_path / "out.npy")
    logits = np.load(tmp_path / "out.npy")
    assert logits.dtype == np.float32
    assert logits.shape == (len(json.loads(ids)), inspect(tovrin, models / "llama")["settings"]["vocabulary"])


def test_logits_leave_no_file_after_an_error(tovrin, models, tmp_path):
    args = ["logits", models / "llama", "-o", tmp_path / "out.npy", "--tokens"]
    assert "token 5000 is outside" in tovrin.error(*args, "1,5000")
    assert "there are 3 tokens, but the context holds 2" in tovrin.error(*args, "1,2,3", "-c", 2)
    limit = (2000, 2000)
    assert "too large" in tovrin.error(
        *args, "1,2,3", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert not (tmp_path / "out.npy").exists()


def test_one_tensor_is_singular(tovrin, twin):
    model = twin("gemma-3-4b", layers=1, vocab=301, width=256, ffn=256, heads=2, **{"kv-heads": 1})
    assert " 1 tensor, " in tovrin("inspect", model).stdout
