"""Writes the MNN folders in tests/data/mnn, with MNN's own exporters, and what each should give.

    make_mnn.py EXPORTERS OLD_PYTHON [NAME...]

EXPORTERS/VERSION is MNN's transformers/llm/export at that tag or commit. Run this with the MNN 3.6.1 wheel and
transformers 5. OLD_PYTHON has the 3.2.0 wheel and transformers 4.52. Both need torch, onnx, onnxslim, gguf and yaspin.
No wheel fuses matrices yet, so EXPORTERS/4d40bdbd also holds that commit's MNNConvert.

A folder's expected.json has token ids from `tokenizers`, and a prompt's greedy continuation. expected.npy has the
logits that chose its first token. Those two come from MNN's exact mode, on the same weights in another export where
MNN misreads this one. For gguf2mnn.py they come from transformers.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import gguf
import numpy as np
import torch
from foreign_sources import TEXTS, shape, write_model, write_tokenizer
from random_models import TOKENS, logits
from transformers import PreTrainedTokenizerFast

DATA = Path(__file__).parents[1] / "data" / "mnn"
TOOL = Path(__file__).with_name("mnn_tool.py")
PROMPT, REPLY_TOKENS = TOKENS[:30], 10
CHAT = [
    {"role": "user", "content": "the rain"},
    {"role": "assistant", "content": "the sun"},
    {"role": "user", "content": "今日は"},
]
GEMMA = {"query_pre_attn_scalar": 32, "rope_theta": 1e6, "rope_local_base_freq": 1e4, "rms_norm_eps": 1e-6}


@dataclass
class Export:
    version: str
    config: dict
    tokenizer: str
    flags: str = ""
    source_name: str = "model"  # older exporters choose their template, and Gemma's class, by the path
    gguf_formats: dict[str, str] = field(default_factory=dict)  # for gguf2mnn.py, by tensor; Q4_0 for the rest
    oracle_flags: str = ""  # have 3.6.1 export the same weights to a folder that it reads rightly
    has_own_converter: bool = False


EXPORTS = {
    "llama-2.9.6": Export(
        "2.9.6", shape("llama", 2, 128, 96, 4, 2, 32, tie_word_embeddings=False), "llama3", source_name="Llama-3"
    ),
    "qwen2-3.2.0": Export("3.2.0", shape("qwen2", 2, 64, 96, 2, 1, 32, rope_theta=1e6), "qwen"),
    "llama-3.2.0-8bit": Export(
        "3.2.0", shape("llama", 1, 96, 64, 3, 1, 32), "smollm", "--quant_bit 8 --quant_block 32"
    ),
    "qwen3-3.6.1": Export("3.6.1", shape("qwen3", 2, 64, 128, 4, 2, 32, rope_theta=1e6), "qwen"),
    "qwen3-3.6.1-3bit": Export(
        "3.6.1", shape("qwen3", 1, 64, 80, 2, 2, 32), "qwen", "--quant_bit 3 --lm_quant_bit 2 --sym --seperate_embed"
    ),
    "llama-3.6.1-fp16": Export("3.6.1", shape("llama", 1, 48, 40, 3, 1, 16), "llama3", "--quant_bit 16"),
    "llama-3.6.1-block": Export(
        "3.6.1",
        shape("llama", 1, 96, 160, 3, 1, 32),
        "tinyllama",
        "--quant_block 128 --scale_bit 32",
        oracle_flags="--quant_block 32 --scale_bit 32",
    ),
    "gemma3-3.6.1": Export(
        "3.6.1",
        shape("gemma3_text", 6, 64, 64, 2, 1, 32, sliding_window=16, **GEMMA),
        "gemma",
        oracle_flags="--disable_transformer_c4",
    ),
    "qwen2-4d40bdbd": Export(
        "4d40bdbd",
        shape("qwen2", 1, 64, 64, 4, 2, 16, tie_word_embeddings=False, rope_theta=5e4),
        "smollm",
        "--quant_bit 8 --sym --embed_bit 4",
    ),
    "qwen3-4d40bdbd-fused": Export(
        "4d40bdbd", shape("qwen3", 2, 64, 96, 2, 1, 32), "qwen", oracle_flags="--quant_bit 4", has_own_converter=True
    ),
    "gemma3-4d40bdbd-fused": Export(
        "4d40bdbd",
        shape("gemma3_text", 6, 64, 64, 2, 1, 32, sliding_window=16, **GEMMA),
        "gemma",
        oracle_flags="--disable_transformer_c4",
        has_own_converter=True,
    ),
    "gemma3-gguf2mnn": Export(
        "3.2.0",
        shape("gemma3_text", 6, 64, 32, 2, 1, 32, sliding_window=512, **GEMMA),
        "gemma",
        source_name="gemma-3-1b-it",
        gguf_formats={"token_embd": "F16"},
    ),
    "llama-gguf2mnn": Export(
        "3.2.0",
        shape("llama", 2, 256, 32, 1, 1, 32, tie_word_embeddings=False),
        "tinyllama",
        gguf_formats={"output": "Q6_K", "attn_k": "Q8_0", "attn_v": "Q4_1", "ffn_up": "Q5_0", "ffn_gate": "Q5_1"},
    ),
    "llama-gguf2mnn-3.6.1": Export(
        "3.6.1",
        shape("llama", 2, 256, 32, 1, 1, 32),
        "smollm",
        "--disable_transformer_c4",
        gguf_formats={"token_embd": "Q6_K", "attn_k": "Q8_0"},
    ),
}


def quantised(weight: np.ndarray, kind: gguf.GGMLQuantizationType) -> np.ndarray:
    if kind.name != "Q6_K":
        return gguf.quantize(weight, kind)
    random = np.random.default_rng(1)  # the package cannot encode this one
    blocks = random.integers(0, 256, (weight.size // 256, 210), np.uint8)
    blocks[:, 208:] = random.uniform(-5e-5, 1e-4, (len(blocks), 1)).astype(np.float16).view(np.uint8)
    return blocks.reshape(len(weight), -1)


def write_gguf(model: torch.nn.Module, formats: dict[str, str], path: Path) -> None:
    """Leaves `model` with exactly the file's weights."""
    config = model.config
    is_gemma = config.model_type != "llama"
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GEMMA3 if is_gemma else gguf.MODEL_ARCH.LLAMA, 6)
    writer = gguf.GGUFWriter(path, "gemma3" if is_gemma else "llama")
    for stored_name, parameter in model.named_parameters():
        name = names.get_name(stored_name.removesuffix(".weight"))
        if parameter.ndim == 1:
            writer.add_tensor(f"{name}.weight", parameter.numpy() + is_gemma)
            continue
        kind = gguf.GGMLQuantizationType[formats.get(name.split(".")[-1], "Q4_0")]
        rows = quantised(parameter.numpy(), kind)
        parameter.copy_(torch.from_numpy(gguf.dequantize(rows, kind)))
        if not is_gemma and name.endswith(("attn_q", "attn_k")):
            rows = rows.reshape(-1, 2, config.head_dim // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
        writer.add_tensor(f"{name}.weight", rows, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def exact_mnn(folder: Path):
    import MNN.llm

    model = MNN.llm.create(str(folder / "config.json"))
    model.set_config({"sampler_type": "greedy", "thread_num": 1, "memory": "high", "precision": "high"})
    model.load()
    return model


def mnn_logits(model, tokens: list[int]) -> np.ndarray:
    model.reset()
    model.generate_init()
    return np.array(model.forward(tokens).read()).reshape(-1)


def run_exporter(exporters: Path, old_python: Path, version: str, script: str, *arguments) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        command = [old_python if version < "3.3" else sys.executable, TOOL, exporters / version / script, *arguments]
        subprocess.run(command, check=True, cwd=scratch)


def make(name: str, export: Export, args: argparse.Namespace, work: Path) -> None:
    def run(version: str, script: str, *arguments) -> None:
        run_exporter(args.exporters, args.old_python, version, script, *arguments)

    def exported(version: str, folder: Path, flags: str) -> Path:
        run(version, "llmexport.py", "--path", source, "--export", "mnn", "--dst_path", folder, *flags.split())
        return folder

    source = work / export.source_name
    source.mkdir()
    tokenizer = write_tokenizer(export.tokenizer, source)
    formats = export.gguf_formats
    write_model(export.config, source, lambda model: formats and write_gguf(model, formats, work / "model.gguf"))
    converter = f"--mnnconvert {args.exporters / export.version / 'MNNConvert'}" if export.has_own_converter else ""
    folder = oracle = exported(export.version, work / "export", f"{export.flags} {converter}")
    if formats:
        run(export.version, "gguf2mnn.py", "--gguf", work / "model.gguf", "--mnn_dir", folder)
    if export.oracle_flags:
        oracle = exported("3.6.1", work / "oracle", export.oracle_flags)

    model = None if formats else exact_mnn(oracle)
    tokens, rows = list(PROMPT), []
    for _ in range(REPLY_TOKENS):
        rows.append(mnn_logits(model, tokens) if model else logits(source, tokens)[-1])
        tokens.append(int(rows[-1].argmax()))
    chat = PreTrainedTokenizerFast.from_pretrained(source).apply_chat_template
    expected = {
        "texts": {text: tokenizer.encode(text).ids for text in TEXTS},
        "messages": CHAT,
        "chat": chat(CHAT, tokenize=False, add_generation_prompt=True),
        "prompt": PROMPT,
        "reply": tokens[len(PROMPT) :],
    }
    shutil.rmtree(DATA / name, ignore_errors=True)
    shutil.copytree(folder, DATA / name, ignore=shutil.ignore_patterns("*.mnn.json", "export_args.json", "onnx"))
    (DATA / name / "expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n")
    np.save(DATA / name / "expected.npy", rows[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("exporters", type=lambda path: Path(path).absolute())
    parser.add_argument("old_python", type=lambda path: Path(path).absolute())
    parser.add_argument("names", nargs="*", default=EXPORTS)
    args = parser.parse_args()
    for name in args.names:
        with tempfile.TemporaryDirectory() as work:
            make(name, EXPORTS[name], args, Path(work))


if __name__ == "__main__":
    main()
