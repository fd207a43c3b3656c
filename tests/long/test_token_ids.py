"""Token ids of published vocabularies against Hugging Face `tokenizers`.

SmolLM2 and GPT-2 are downloaded. $TOVRIN_TOKENIZERS may name a folder of further folders with a tokenizer.json each.
"""

import json
import os
from base64 import b64encode
from pathlib import Path

import gguf
import pytest
from huggingface_hub import hf_hub_download
from tokenizer_texts import SAMPLES, random_texts
from tokenizers import Tokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

PRE_TOKENIZERS = {"HuggingFaceTB/SmolLM2-135M-Instruct": "smollm", "openai-community/gpt2": "gpt-2"}
FOLDER = os.environ.get("TOVRIN_TOKENIZERS")
LOCAL = sorted(Path(FOLDER).glob("*/tokenizer.json")) if FOLDER else []


def check_ids(tovrin, model, tokenizer_json):
    oracle = Tokenizer.from_file(str(tokenizer_json))
    added = [token.content for token in oracle.get_added_tokens_decoder().values()]
    runs = "".join(character * 131072 + "x" for character in "a \n")
    for text in [*SAMPLES[:4], "".join(SAMPLES + random_texts(20000, added[:300])), runs]:
        ids = json.loads(tovrin("tokenize", model, "--special", "--no-bos", "-f", "/dev/stdin", input=text).stdout)
        assert ids == oracle.encode(text, add_special_tokens=False).ids


def write_gguf(path, tokenizer_json, pre_tokenizer):
    document = json.loads(Path(tokenizer_json).read_bytes())
    vocabulary = document["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    control = {token["content"] for token in document["added_tokens"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(document["model"]["merges"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def check_mnn_files(tovrin, folder, tokenizer_json):
    """A byte-level vocabulary as tokenizer.txt, with its merges and as ranked bytes. Neither says how to split text."""
    oracle, document = Tokenizer.from_file(str(tokenizer_json)), json.loads(Path(tokenizer_json).read_bytes())
    if document["model"].get("byte_fallback"):
        return
    added = oracle.get_added_tokens_decoder()
    tokens = [oracle.id_to_token(i) for i in range(oracle.get_vocab_size())]
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in document["model"]["merges"]]
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    raw = [token.encode() if i in added else bytes(map(byte_of.get, token)) for i, token in enumerate(tokens)]
    bodies = {
        3: [f"{len(tokens)} {len(merges)}", *tokens, *merges],
        1: [len(raw), *(b64encode(t).decode() for t in raw)],
    }
    (folder / "llm_config.json").write_text("{}")
    for kind, body in bodies.items():
        lines = [f"430 {kind}", f"{len(added)} 0 0", " ".join(map(str, added)), *body]
        (folder / "tokenizer.txt").write_text("".join(f"{line}\n" for line in lines))
        check_ids(tovrin, folder / "llm_config.json", tokenizer_json)


@pytest.mark.parametrize("repository", PRE_TOKENIZERS)
def test_downloaded_vocabulary(tovrin, repository, tmp_path):
    tokenizer_json = hf_hub_download(repository, "tokenizer.json")
    check_ids(tovrin, Path(tokenizer_json).parent, tokenizer_json)
    write_gguf(tmp_path / "vocabulary.gguf", tokenizer_json, PRE_TOKENIZERS[repository])
    check_ids(tovrin, tmp_path / "vocabulary.gguf", tokenizer_json)
    check_mnn_files(tovrin, tmp_path, tokenizer_json)


@pytest.mark.parametrize("tokenizer_json", LOCAL, ids=[path.parent.name for path in LOCAL])
def test_local_vocabulary(tovrin, tokenizer_json, tmp_path):
    check_ids(tovrin, tokenizer_json.parent, tokenizer_json)
    check_mnn_files(tovrin, tmp_path, tokenizer_json)
