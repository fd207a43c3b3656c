"""Writes the .mllm files in tests/data/mllm, with mllm's own converters, and the logits that each should give.

    make_mllm.py MAIN V1 SOUND_QUANTISER X86_QUANTISER

MAIN and V1 are checkouts of those two branches of mllm. A quantiser is a command that takes an F32 file of version 1,
the file to write, and a format. V1's `quantize` is sound, and MAIN's corrupts its scales on x86.
"""

import argparse
import importlib
import json
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
import types
from pathlib import Path
from unittest import mock

import gguf
import numpy as np
from foreign_sources import shape, write_model, write_tokenizer
from random_models import TOKENS, logits
from safetensors.numpy import load_file, save_file

DATA = Path(__file__).parents[1] / "data" / "mllm"
PROMPT = TOKENS[:30]


def convert_to_version_1(v1: Path, weights: Path, output: Path) -> None:
    script = v1 / "tools/convertor/converter.py"
    command = [sys.executable, script, "--type", "safetensor", "--input_model", weights, "--output_model", output]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def convert_to_version_2(main: Path, weights: Path, output: Path) -> None:
    """The converter's Python is enough: its native library, which has no wheel here, is only imported."""
    package = types.ModuleType("mobile")
    package.__path__ = [str(main / "pymllm/mobile")]
    native = mock.MagicMock(MLLM_FIND_NUMPY_AVAILABLE=True, MLLM_FIND_TORCH_AVAILABLE=True, Tensor=type("", (), {}))
    with mock.patch.dict(sys.modules, {"mobile": package, "mobile.ffi": native}):
        convertor = importlib.import_module("mobile.convertor")
        tensors = convertor.load_model(str(weights))
        writer = convertor.ModelFileV2(str(output), "model", "Streaming", max_params_descriptor_buffer_num=len(tensors))
        for name, tensor in tensors.items():
            writer.streaming_write(name, tensor.bfloat16())
        writer.finalize()


def stored_weights(path: Path) -> dict[str, np.ndarray]:
    """Those of a version 1 file, flattened. Its type ids are GGUF's as far as Q6_K."""
    data = path.read_bytes()
    weights, at = {}, 12
    while at < 12 + struct.unpack_from("<Q", data, 4)[0]:
        [length] = struct.unpack_from("<I", data, at)
        name, size, offset, kind = struct.unpack_from(f"<{length}sQQi", data, at + 4)
        blocks = np.frombuffer(data[offset : offset + size], np.uint8)
        weights[name.decode()] = gguf.dequantize(blocks, gguf.GGMLQuantizationType(kind))
        at += 24 + length
    return weights


def write_tinyllama(args: argparse.Namespace, source: Path) -> None:
    """In the layout of mllm's OpenCL example, whose config has no model_type."""
    folder = DATA / "tinyllama"
    folder.mkdir()
    config = shape("llama", 2, 64, 96, 2, 1, 32, tie_word_embeddings=False, eos_token_id=2)
    write_tokenizer("tinyllama", source)
    write_model(config, source)
    shutil.copy(source / "tokenizer.json", folder / "tiny-llama-tokenizer.json")
    stated = {key: value for key, value in config.items() if key not in ("model_type", "head_dim")}
    (folder / "config_tiny_llama.json").write_text(json.dumps(stated, indent=2) + "\n")

    weights, sound = source / "model.safetensors", folder / "tinyllama-1.1b-chat-q40.mllm"
    convert_to_version_1(args.v1, weights, source / "f32.mllm")
    for quantiser, output in ((args.sound_quantiser, sound), (args.x86_quantiser, DATA / "tinyllama-corrupt.mllm")):
        subprocess.run([*quantiser, source / "f32.mllm", output, "Q4_0"], check=True, stdout=subprocess.DEVNULL)
    rounded = stored_weights(sound)
    save_file({name: rounded[name].reshape(w.shape) for name, w in load_file(weights).items()}, source / "rounded")
    (source / "rounded").replace(weights)
    np.save(DATA / "tinyllama.npy", logits(source, PROMPT)[-1])


def write_qwen3(args: argparse.Namespace, source: Path) -> None:
    folder = DATA / "qwen3"
    folder.mkdir()
    write_tokenizer("qwen", source)
    write_model(shape("qwen3", 2, 24, 40, 4, 2, 16), source)
    shutil.copy(source / "tokenizer.json", folder)
    config = json.loads((source / "config.json").read_text())
    del config["model_type"]
    (folder / "config_small.json").write_text(json.dumps(config, indent=2) + "\n")
    convert_to_version_2(args.main, source / "model.safetensors", folder / "qwen3.mllm")
    np.save(DATA / "qwen3.npy", logits(source, PROMPT)[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("main", type=Path)
    parser.add_argument("v1", type=Path)
    parser.add_argument("sound_quantiser", type=shlex.split)
    parser.add_argument("x86_quantiser", type=shlex.split)
    args = parser.parse_args()
    shutil.rmtree(DATA, ignore_errors=True)
    DATA.mkdir()
    for write in (write_tinyllama, write_qwen3):
        with tempfile.TemporaryDirectory() as source:
            write(args, Path(source))


if __name__ == "__main__":
    main()
