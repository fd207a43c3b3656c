"""A tied 262144 x 2560 matrix of fp32 passes 2^31 bytes, where a 32-bit offset wraps. The file is sparse."""

import json
import struct

import numpy as np
import pytest

VOCABULARY, WIDTH, INNER = 262144, 2560, 32
SHAPES = {
    "model.norm.weight": [WIDTH],
    **{f"model.layers.0.{norm}_layernorm.weight": [WIDTH] for norm in ("input", "post_attention")},
    **{
        f"model.layers.0.{name}_proj.weight": [INNER, WIDTH]
        for name in ("self_attn.q", "self_attn.k", "self_attn.v", "mlp.gate", "mlp.up")
    },
    **{f"model.layers.0.{name}_proj.weight": [WIDTH, INNER] for name in ("self_attn.o", "mlp.down")},
    "model.embed_tokens.weight": [VOCABULARY, WIDTH],
}
CONFIG = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "head_dim": INNER,
    "rms_norm_eps": 1e-6,
    "tie_word_embeddings": True,
}


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_the_last_row_of_a_matrix_past_two_gigabytes(our_logits, tmp_path, device):
    header, end = {}, 0
    for name, shape in SHAPES.items():
        start, end = end, end + 4 * int(np.prod(shape))
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    last_row = np.random.default_rng(0).standard_normal(WIDTH, np.float32)
    with open(tmp_path / "model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text + np.ones(WIDTH, np.float32).tobytes())
        file.seek(8 + len(text) + end - last_row.nbytes)
        file.write(last_row.tobytes())
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))

    # The layer is all zeros, so the last logit is the row times its own norm.
    logits = our_logits(tmp_path, [VOCABULARY - 1], "--device", device)[0]
    assert logits[-1] == pytest.approx(last_row @ last_row / np.sqrt(np.mean(last_row**2) + 1e-6), rel=1e-5)
    assert not logits[:-1].any()
