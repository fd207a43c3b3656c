"""Writing GGUF files. tests/long/test_llama_cpp.py compares them with llama.cpp's."""

import json
import os
import resource
import shutil
import signal

import numpy as np
import pytest
from twins import MLLM, SMALL, rms

FAMILIES = ["llama", "qwen2", "qwen3", "qwen3moe", "qwen35", "qwen35moe", "gemma3", "gemma4", "gemma4moe"]
FOREIGN = [*sorted(MLLM.with_name("mnn").iterdir()), MLLM / "tinyllama", MLLM / "qwen3"]
TOKENS = ",".join(str(7 * i % 290) for i in range(40))


@pytest.fixture
def out(tmp_path):
    (tmp_path / "results").mkdir()
    return tmp_path / "results/out.gguf"


@pytest.fixture
def logits_of(tovrin, tmp_path):
    def run(model, *flags, tokens=TOKENS):
        tovrin("logits", model, "--tokens", tokens, "-o", tmp_path / "out.npy", *flags)
        return np.load(tmp_path / "out.npy")

    return run


@pytest.fixture
def formats_in(tovrin):
    def read(model):
        tensors = json.loads(tovrin("inspect", model, "--json").stdout)["tensors"]
        return {tensor["name"].removesuffix(".weight"): tensor["format"] for tensor in tensors}

    return read


@pytest.mark.parametrize("suffix", ["", ".gguf"])
@pytest.mark.parametrize("name", FAMILIES)
def test_float_output_has_the_logits_of_transformers(tovrin, models, out, logits_of, name, suffix):
    assert tovrin("quantize", models / f"{name}{suffix}", out, "f32").stdout == ""
    logits = logits_of(out, tokens=(models / "tokens.txt").read_text().strip())[3::4]
    exact, rounded = np.load(models / f"{name}.npy"), np.load(models / f"{name}.fp16kv.npy")
    exact = exact if len(exact) == len(rounded) else exact[3::4]
    assert rms(logits - exact) < 1.5 * rms(rounded - exact)  # the yardstick of test_logits.py


@pytest.mark.parametrize("source", FOREIGN, ids=lambda path: path.name)
def test_mnn_and_mllm_models_keep_their_ids_and_logits(tovrin, out, logits_of, source):
    tovrin("quantize", source, out, "F32")
    text = ["-p", "It's 2024: the rain in the  north,\n\nthe sea. Größe 你好"]
    ids = tovrin("tokenize", out, *text).stdout
    assert ids == tovrin("tokenize", source, *text).stdout
    written, exact = (logits_of(model, "--device", "reference", tokens=ids) for model in (out, source))
    assert rms(written - exact) < 0.003 * rms(exact)  # the fp16 cache, whose roundings a folded scale may tip


def test_each_bit_halves_the_error(tovrin, twin, out, logits_of):
    model = twin("tinyllama-1.1b", format="F32", layers=2, **SMALL)
    exact, errors = logits_of(model), {}
    for name in ("F16", "BF16", "Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0", "IQ4_NL", "IQ4_XS"):
        tovrin("quantize", model, out, name)
        errors[name] = rms(logits_of(out) - exact) / rms(exact)
    assert errors["F16"] < errors["BF16"] < errors["Q8_0"] < errors["Q6_K"] < errors["Q5_K_M"] < errors["Q4_K_M"]
    assert all(2 < errors[name] / errors["Q6_K"] < 6 for name in ("Q4_K_M", "Q4_0", "IQ4_NL", "IQ4_XS"))
    assert errors["Q6_K"] < 0.1


@pytest.mark.parametrize("name", ["BF16", "Q6_K", "Q5_K_M", "Q4_K_M", "IQ4_NL", "IQ4_XS"])
@pytest.mark.parametrize("family", ["tinyllama-1.1b", "qwen3.5-4b"])
def test_quantising_at_load_gives_the_files_bits(tovrin, twin, out, logits_of, family, name):
    delta_net = {"delta-key-heads": 2, "delta-value-heads": 4, "delta-head-size": 32}
    model = twin(family, format="F16", layers=4, **SMALL | delta_net | {"ffn": 96, "head-size": 64})
    tovrin("quantize", model, out, name)
    assert logits_of(out).tobytes() == logits_of(model, "--quantize", name).tobytes()


def test_f32_leaves_no_narrower_float(tovrin, models, out, formats_in):
    tovrin("quantize", models / "gemma4", out, "F32")
    assert set(formats_in(out).values()) == {"F32"}


def test_the_mix_and_its_fallbacks(tovrin, twin, out, formats_in):
    model = twin("tinyllama-1.1b", format="F16", layers=8, **SMALL | {"ffn": 96, "heads": 1, "head-size": 40})
    assert "larger format is used for 16 " in tovrin("quantize", model, out, "Q4_K_M").stderr
    formats = formats_in(out)
    favoured = [layer in (0, 3, 6, 7) for layer in range(8)]
    assert [formats[f"blk.{layer}.attn_v"] for layer in range(8)] == ["Q6_K" if f else "Q4_K" for f in favoured]
    assert [formats[f"blk.{layer}.ffn_down"] for layer in range(8)] == ["Q8_0" if f else "Q5_0" for f in favoured]
    others = ("token_embd", "output", "output_norm", "blk.0.attn_output")
    assert [formats[name] for name in others] == ["Q4_K", "Q6_K", "F32", "F16"]


@pytest.mark.parametrize(
    ("family", "embedding", "head", "expected"),
    [
        ("tinyllama-1.1b", "q8_0", None, ("Q8_0", "Q6_K")),
        ("tinyllama-1.1b", None, "iq4_xs", ("Q4_0", "IQ4_XS")),
        ("qwen3-0.6b", None, None, ("Q6_K", None)),
        ("qwen3-0.6b", "q5_1", None, ("Q5_1", None)),
        ("qwen3-0.6b", None, "f16", ("F16", None)),
        ("qwen3-0.6b", "q4_k", "q8_0", ("Q4_K", "Q8_0")),
    ],
)
def test_embedding_and_head(tovrin, twin, out, formats_in, family, embedding, head, expected):
    flags = (["--token-embedding-type", embedding] if embedding else []) + (
        ["--output-tensor-type", head] if head else []
    )
    tovrin("quantize", "-m", twin(family, format="BF16", layers=1, **SMALL), out, "Q4_0", *flags)
    formats = formats_in(out)
    assert (formats["token_embd"], formats.get("output")) == expected


def test_quantised_sources_are_copied_or_decoded(tovrin, hybrid, out, logits_of):
    same = ["--output-tensor-type", "Q4_0"]
    assert "again" in tovrin("quantize", hybrid, out, "Q4_0", *same).stderr  # 8 experts make k and v Q8_0
    first = out.read_bytes()
    assert "again" not in tovrin("quantize", out, out.with_name("copy.gguf"), "Q4_0", *same).stderr
    assert out.with_name("copy.gguf").read_bytes() == first

    tovrin("quantize", hybrid, out, "F32")
    assert logits_of(out, "--device", "reference").tobytes() == logits_of(hybrid, "--device", "reference").tobytes()


def test_bytes_depend_on_neither_threads_nor_destination(tovrin, twin, out):
    model = twin("qwen3-0.6b", format="BF16", layers=1, **SMALL | {"vocab": 5001})
    tovrin("quantize", model, out, "Q4_K_M", "-t", 1)
    with tovrin.start("quantize", model, "/dev/stdout", "Q4_K_M", "-t", 3) as process:
        assert process.communicate()[0] == out.read_bytes()


def test_the_model_is_not_overwritten(tovrin, models, tmp_path):
    folder = shutil.copytree(models / "qwen3", tmp_path / "model")
    gguf = shutil.copy(models / "llama.gguf", tmp_path / "llama.gguf")
    (tmp_path / "link.gguf").symlink_to(folder / "model-00002-of-00003.safetensors")
    os.link(gguf, tmp_path / "hard.gguf")
    for model, output in (
        (gguf, gguf),
        (gguf, tmp_path / "hard.gguf"),
        (folder, folder / "tokenizer.json"),
        (folder, tmp_path / "link.gguf"),
    ):
        assert "of the model itself" in tovrin.error("quantize", model, output, "F16")
    for model, output in 2 * [(gguf, tmp_path / "beside.gguf"), (folder, folder / "beside.gguf")]:
        tovrin("quantize", model, output, "F16")


def test_a_failure_leaves_the_earlier_file(tovrin, twin, out):
    model = twin("tinyllama-1.1b", format="F32", layers=1, **SMALL)
    out.write_text("earlier")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99999, 99999))}
    assert f"cannot write {out}" in tovrin.error("quantize", model, out, "Q8_0", **limit)
    assert "No such file" in tovrin.error("quantize", model, out.parent / "missing/out.gguf", "Q8_0")
    assert "Is a directory" in tovrin.error("quantize", model, out.parent, "Q8_0")
    for weight, name in (("nan", "Q4_K_M"), ("inf", "F32"), ("1e5", "F16")):
        model.write_bytes(model.read_bytes()[:-4] + np.float32(weight).tobytes())
        assert "row 255 of tensor blk.0.ffn_down.weight" in tovrin.error("quantize", model, out, name)
    assert [path.read_text() for path in out.parent.iterdir()] == ["earlier"]


def test_ctrl_c_leaves_the_earlier_file(tovrin, twin, out):
    model = twin("tinyllama-1.1b", format="BF16", layers=1, **SMALL | {"vocab": 60000, "ffn": 96})
    out.write_text("earlier")
    process = tovrin.start("quantize", model, out, "IQ4_XS", "-t", 1)
    assert b"larger format" in process.stderr.readline()  # said once the output is open
    process.send_signal(signal.SIGINT)
    tovrin.finish(process, status=130)
    assert [path.read_text() for path in out.parent.iterdir()] == ["earlier"]


def test_an_incomplete_model_is_refused(tovrin, models, tmp_path, out):
    folder = shutil.copytree(models / "llama", tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    assert "blk.2." in tovrin.error("quantize", folder, out, "F16")
    assert not out.exists()


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("a Q4_0", "a model, an output and a format"),
        ("a b Q3_K_M", "IQ4_XS"),
        ("a - Q4_0", "/dev/stdout"),
        ("a b Q4_0 --output-tensor-type q2_k", "Q6_K"),
    ],
)
def test_wrong_usage(tovrin, line, named):
    assert named in tovrin.error("quantize", *line.split(), status=2)
