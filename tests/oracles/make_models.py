"""Writes the small random models in tests/data/models, and the logits that transformers gives for them.

    make_models.py LLAMA_CPP/convert_hf_to_gguf.py [NAME...]

For each NAME:

    NAME/            a Hugging Face folder, with a tokenizer and a chat template
    NAME.gguf        the same model, from llama.cpp's converter
    NAME.npy         logits in fp32 for the tokens in tokens.txt, as [tokens, vocabulary]; for some, every fourth row
    NAME.fp16kv.npy  every fourth row, ending with the last, when keys and values are rounded to fp16

Needs torch, transformers, tokenizers and sentencepiece.
"""

import argparse
import io
import json
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import sentencepiece
import torch
from random_models import RECIPES, TOKENS, Recipe, logits, random_model
from safetensors.torch import load_file, save_file
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

DATA = Path(__file__).parents[1] / "data" / "models"
CORPUS = [
    "the rain in the north runs down to the sea, and the sun dries the sand on the shore",
    "a user asks and the assistant answers: the one that is there is the one that is here",
    "it rains in the hills and then the streams rise, and the rest of the land is under water",
]

GEMMA_TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}<start_of_turn>{{ message.role }}\n{{ message.content }}"
    "<end_of_turn>\n{% endfor %}{% if add_generation_prompt %}<start_of_turn>assistant\n{% endif %}"
)
CHATML_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def byte_level_tokenizer(size: int, pre_tokenizer: str) -> PreTrainedTokenizerFast:
    is_llama = pre_tokenizer == "llama-bpe"
    digits = r"\p{N}{1,3}" if is_llama else r"\p{N}"
    letters, marks = (r"[\p{L}\p{M}]", r"\p{M}") if pre_tokenizer == "qwen35" else (r"\p{L}", "")
    pattern = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?{letters}+|{digits}"
        rf"| ?[^\s\p{{L}}{marks}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    tokenizer = Tokenizer(models.BPE(ignore_merges=is_llama))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(pattern), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    special = ["<|begin_of_text|>" if is_llama else "<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size - len(special), initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    tokenizer.add_special_tokens(special)
    if not is_llama:
        tokenizer.normalizer = normalizers.NFC()
        return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=special[2], chat_template=CHATML_TEMPLATE)
    bos = (special[0], tokenizer.token_to_id(special[0]))
    tokenizer.post_processor = processors.TemplateProcessing(single=f"{bos[0]} $A", special_tokens=[bos])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token=special[0],
        eos_token=special[2],
        chat_template="{{ bos_token }}" + CHATML_TEMPLATE,
    )


def save_pieces(proto: bytes, folder: Path) -> Tokenizer:
    """Writes tokenizer.model, and returns its equal in `tokenizers`, which still needs a normaliser."""
    (folder / "tokenizer.model").write_bytes(proto)
    processor = sentencepiece.SentencePieceProcessor(model_proto=proto)
    vocabulary = {processor.id_to_piece(i): i for i in range(processor.get_piece_size())}
    splits = [(piece[:i], piece[i:]) for piece in vocabulary for i in range(1, len(piece))]
    merges = [(left, right) for left, right in splits if left in vocabulary and right in vocabulary]
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.decoder = decoders.Sequence([decoders.Replace("\u2581", " "), decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer


def sentencepiece_tokenizer(size: int, folder: Path, markers: dict[str, str] | None = None) -> PreTrainedTokenizerFast:
    """Writes tokenizer.model, which the converter reads, and returns its equal."""
    turn_markers = ["<start_of_turn>", "<end_of_turn>", *(markers or {}).values()]
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=proto,
        model_type="bpe",
        vocab_size=size,
        byte_fallback=True,
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
        normalization_rule_name="identity",
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
        eos_piece="<eos>",
        bos_piece="<bos>",
        control_symbols=turn_markers,
        minloglevel=2,
    )
    tokenizer = save_pieces(proto.getvalue(), folder)
    tokenizer.normalizer = normalizers.Replace(" ", "\u2581")
    tokenizer.add_special_tokens(["<pad>", "<eos>", "<bos>", "<unk>", *turn_markers])
    tokenizer.post_processor = processors.TemplateProcessing(single="<bos> $A", special_tokens=[("<bos>", 2)])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<bos>",
        eos_token="<end_of_turn>",
        chat_template=GEMMA_TEMPLATE,
        extra_special_tokens=markers or {},
    )


def save_as_published(model: torch.nn.Module, config: dict, folder: Path) -> dict:
    """Nests the model beside a trace of an image encoder, with stacked experts and a prediction block."""
    weights = model.state_dict()
    last = f"model.layers.{config['num_hidden_layers'] - 1}."
    width, dtype = config["hidden_size"], model.dtype
    others = {name.replace(last, "mtp.layers.0."): -w for name, w in weights.items() if name.startswith(last)}
    others["mtp.fc.weight"] = torch.ones(width, 2 * width, dtype=dtype)
    for norm in ("norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden"):
        others[f"mtp.{norm}.weight"] = torch.ones(width, dtype=dtype)
    others["model.visual.patch_embed.proj.weight"] = torch.ones(2, 3, 2, 1, 1, dtype=dtype)
    nested = {name.replace("model.", "model.language_model.", 1): w for name, w in weights.items()}
    save_file(nested | others, folder / "model.safetensors", metadata={"format": "pt"})
    return {
        "architectures": [type(model).__name__.replace("CausalLM", "ConditionalGeneration")],
        "model_type": config["model_type"].removesuffix("_text"),
        "text_config": config,
    }


def write_folder(recipe: Recipe, folder: Path) -> None:
    folder.mkdir()
    size = recipe.config["vocab_size"]
    if recipe.pre_tokenizer:
        tokenizer = byte_level_tokenizer(size, recipe.pre_tokenizer)
    else:
        tokenizer = sentencepiece_tokenizer(size, folder)
    assert len(tokenizer) == size
    tokenizer.save_pretrained(folder)
    (folder / "tokenizer.json").write_text(tokenizer.backend_tokenizer.to_str() + "\n")

    config = recipe.config | {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    model = random_model(config).to(recipe.dtype)
    if recipe.as_published:
        config = save_as_published(model, config, folder)
    else:
        model.save_pretrained(folder, max_shard_size=recipe.shard_bytes)
        config["architectures"] = [type(model).__name__]
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")


def fold_query_scale(folder: Path, config: dict) -> None:
    """GGUF cannot state Gemma's query_pre_attn_scalar, so move it into the gains of the query norms."""
    weights = load_file(folder / "model.safetensors")
    ratio = (config["head_dim"] / config["query_pre_attn_scalar"]) ** 0.5
    folded = {name: (1 + w.float()) * ratio - 1 for name, w in weights.items() if name.endswith("q_norm.weight")}
    save_file(weights | folded, folder / "folded", metadata={"format": "pt"})
    (folder / "folded").replace(folder / "model.safetensors")


def run_converter(converter: Path, arguments: list, pre_tokenizer: str = "") -> None:
    # It recognises a pre-tokenizer by a hash that only published vocabularies have.
    with (
        mock.patch.object(sys, "path", [str(converter.parent), *sys.path]),
        mock.patch("conversion.base.TextModel.get_vocab_base_pre", return_value=pre_tokenizer),
        mock.patch.object(sys, "argv", [str(converter), *map(str, arguments)]),
    ):
        runpy.run_path(str(converter), run_name="__main__")


def convert(converter: Path, recipe: Recipe, folder: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        source = Path(shutil.copytree(folder, Path(temporary) / folder.name))
        if "query_pre_attn_scalar" in recipe.config:
            fold_query_scale(source, recipe.config)
        kind = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}[recipe.dtype]
        arguments = [source, "--outtype", kind, "--outfile", output]
        if recipe.config["model_type"].startswith("qwen3_5") and not recipe.as_published:
            arguments.append("--no-mtp")
        run_converter(converter, arguments, recipe.pre_tokenizer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("converter", type=Path, help="llama.cpp's convert_hf_to_gguf.py")
    parser.add_argument("names", nargs="*", default=RECIPES)
    args = parser.parse_args()

    DATA.mkdir(parents=True, exist_ok=True)
    (DATA / "tokens.txt").write_text(",".join(map(str, TOKENS)) + "\n")
    for name in args.names:
        recipe, folder = RECIPES[name], DATA / name
        shutil.rmtree(folder, ignore_errors=True)
        write_folder(recipe, folder)
        convert(args.converter.resolve(), recipe, folder, DATA / f"{name}.gguf")
        (folder / "tokenizer.model").unlink(missing_ok=True)
        exact, rounded = logits(folder, TOKENS), logits(folder, TOKENS, fp16_cache=True)
        assert np.abs(exact - rounded).max() < 0.03, "the rounding changed a token's experts, and is no yardstick"
        np.save(DATA / f"{name}.npy", exact[recipe.logits_step - 1 :: recipe.logits_step])
        np.save(DATA / f"{name}.fp16kv.npy", rounded[3::4])


if __name__ == "__main__":
    main()
