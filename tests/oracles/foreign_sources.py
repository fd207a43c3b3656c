"""Small Hugging Face folders for MNN's and mllm's converters, which transformers 4 and 5 can both load."""

import io
import json
from pathlib import Path

import sentencepiece
import torch
from make_models import CHATML_TEMPLATE, CORPUS, GEMMA_TEMPLATE, save_pieces
from random_models import random_model
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

VOCABULARY = 420
TEXTS = [
    "The rain's gone (the end).\n\n  It's 2024, and 1200 of 12345 are here.the",
    "今日は雨です。明日は晴れですか？2024年の東京",
    "今天下雨，明天的天气是晴天吗？12月的北京",
    "  cafe\u0301\t(the)   a  b\r\n",
]
TRAINING = CORPUS + 2 * TEXTS
PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content }}"
    "<|eot_id|>{% endfor %}{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>\n\n{% endif %}"
)
ZEPHYR_TEMPLATE = (
    "{% for m in messages %}{{ '<|' + m.role + '|>\n' + m.content + eos_token + '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|assistant|>\n' }}{% endif %}"
)


def byte_level(style: str, folder: Path) -> tuple[Tokenizer, dict]:
    """Llama 3 is published without merges.txt, and so MNN exports it without merges."""
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    config = {"eos_token": special[-1], "chat_template": CHATML_TEMPLATE}
    tokenizer = Tokenizer(models.BPE(ignore_merges=style == "llama3"))
    if style == "smollm":
        cut = pre_tokenizers.Digits(individual_digits=True)
    else:
        cut = pre_tokenizers.Split(
            Regex(PATTERN.replace("DIGITS", r"\p{N}" + "{1,3}" * (style == "llama3"))), "isolated"
        )
    respell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=style == "smollm")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([cut, respell])
    tokenizer.decoder = decoders.ByteLevel()
    if style == "qwen":
        tokenizer.normalizer = normalizers.NFC()
    if style == "llama3":
        special = ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]
        config = {"bos_token": special[0], "eos_token": special[-1], "chat_template": LLAMA3_TEMPLATE}
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=VOCABULARY - len(special), initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(TRAINING, trainer)
    tokenizer.add_special_tokens(special)
    if style != "llama3":
        tokenizer.model.save(str(folder))
    return tokenizer, config


def sentence_pieces(style: str, folder: Path) -> tuple[Tokenizer, dict]:
    is_gemma = style == "gemma"
    markers = ["<start_of_turn>", "<end_of_turn>"] if is_gemma else []
    gemma = {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3, "eos_piece": "<eos>", "bos_piece": "<bos>"}
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(line for text in TRAINING for line in text.splitlines()),
        model_writer=proto,
        model_type="bpe",
        vocab_size=VOCABULARY,
        byte_fallback=True,
        add_dummy_prefix=not is_gemma,
        remove_extra_whitespaces=False,
        normalization_rule_name="identity",
        user_defined_symbols=markers,
        minloglevel=2,
        **gemma if is_gemma else {},
    )
    tokenizer = save_pieces(proto.getvalue(), folder)
    replace = normalizers.Replace(" ", "\u2581")
    tokenizer.normalizer = replace if is_gemma else normalizers.Sequence([normalizers.Prepend("\u2581"), replace])
    bos, eos = ("<bos>", "<eos>") if is_gemma else ("<s>", "</s>")
    tokenizer.add_special_tokens([bos, eos, "<unk>", *markers])
    template = GEMMA_TEMPLATE if is_gemma else ZEPHYR_TEMPLATE
    return tokenizer, {"bos_token": bos, "eos_token": eos, "unk_token": "<unk>", "chat_template": template}


def write_tokenizer(style: str, folder: Path) -> Tokenizer:
    tokenizer, config = (sentence_pieces if style in ("gemma", "tinyllama") else byte_level)(style, folder)
    assert tokenizer.get_vocab_size() == VOCABULARY
    if bos := config.get("bos_token"):
        special_tokens = [(bos, tokenizer.token_to_id(bos))]
        tokenizer.post_processor = processors.TemplateProcessing(single=f"{bos} $A", special_tokens=special_tokens)
    (folder / "tokenizer.json").write_text(tokenizer.to_str() + "\n")
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"tokenizer_class": "PreTrainedTokenizerFast"}))
    return tokenizer


def shape(family: str, layers: int, width: int, ffn: int, heads: int, kv_heads: int, head_dim: int, **more) -> dict:
    return {
        "model_type": family,
        "vocab_size": VOCABULARY,
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": ffn,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": head_dim,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000.0,
        "max_position_embeddings": 512,
        "tie_word_embeddings": True,
    } | more


def write_model(config: dict, folder: Path, change=lambda model: None) -> None:
    """`change` may replace the weights, which are otherwise numbers that bf16 holds."""
    model = random_model(config).to(torch.bfloat16).float()
    with torch.no_grad():
        change(model)
    model.save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    stated = config | {"architectures": [type(model).__name__], "torch_dtype": "float32"}
    (folder / "config.json").write_text(json.dumps(stated, indent=2) + "\n")
