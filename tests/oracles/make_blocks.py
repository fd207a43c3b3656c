"""Writes tests/data/quant: what the `gguf` package makes of some blocks and some weights.

FORMAT.blocks decode to FORMAT.decoded, and weights.f32 encode to FORMAT.encoded. Floats are little-endian fp32.
"""

from pathlib import Path

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, dequantize, quantize

DATA = Path(__file__).parents[1] / "data" / "quant"
ENCODED = ["F32", "F16", "BF16", "Q4_0", "Q8_0"]
DECODED = [*ENCODED, "Q5_0", "Q4_K", "Q6_K"]


def random_blocks(kind: GGMLQuantizationType, rng: np.random.Generator) -> np.ndarray:
    """1024 weights of random bytes, less the blocks that are not finite."""
    weights, size = GGML_QUANT_SIZES[kind]
    blocks = rng.integers(0, 256, (4096 // weights, size), np.uint8)
    with np.errstate(invalid="ignore"):
        return blocks[np.isfinite(dequantize(blocks, kind)).all(axis=1)][: 1024 // weights]


def weights_to_encode(rng: np.random.Generator) -> np.ndarray:
    steps = np.arange(31) - 15
    under_half = np.nextafter(np.float32(0.5), np.float32(0))
    edge_cases = [
        np.zeros(32),
        [127, *steps + 0.5],  # ties, at Q8_0's scale of 1
        [127, under_half, -under_half, *steps[2:]],
        [-8, *steps / 2],  # ties, at Q4_0's scale of 1
        [3, -3] * 16,  # equal magnitudes, in either order
        [-3, 3] * 16,
    ]
    spread = rng.standard_normal((42, 32)) * np.logspace(-9, 4, 42)[:, None]
    return np.concatenate([edge_cases, spread]).astype("<f4")


def main() -> None:
    DATA.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(1)
    for name in DECODED:
        blocks = random_blocks(GGMLQuantizationType[name], rng)
        blocks.tofile(DATA / f"{name}.blocks")
        dequantize(blocks, GGMLQuantizationType[name]).tofile(DATA / f"{name}.decoded")
    weights = weights_to_encode(rng)
    weights.tofile(DATA / "weights.f32")
    for name in ENCODED:
        quantize(weights, GGMLQuantizationType[name]).tofile(DATA / f"{name}.encoded")


if __name__ == "__main__":
    main()
