"""Writes tests/data/quant: what the `gguf` package makes of some blocks and some weights.

FORMAT.blocks decode to FORMAT.decoded, and weights.f32 encode to FORMAT.encoded. Floats are little-endian fp32.
FORMAT.checksum covers enough seeded blocks to meet every entry of a codebook.
"""

from pathlib import Path

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, dequantize, quantize

DATA = Path(__file__).parents[1] / "data" / "quant"
ENCODED = ["F32", "F16", "BF16", "Q4_0", "Q8_0"]
DECODED = [*ENCODED, "Q5_0", "Q4_K", "Q6_K", "Q4_1", "Q5_1", "Q2_K", "Q3_K", "Q5_K", "IQ1_S", "IQ1_M"]
DECODED += ["IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S", "IQ4_NL", "IQ4_XS", "MXFP4"]


def random_blocks(kind: GGMLQuantizationType, rng: np.random.Generator) -> np.ndarray:
    """1024 weights of random bytes, less the blocks that are not finite."""
    weights, size = GGML_QUANT_SIZES[kind]
    blocks = rng.integers(0, 256, (4096 // weights, size), np.uint8)
    with np.errstate(all="ignore"):
        return blocks[np.isfinite(dequantize(blocks, kind)).all(axis=1)][: 1024 // weights]


def checksum(kind: GGMLQuantizationType) -> np.ndarray:
    """Over 2048 blocks of the low bytes of std::mt19937(1): the sum of (2i + 1) times the bits of finite weight i."""
    words = np.random.RandomState(1).randint(0, 2**32, (2048, GGML_QUANT_SIZES[kind][1]), np.uint32)
    with np.errstate(all="ignore"):
        weights = dequantize(words.astype(np.uint8), kind).ravel()
    bits = np.where(np.isfinite(weights), weights.view(np.uint32), 1).astype("<u8")
    return (bits * (2 * np.arange(bits.size, dtype="<u8") + 1)).sum(keepdims=True)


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
        checksum(GGMLQuantizationType[name]).tofile(DATA / f"{name}.checksum")
    weights = weights_to_encode(rng)
    weights.tofile(DATA / "weights.f32")
    for name in ENCODED:
        quantize(weights, GGMLQuantizationType[name]).tofile(DATA / f"{name}.encoded")


if __name__ == "__main__":
    main()
