"""`quantize` and `perplexity` against llama.cpp's programs, which must be on the PATH. Add -s to see the figures."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

import gguf
import numpy as np
import pytest
from safetensors.torch import load_file, save_file

PROGRAMS = ("llama-quantize", "llama-perplexity", "llama-debug")
pytestmark = pytest.mark.skipif(not all(map(shutil.which, PROGRAMS)), reason=f"needs {', '.join(PROGRAMS)}")

ROOT = Path(__file__).resolve().parents[2]
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUANTISED = ["Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_0", "IQ4_NL", "IQ4_XS"]
FOLDERS = [f"models/{name}" for name in ("llama", "qwen2", "qwen3", "qwen3moe", "gemma3", "gemma4", "gemma4moe")]
FOLDERS += ["mnn/llama-2.9.6", "mnn/qwen2-3.2.0", "mnn/qwen3-3.6.1", "mnn/gemma3-3.6.1", "mllm/tinyllama", "mllm/qwen3"]
TWINS = ["tinyllama-1.1b", "qwen2.5-1.5b", "qwen3-0.6b", "gemma-3-4b", "qwen3-30b-a3b", "qwen3.5-4b", "qwen3.6-35b-a3b"]
TWINS += ["gemma-4-e2b"]
SMALL = "--format F32 --layers 8 --vocab 301 --width 256 --ffn 256 --heads 4 --kv-heads 1 --head-size 64 --window 16"
SMALL += " --delta-key-heads 2 --delta-value-heads 8 --delta-head-size 32 --experts 4 --experts-used 4"
PROMPT = "It's 2024: the rain in the  north runs down to the sea,\n\nand the sun dries 1234 grains of sand. Größe 你好"
FLOAT_TOLERANCE = 2e-3  # four times the rounding of the fp16 cache, 2^-11


def peer(*command) -> str:
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stderr[-2000:]
    return process.stdout + process.stderr


def peer_run(model: Path, prompt: str = PROMPT) -> tuple[list[int], np.ndarray]:
    """The prompt's ids, and the logits after the last."""
    flags = ["-t", 1, "-c", 256, "-fa", "off", "--save-logits", "--logits-output-dir", model.parent]
    peer("llama-debug", "-m", model, "-p", prompt, *flags)
    stem = model.parent / f"llamacpp-{model.stem}"
    return np.fromfile(f"{stem}-tokens.bin", np.int32).tolist(), np.fromfile(f"{stem}.bin", np.float32)


def distance(values: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(values - expected) / np.linalg.norm(expected))


def write_twin(name: str, path: Path) -> Path:
    subprocess.run(
        [sys.executable, ROOT / "tools/twin.py", name, path, *SMALL.split()], check=True, capture_output=True
    )
    return path


def with_layers_swapped(source: Path, folder: Path, a: int, b: int) -> Path:
    shutil.copytree(source, folder)
    config = json.loads((folder / "config.json").read_text())
    kinds = config["layer_types"]
    kinds[a], kinds[b] = kinds[b], kinds[a]
    (folder / "config.json").write_text(json.dumps(config))
    tensors = load_file(source / "model.safetensors")
    moved = {
        re.sub(rf"layers\.({a}|{b})\.", lambda m: f"layers.{a + b - int(m[1])}.", k): t for k, t in tensors.items()
    }
    save_file(moved, folder / "model.safetensors")
    return folder


def tensors_of(path: Path) -> dict[str, tuple[str, np.ndarray]]:
    tensors = gguf.GGUFReader(path).tensors
    return {t.name: (t.tensor_type.name, gguf.dequantize(t.data, t.tensor_type)) for t in tensors}


# The small Qwen3.5 folders have sizes that llama.cpp lacks, so twins stand in for them.
@pytest.mark.parametrize("name", [*FOLDERS, *TWINS])
def test_llama_cpp_gives_the_sources_ids_and_logits(tovrin, our_logits, tmp_path, name):
    source = write_twin(name, tmp_path / "twin.gguf") if name in TWINS else ROOT / "tests/data" / name
    if name == "models/gemma4":  # whose order of layers llama.cpp cannot run
        assert "only Tovrin" in tovrin("quantize", source, tmp_path / "out.gguf", "F32").stderr
        source = with_layers_swapped(source, tmp_path / "source", 2, 3)
    tovrin("quantize", source, tmp_path / "out.gguf", "F32")
    # That vocabulary lacks some bytes. Both engines drop them, but only Tovrin merges across the gap.
    prompt = PROMPT.encode("ascii", "ignore").decode() if name == "mnn/llama-2.9.6" else PROMPT
    tokens, logits = peer_run(tmp_path / "out.gguf", prompt)
    assert tokens == json.loads(tovrin("tokenize", source, "-p", prompt).stdout)
    error = distance(logits, our_logits(source, tokens, "--device", "reference")[-1])
    print(f"{name}: {error:.1e}")
    assert error < FLOAT_TOLERANCE


@pytest.mark.parametrize("quant", ["F16", "BF16", *QUANTISED])
@pytest.mark.parametrize("name", ["tinyllama-1.1b", "qwen3.6-35b-a3b"])
def test_formats_are_llama_quantizes_with_no_more_error(tovrin, our_logits, tmp_path, name, quant):
    source = write_twin(name, tmp_path / "twin.gguf")
    tovrin("quantize", source, tmp_path / "ours.gguf", quant, "-t", 1)
    peer("llama-quantize", source, tmp_path / "theirs.gguf", quant, 1)
    exact, ours, theirs = (tensors_of(tmp_path / f"{stem}.gguf") for stem in ("twin", "ours", "theirs"))
    errors = {}
    for key, (kind, weights) in theirs.items():
        if key.endswith(("ssm_alpha.weight", "ssm_beta.weight")):  # which only Tovrin spares
            continue
        assert ours[key][0] == kind, key
        squares = [np.square(w - exact[key][1], dtype=np.float64).sum() for w in (ours[key][1], weights)]
        errors[kind] = errors.get(kind, 0) + np.array(squares)
    print(name, quant, {kind: f"{np.sqrt(a / b):.3f}" for kind, (a, b) in errors.items() if b > 0})
    assert all(a <= b for a, b in errors.values())

    # llama.cpp rounds activations too, to 8 bits or the weights' floats. That is small beside a wrong layout's effect.
    tokens, logits = peer_run(tmp_path / "ours.gguf")
    assert distance(logits, our_logits(tmp_path / "ours.gguf", tokens, "--device", "reference")[-1]) < 0.1


@pytest.fixture(scope="module")
def smollm2(tovrin, tmp_path_factory) -> Path:
    """A folder with the model in BF16, and prose from Python's manual."""
    folder = tmp_path_factory.mktemp("smollm2")
    passages = (" ".join(topics[name].split())[:2600] for name in ("execmodel", "objects", "exceptions", "debugger"))
    (folder / "text").write_text("\n\n".join([*passages, " ".join(topics["specialnames"].split())]) + "\n")
    tovrin("quantize", SMOLLM2, folder / "bf16.gguf", "BF16")
    return folder


def figure(name: str, output: str) -> float:
    return float(re.search(rf"{name} = ([\d.]+)", output)[1])


@pytest.mark.parametrize("quant", QUANTISED)
def test_smollm2_diverges_no_more_than_from_llama_quantize(tovrin, smollm2, quant):
    ours, theirs = smollm2 / "ours.gguf", smollm2 / "theirs.gguf"
    tovrin("quantize", SMOLLM2, ours, quant, "-t", 1)
    peer("llama-quantize", smollm2 / "bf16.gguf", theirs, quant, 1)
    flags = ["-f", smollm2 / "text", "--chunks", 4, "--against", SMOLLM2, "-t", 1]
    divergences = [figure("KLD", tovrin("perplexity", path, *flags).stdout) for path in (ours, theirs)]
    print(f"{quant}: {ours.stat().st_size} bytes, KL {divergences[0]:.5f}, llama-quantize {divergences[1]:.5f}")
    assert ours.stat().st_size <= theirs.stat().st_size
    assert divergences[0] <= divergences[1]


# A llama.cpp with BLAS does not round activations, so Tovrin's figure lies above it by about their KL divergence, 0.3%.
# Chance adds sqrt(2 KL / tokens) to that, which over 4 chunks is too much to test for 0.5%.
@pytest.mark.parametrize(("quant", "chunks"), [("F32", 4), ("Q8_0", 16), ("Q4_K_M", 16)])
def test_smollm2_perplexity_is_llama_perplexitys(tovrin, smollm2, quant, chunks):
    tovrin("quantize", SMOLLM2, smollm2 / "ours.gguf", quant, "-t", 1)
    flags = ["-m", smollm2 / "ours.gguf", "-f", smollm2 / "text", "--chunks", chunks, "-t", 1]
    ours = figure("PPL", tovrin("perplexity", *flags).stdout)
    theirs = figure("PPL", peer("llama-perplexity", *flags, "-b", 512, "-fa", "off", "--no-warmup"))
    print(f"{quant}: {ours}, llama-perplexity {theirs}")
    assert ours == pytest.approx(theirs, rel=0.005)
