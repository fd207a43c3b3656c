"""Writes the small random models in tests/data/models, and the logits that transformers gives for them.

    make_models.py LLAMA_CPP/convert_hf_to_gguf.py

For each NAME:

    NAME/            a Hugging Face folder, with a tokenizer and a chat template
    NAME.gguf        the same model, from llama.cpp's converter
    NAME.npy         logits in fp32 for the tokens in tokens.txt, as [tokens, vocabulary]
    NAME.fp16kv.npy  every fourth row of them, ending with the last, when keys and values are rounded to fp16

Needs torch, transformers, tokenizers and sentencepiece.
"""

import argparse
import io
import json
import runpy
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import sentencepiece
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

DATA = Path(__file__).parents[1] / "data" / "models"
TOKENS = [(7 * i * i + 31 * i + 5) % 293 for i in range(80)]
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


@dataclass
class Recipe:
    dtype: torch.dtype
    config: dict
    pre_tokenizer: str  # llama.cpp's name for it, or "" for SentencePiece
    shard_bytes: int = 1 << 30


# llama and gemma3 spell RoPE as transformers 4 did, like the published files, and the others as transformers 5 does.
RECIPES = {
    "llama": Recipe(
        torch.bfloat16,
        {
            "model_type": "llama",
            "vocab_size": 301,
            "num_hidden_layers": 2,
            "hidden_size": 42,
            "intermediate_size": 75,
            "num_attention_heads": 6,
            "num_key_value_heads": 2,
            "head_dim": 10,
            "attention_bias": True,
            "mlp_bias": True,
            "tie_word_embeddings": False,
            "rms_norm_eps": 1e-3,
            "max_position_embeddings": 512,
            "rope_theta": 500.0,
            # Of the five frequencies one is kept, one is blended and three are stretched.
            "rope_scaling": {
                "rope_type": "llama3",
                "factor": 8.0,
                "low_freq_factor": 1.0,
                "high_freq_factor": 4.0,
                "original_max_position_embeddings": 48,
            },
        },
        "llama-bpe",
    ),
    "qwen2": Recipe(
        torch.float16,
        {
            "model_type": "qwen2",
            "vocab_size": 299,
            "num_hidden_layers": 2,
            "hidden_size": 66,
            "intermediate_size": 37,
            "num_attention_heads": 3,
            "num_key_value_heads": 1,
            "tie_word_embeddings": True,
            "rms_norm_eps": 1e-5,
            "max_position_embeddings": 1600,
            "use_sliding_window": False,
            "sliding_window": 8,
            "max_window_layers": 1,
            "rope_parameters": {
                "rope_type": "yarn",
                "rope_theta": 1000.0,
                "factor": 4.0,
                "original_max_position_embeddings": 400,
            },
        },
        "qwen2",
    ),
    "qwen3": Recipe(
        torch.float32,
        {
            "model_type": "qwen3",
            "vocab_size": 297,
            "num_hidden_layers": 2,
            "hidden_size": 27,
            "intermediate_size": 45,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "head_dim": 24,
            "tie_word_embeddings": True,
            "rms_norm_eps": 1e-6,
            "max_position_embeddings": 512,
            "rope_parameters": {"rope_type": "default", "rope_theta": 20000.0},
        },
        "qwen2",
        shard_bytes=50_000,
    ),
    "gemma3": Recipe(
        torch.bfloat16,
        {
            "model_type": "gemma3_text",
            "vocab_size": 303,
            "num_hidden_layers": 7,
            "hidden_size": 34,
            "intermediate_size": 29,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "head_dim": 20,
            "query_pre_attn_scalar": 35,
            "final_logit_softcapping": 12.0,
            "rms_norm_eps": 1e-6,
            "max_position_embeddings": 512,
            "sliding_window": 24,
            "rope_theta": 3000.0,
            "rope_local_base_freq": 100.0,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        },
        "",
    ),
}


def byte_level_tokenizer(size: int, pre_tokenizer: str) -> PreTrainedTokenizerFast:
    is_llama = pre_tokenizer == "llama-bpe"
    digits = r"\p{N}{1,3}" if is_llama else r"\p{N}"
    pattern = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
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


def sentencepiece_tokenizer(size: int, folder: Path) -> PreTrainedTokenizerFast:
    """Writes tokenizer.model, which the converter reads, and returns its equal."""
    turn_markers = ["<start_of_turn>", "<end_of_turn>"]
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
    (folder / "tokenizer.model").write_bytes(proto.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    vocabulary = {processor.id_to_piece(i): i for i in range(size)}
    splits = [(piece[:i], piece[i:]) for piece in vocabulary for i in range(1, len(piece))]
    merges = [(left, right) for left, right in splits if left in vocabulary and right in vocabulary]
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "\u2581")
    tokenizer.decoder = decoders.Sequence([decoders.Replace("\u2581", " "), decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_special_tokens(["<pad>", "<eos>", "<bos>", "<unk>", *turn_markers])
    tokenizer.post_processor = processors.TemplateProcessing(single="<bos> $A", special_tokens=[("<bos>", 2)])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<bos>", eos_token="<end_of_turn>", chat_template=GEMMA_TEMPLATE
    )


def randomise(model: torch.nn.Module) -> None:
    """Gives every weight a size at which it matters to the logits."""
    generator = torch.Generator().manual_seed(1)
    gain_offset = 0 if "gemma" in model.config.model_type else 1
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            noise = torch.randn(parameter.shape, generator=generator)
            if name == "model.norm.weight":  # Either sign, or a tied head would just echo the last token.
                parameter.copy_(2 * noise)
            elif name.endswith("norm.weight"):
                parameter.copy_(gain_offset + 0.3 * noise)
            else:
                parameter.copy_(noise * (0.3 if name.endswith("bias") else parameter.shape[-1] ** -0.5))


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
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**json.loads(json.dumps(config))))
    randomise(model)
    model.to(recipe.dtype).save_pretrained(folder, max_shard_size=recipe.shard_bytes)
    config["architectures"] = [type(model).__name__]
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")


def logits(folder: Path, tokens: list[int], fp16_cache: bool = False) -> np.ndarray:
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    module = sys.modules[type(model).__module__]
    attend = module.eager_attention_forward

    def attend_rounded(layer, query, key, value, *args, **kwargs):
        return attend(layer, query, key.half().float(), value.half().float(), *args, **kwargs)

    with (
        torch.no_grad(),
        mock.patch.object(module, "eager_attention_forward", attend_rounded if fp16_cache else attend),
    ):
        return model(torch.tensor([tokens])).logits[0].numpy()


def fold_query_scale(folder: Path, config: dict) -> None:
    """GGUF cannot state Gemma's query_pre_attn_scalar, so move it into the gains of the query norms."""
    weights = load_file(folder / "model.safetensors")
    ratio = (config["head_dim"] / config["query_pre_attn_scalar"]) ** 0.5
    folded = {name: (1 + w.float()) * ratio - 1 for name, w in weights.items() if name.endswith("q_norm.weight")}
    save_file(weights | folded, folder / "folded", metadata={"format": "pt"})
    (folder / "folded").replace(folder / "model.safetensors")


def convert(converter: Path, recipe: Recipe, folder: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        source = Path(shutil.copytree(folder, Path(temporary) / folder.name))
        if "query_pre_attn_scalar" in recipe.config:
            fold_query_scale(source, recipe.config)
        kind = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}[recipe.dtype]
        arguments = [str(converter), str(source), "--outtype", kind, "--outfile", str(output)]
        # The converter recognises a pre-tokenizer by a hash that only published vocabularies have.
        with (
            mock.patch.object(sys, "path", [str(converter.parent), *sys.path]),
            mock.patch("conversion.base.TextModel.get_vocab_base_pre", return_value=recipe.pre_tokenizer),
            mock.patch.object(sys, "argv", arguments),
        ):
            runpy.run_path(str(converter), run_name="__main__")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("converter", type=Path, help="llama.cpp's convert_hf_to_gguf.py")
    converter = parser.parse_args().converter.resolve()

    DATA.mkdir(parents=True, exist_ok=True)
    (DATA / "tokens.txt").write_text(",".join(map(str, TOKENS)) + "\n")
    for name, recipe in RECIPES.items():
        folder = DATA / name
        shutil.rmtree(folder, ignore_errors=True)
        write_folder(recipe, folder)
        convert(converter, recipe, folder, DATA / f"{name}.gguf")
        (folder / "tokenizer.model").unlink(missing_ok=True)
        np.save(DATA / f"{name}.npy", logits(folder, TOKENS))
        np.save(DATA / f"{name}.fp16kv.npy", logits(folder, TOKENS, fp16_cache=True)[3::4])


if __name__ == "__main__":
    main()
