"""A real model against transformers in fp32, and its quantised files beside llama.cpp. Add -s to see the figures.

The comparison with llama.cpp needs llama-cpp-python, and SMOLLM2_GGUFS naming a folder with smollm2-QUANT.gguf from
llama-quantize, for each of QUANTS.
"""

import os
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTH = 512
QUANTS = ["Q8_0", "Q5_K_M", "Q5_1", "Q4_K_M", "Q4_1", "Q4_0", "IQ4_NL", "IQ4_XS", "Q3_K_M"]
TOPICS = ("execmodel", "objects", "exceptions", "debugger")  # prose from Python's manual


@pytest.fixture(scope="module")
def passages():
    """Each passage's tokens, with transformers' logits."""
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    texts = [tokenizer(" ".join(topics[topic].split())).input_ids[:LENGTH] for topic in TOPICS]
    with torch.no_grad():
        return [(tokens, model(torch.tensor([tokens])).logits[0].numpy()) for tokens in texts]


def divergence(passages, logits_of) -> float:
    """Mean KL(fp32 model, other) for a token, in nats."""
    rows = []
    for tokens, expected in passages:
        p, q = (torch.log_softmax(torch.from_numpy(x).double(), -1) for x in (expected, logits_of(tokens)))
        rows.append((p.exp() * (p - q)).sum(-1))
    return float(torch.cat(rows).mean())


def test_float_weights_match_transformers(passages, our_logits):
    tokens, expected = passages[0]
    logits = our_logits(NAME, tokens)
    error = np.linalg.norm(logits - expected) / np.linalg.norm(expected)
    kl = divergence(passages, lambda tokens: our_logits(NAME, tokens))
    print(f"BF16: relative error {error:.1e}, greatest {np.abs(logits - expected).max():.4f}, KL {kl:.1e}")
    assert error < 2e-3  # four times the rounding of the fp16 cache, 2^-11
    assert kl < 1e-5


@pytest.mark.parametrize("quantize", [[], ["--quantize", "Q8_0"], ["--quantize", "Q4_0"]])
def test_bits_depend_on_neither_threads_nor_batch(passages, our_logits, quantize):
    tokens = passages[0][0][:300]
    first, *others = (
        our_logits(NAME, tokens, "-t", t, "-b", b, *quantize) for t, b in (("1", "512"), ("2", "1"), ("3", "37"))
    )
    assert all(first.tobytes() == other.tobytes() for other in others)


@pytest.mark.skipif("SMOLLM2_GGUFS" not in os.environ, reason="SMOLLM2_GGUFS names no folder")
@pytest.mark.parametrize("quant", QUANTS)
def test_quantised_weights_are_as_close_as_in_llama_cpp(passages, our_logits, quant):
    from llama_cpp import Llama

    path = Path(os.environ["SMOLLM2_GGUFS"]) / f"smollm2-{quant}.gguf"
    peer = Llama(str(path), n_ctx=LENGTH, n_threads=os.cpu_count(), logits_all=True, verbose=False)

    def peer_logits(tokens):
        peer.reset()
        peer.eval(tokens)
        return peer.scores[: len(tokens)]

    ours, theirs = divergence(passages, lambda tokens: our_logits(path, tokens)), divergence(passages, peer_logits)
    print(f"{quant}: KL {ours:.5f}, llama.cpp {theirs:.5f}, ratio {ours / theirs:.3f}")
    assert ours <= 1.05 * theirs
