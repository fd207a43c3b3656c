"""Trains small tokenizers, and records the ids that `tokenizers` and `sentencepiece` give with them.

Writes tests/data/tokenizers. Each case in cases.json is one of the two base tokenizer.json files with some keys
replaced. A case that lists `gguf_pre` names is also what a GGUF file with each of those names must give.
"""

import io
import json
from pathlib import Path

import gguf
import sentencepiece
from tokenizer_texts import SAMPLES, random_texts
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

OUT = Path(__file__).resolve().parents[1] / "data" / "tokenizers"
SPECIAL = ["<unk>", "<s>", "</s>"]
ADDED = ["<think>", "<|im_end|>", "<td>", "\n\n", "▁▁", "<left>", "<right>", "world", "café"]
TEXTS = SAMPLES + random_texts(24, SPECIAL + ADDED) + ["a <left> b <right> c worlds world_ (world)éworld", "<s>a</s> b"]
CORPUS = SAMPLES * 12 + random_texts(100, seed=2)

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
OTHER = r"[^\r\n\p{L}\p{N}]?"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
SYMBOLS = r" ?[^\s\p{L}\p{N}]+"


def split(*alternatives, behavior="Isolated", invert=False, kind="Regex"):
    return {"type": "Split", "pattern": {kind: "|".join(alternatives)}, "behavior": behavior, "invert": invert}


def byte_level(*before, after=(), regex=False, prefix=False, **keys):
    step = {"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": True, "use_regex": regex}
    return {
        "base": "byte_level",
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*before, step, *after]},
    } | keys


def metaspace(scheme, splits=False, **keys):
    step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": splits}
    return {"base": "metaspace", "pre_tokenizer": step} | keys


def added(content, **flags):
    off = dict.fromkeys(["special", "normalized", "lstrip", "rstrip", "single_word"], False)
    return {"id": 0, "content": content} | off | flags


def cases():
    nfc, whole_words = {"type": "NFC"}, {"ignore_merges": True}
    replace = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    llama2 = {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, replace]}
    digits = {"type": "Digits", "individual_digits": True}
    special = [added(token, special=True) for token in SPECIAL]
    flagged = special + [
        added("<|im_end|>", special=True, normalized=True),
        added("<think>", normalized=True),
        added("<left>", lstrip=True),
        added("<right>", special=True, rstrip=True),
        added("world", single_word=True),
        added("cafe\u0301", normalized=True),
    ]
    words, line_ends = OTHER + r"\p{L}+", SYMBOLS + r"[\r\n]*"
    cased = [f"{OTHER}{UPPER}*{LOWER}+", f"{OTHER}{UPPER}+{LOWER}*"]
    cjk = "[一-龥ࠀ-一가-\ud7ff]+"
    return {
        "gpt2": byte_level(regex=True, gguf_pre=["gpt-2"]),
        "smollm": byte_level(digits, regex=True, gguf_pre=["smollm", "starcoder", "refact"]),
        "llama3": byte_level(
            split(CONTRACTIONS, words, r"\p{N}{1,3}", line_ends, SPACES), model=whole_words, gguf_pre=["llama-bpe"]
        ),
        "qwen2": byte_level(
            split(CONTRACTIONS, words, r"\p{N}", line_ends, SPACES),
            normalizer=nfc,
            gguf_pre=["qwen2", "deepseek-r1-qwen"],
        ),
        "qwen35": byte_level(
            split(CONTRACTIONS, OTHER + r"[\p{L}\p{M}]+", r"\p{N}", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*", SPACES),
            normalizer=nfc,
            gguf_pre=["qwen35"],
        ),
        "tekken": byte_level(
            split(*cased, r"\p{N}", SYMBOLS + r"[\r\n/]*", SPACES), model=whole_words, gguf_pre=["tekken"]
        ),
        "gpt4o": byte_level(
            split(*(f"{word}{CONTRACTIONS}?" for word in cased), r"\p{N}{1,3}", SYMBOLS + r"[\r\n/]*", SPACES),
            model=whole_words,
            gguf_pre=["gpt-4o"],
        ),
        "deepseek_coder": byte_level(
            split("[\r\n]"), split(r"\s?\p{L}+"), split(r"\s?\p{P}+"), split(cjk), digits, gguf_pre=["deepseek-coder"]
        ),
        "digits_after_bytes": byte_level(
            {"type": "Punctuation", "behavior": "Contiguous"}, regex=True, after=[digits | {"individual_digits": False}]
        ),
        "prefix_space": byte_level(regex=True, prefix=True, normalizer={"type": "NFKC"}),
        "behaviors": byte_level(
            split(r"\s", behavior="MergedWithNext"),
            split(".", kind="String", behavior="MergedWithPrevious"),
            split(r"[^eo]+", behavior="Removed", invert=True),
            normalizer={"type": "NFD"},
        ),
        "oniguruma": byte_level(
            split(r" ?[^(\s|[.,!?…。])]+"), split(r"\p{Han}+|\u0065{,2}l|\s$"), split(r"(?=(\d{3})+(?!\d))")
        ),
        "added_flags": byte_level(regex=True, normalizer=nfc, added_tokens=flagged),
        "llama2": {"base": "metaspace", "normalizer": llama2},
        "llama2_added_flags": {"base": "metaspace", "normalizer": llama2, "added_tokens": flagged},
        "gemma3": {
            "base": "metaspace",
            "normalizer": replace,
            "pre_tokenizer": split(" ", kind="String", behavior="MergedWithPrevious"),
            "added_tokens": special + [added(token) for token in ("\n", "\n\n", "▁▁", "<td>", "<think>")],
        },
        "mistral": metaspace("first"),
        "always_split": metaspace("always", splits=True),
        "fused_unknown": metaspace("never", model={"byte_fallback": False}),
        "single_unknown": metaspace("first", splits=True, model={"byte_fallback": False, "fuse_unk": False}),
    }


def train(pre_tokenizer, trainer, **model):
    """Trains on whole texts, so that merges cross every boundary and any wrong split changes the ids."""
    tokenizer = Tokenizer(models.BPE(**model))
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.train_from_iterator(CORPUS, trainer)
    document = json.loads(tokenizer.to_str())
    return document | {"pre_tokenizer": None, "added_tokens": document["added_tokens"][: len(SPECIAL)]}


def train_bases():
    options = {"vocab_size": 1100, "max_token_length": 6, "show_progress": False}
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    by_bytes = train(
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        trainers.BpeTrainer(special_tokens=SPECIAL, initial_alphabet=alphabet, **options),
    )
    # No merge makes this one, so only ignore_merges finds it.
    vocabulary = by_bytes["model"]["vocab"]
    assert "Ġworld" not in vocabulary
    vocabulary["Ġworld"] = len(vocabulary)
    by_bytes["model"]["merges"] = [" ".join(pair) for pair in by_bytes["model"]["merges"]]  # the older spelling
    byte_tokens = [f"<0x{byte:02X}>" for byte in range(256)]
    by_characters = train(
        pre_tokenizers.Metaspace(split=False),
        trainers.BpeTrainer(special_tokens=SPECIAL + byte_tokens, limit_alphabet=150, **options),
        unk_token="<unk>",
        fuse_unk=True,
        byte_fallback=True,
    )
    return {"byte_level": by_bytes, "metaspace": by_characters}


def id_lines(ids_of_texts):
    return [" ".join(map(str, ids)) for ids in ids_of_texts]


def with_ids(case, bases):
    base = bases[case["base"]]
    replaced = {key: value for key, value in case.items() if key in base}
    document = base | replaced | {"model": base["model"] | case.get("model", {})}
    encodings = Tokenizer.from_str(json.dumps(document)).encode_batch(TEXTS)
    return case | {"ids": id_lines(encoding.ids for encoding in encodings)}


def write_sentencepiece_gguf():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=model,
        model_type="bpe",
        vocab_size=900,
        byte_fallback=True,
        character_coverage=0.98,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ids = range(processor.vocab_size())
    kinds = {"UNKNOWN": processor.is_unknown, "CONTROL": processor.is_control, "BYTE": processor.is_byte}
    writer = gguf.GGUFWriter(OUT / "sentencepiece.gguf", "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list([processor.id_to_piece(i) for i in ids])
    writer.add_token_scores([processor.get_score(i) for i in ids])
    writer.add_token_types([gguf.TokenType[next((k for k, test in kinds.items() if test(i)), "NORMAL")] for i in ids])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return id_lines(processor.encode(TEXTS, add_bos=True))


def main():
    OUT.mkdir(parents=True, exist_ok=True)
    bases = train_bases()
    for name, document in bases.items():
        (OUT / f"{name}.json").write_text(json.dumps(document, ensure_ascii=False, separators=",:") + "\n", "utf-8")
    expected = {
        "texts": TEXTS,
        "sentencepiece": write_sentencepiece_gguf(),
        "cases": {name: with_ids(case, bases) for name, case in cases().items()},
    }
    (OUT / "cases.json").write_text(json.dumps(expected, indent=0) + "\n", "utf-8")


if __name__ == "__main__":
    main()
