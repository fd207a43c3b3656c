"""Logits of small twins against llama.cpp, through llama-cpp-python. Add -s to see the figures."""

import ctypes
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

llama_cpp = pytest.importorskip("llama_cpp", reason="needs llama-cpp-python")

TWIN = Path(__file__).resolve().parents[2] / "tools/twin.py"
TOKENS = [(7 * i * i + 31 * i + 5) % 301 for i in range(96)]
FLOAT_TOLERANCE = 2e-3  # four times the rounding of the fp16 cache, 2^-11
SMALL = "--layers 4 --vocab 301 --width 256 --ffn 256 --heads 4 --kv-heads 2 --head-size 64"
SMALL += " --delta-key-heads 2 --delta-value-heads 8 --delta-head-size 32 --experts 16 --experts-used 4"
MODELS = ["qwen3-30b-a3b", "qwen3.5-4b", "qwen3.5-4b --mtp", "qwen3.6-35b-a3b", "qwen3.6-35b-a3b --mtp"]


def write_twin(path: Path, options: str) -> Path:
    subprocess.run([sys.executable, TWIN, *options.split(), *SMALL.split(), path], check=True, capture_output=True)
    return path


def peer_logits(path: Path) -> np.ndarray:
    peer = llama_cpp.Llama(str(path), n_ctx=256, n_threads=1, n_threads_batch=1, logits_all=True, verbose=False)
    peer.eval(TOKENS)
    return peer.scores[: len(TOKENS)].copy()


def dequantised(path: Path) -> Path:
    """The same weights in F32, by llama.cpp's decoders."""
    output = path.with_name("float.gguf")
    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype, params.allow_requantize, params.pure, params.nthread = llama_cpp.LLAMA_FTYPE_ALL_F32, True, True, 1
    assert llama_cpp.llama_model_quantize(bytes(path), bytes(output), ctypes.byref(params)) == 0
    return output


def error(logits: np.ndarray, expected: np.ndarray) -> float:
    """Relative, for the median token: any rounding gives a few tokens another expert, which moves them much further."""
    return float(np.median(np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1)))


@pytest.mark.parametrize("device", ["reference", "cpu"])
@pytest.mark.parametrize("model", MODELS)
def test_float_weights_match(our_logits, tmp_path, model, device):
    path = write_twin(tmp_path / "twin.gguf", f"{model} --format F32")
    difference = error(our_logits(path, TOKENS, "--device", device), peer_logits(path))
    print(f"{model}, {device}: {difference:.1e}")
    assert difference < FLOAT_TOLERANCE


# Both engines round a product's input to 8 bits. The yardstick is the same weights in F32, where neither does.
@pytest.mark.parametrize(
    "weights", ["", "Q8_0", "Q4_0", "Q3_K", "IQ2_XS", "IQ1_M", "MXFP4"], ids=lambda f: f or "usual"
)
@pytest.mark.parametrize("model", [model for model in MODELS if "--mtp" not in model])
def test_quantised_weights_are_as_close_as_in_llama_cpp(our_logits, tmp_path, model, weights):
    path = write_twin(tmp_path / "twin.gguf", f"{model} --format {weights}" if weights else model)
    exact = peer_logits(dequantised(path))
    reference = error(our_logits(path, TOKENS, "--device", "reference"), exact)
    ours, theirs = error(our_logits(path, TOKENS), exact), error(peer_logits(path), exact)
    print(f"{model} {weights}: reference {reference:.1e}, cpu {ours:.4f}, llama.cpp {theirs:.4f}")
    assert reference < FLOAT_TOLERANCE
    assert ours < 1.25 * theirs
