"""Writes a GGUF file whose tensors are random blocks, in any weight format, with a given spread."""

import math
import struct
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

ALIGNMENT = 32
CHUNK_BYTES = 64 << 20


class Format(NamedTuple):
    type_id: int
    block_values: int
    block_bytes: int
    scale_at: int = 0  # byte offset of the block's scale, which is an fp16 in all but IQ1_M and MXFP4
    rms: float = 1.0  # of the values that random bytes decode to at scale 1
    min_ratio: float = 0.0  # the fp16 after the scale, over the scale, that centres the values


FORMATS = {
    "F32": Format(0, 1, 4),
    "F16": Format(1, 1, 2),
    "BF16": Format(30, 1, 2),
    "Q4_0": Format(2, 32, 18, 0, 4.64),
    "Q4_1": Format(3, 32, 20, 0, 4.61, -7.5),
    "Q5_0": Format(6, 32, 22, 0, 9.24),
    "Q5_1": Format(7, 32, 24, 0, 9.23, -15.5),
    "Q8_0": Format(8, 32, 34, 0, 73.96),
    "Q2_K": Format(10, 256, 84, 80, 13.88, 1.5),
    "Q3_K": Format(11, 256, 110, 108, 43.32),
    "Q4_K": Format(12, 256, 144, 0, 258.4, 7.5),
    "Q5_K": Format(13, 256, 176, 0, 527.0, 15.5),
    "Q6_K": Format(14, 256, 210, 208, 1366.3),
    "IQ2_XXS": Format(16, 256, 66, 0, 53.37),
    "IQ2_XS": Format(17, 256, 74, 0, 55.83),
    "IQ3_XXS": Format(18, 256, 98, 0, 141.9),
    "IQ1_S": Format(19, 256, 50, 0, 7.22),
    "IQ4_NL": Format(20, 32, 18, 0, 67.45),
    "IQ3_S": Format(21, 256, 110, 0, 140.1),
    "IQ2_S": Format(22, 256, 82, 0, 56.35),
    "IQ4_XS": Format(23, 256, 136, 0, 1246.4),
    "IQ1_M": Format(29, 256, 56, 48, 7.22),
    "MXFP4": Format(39, 32, 17, 0, 5.85),
}


class Tensor(NamedTuple):
    name: str
    dims: tuple[int, ...]  # innermost first, as GGUF stores them
    format: str
    std: float
    mean: float = 0.0

    @property
    def size(self) -> int:
        fmt = FORMATS[self.format]
        return math.prod(self.dims) // fmt.block_values * fmt.block_bytes


def encode(value: object) -> bytes:
    if isinstance(value, str):
        return struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        element_type = {str: 8, int: 5, float: 6, bool: 7}[type(value[0])]
        return struct.pack("<IQ", element_type, len(value)) + b"".join(map(encode, value))
    return struct.pack({float: "<f", int: "<I", bool: "?"}[type(value)], value)


def header(keys: dict[str, object], tensors: list[Tensor]) -> bytes:
    parts = [b"GGUF", struct.pack("<IQQ", 3, len(tensors), len(keys))]
    for key, value in keys.items():
        parts += [encode(key), encode({int: 4, float: 6, bool: 7, str: 8, list: 9}[type(value)]), encode(value)]
    offset = 0
    for t in tensors:
        info = struct.pack(f"<I{len(t.dims)}QIQ", len(t.dims), *t.dims, FORMATS[t.format].type_id, offset)
        parts += [encode(t.name), info]
        offset += t.size + -t.size % ALIGNMENT
    return b"".join(parts)


def random_blocks(t: Tensor, count: int, rng: np.random.Generator) -> npt.NDArray[np.generic]:
    fmt = FORMATS[t.format]
    if fmt.block_values == 1:
        values = rng.standard_normal(count, np.float32) * np.float32(t.std) + np.float32(t.mean)
        if t.format == "BF16":
            return (values.view(np.uint32) >> 16).astype("<u2")
        return values.astype(f"<f{fmt.block_bytes}")
    size = count * fmt.block_bytes
    blocks = rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size].reshape(count, -1)
    scale = (rng.random(count, np.float32) + 0.5) * np.float32(t.std / fmt.rms)
    if t.format == "MXFP4":  # a power of two
        blocks[:, fmt.scale_at] = np.round(np.log2(scale)) + 128
        return blocks
    if t.format == "IQ1_M":  # an fp16, dealt out to the top four bits of four words
        words = blocks.view("<u2")[:, fmt.scale_at // 2 :]
        words &= 0x0FFF
        words |= scale.astype("<f2").view("<u2")[:, None] >> np.arange(0, 16, 4, dtype="<u2") << 12
        return blocks
    halves = blocks.view("<f2")
    if fmt.min_ratio:
        halves[:, fmt.scale_at // 2 + 1] = scale * fmt.min_ratio
    elif t.format in ("Q4_0", "Q5_0", "IQ4_NL", "Q3_K", "Q6_K", "IQ4_XS"):  # their quantisers give either sign
        scale *= rng.integers(0, 2, count, np.int8) * 2 - 1
    halves[:, fmt.scale_at // 2] = scale
    if t.format == "Q8_0":
        blocks[:, 2:][blocks[:, 2:] == 128] = 129  # its quantiser never gives -128
    return blocks


def write(path: str, keys: dict[str, object], tensors: list[Tensor], seed: int) -> None:
    rng = np.random.default_rng(seed)
    with open(path, "wb") as out:
        out.write(header(keys, tensors))
        for t in tensors:
            out.write(bytes(-out.tell() % ALIGNMENT))
            block_bytes = FORMATS[t.format].block_bytes
            total, step = t.size // block_bytes, CHUNK_BYTES // block_bytes
            for start in range(0, total, step):
                out.write(random_blocks(t, min(step, total - start), rng).data)
        out.write(bytes(-out.tell() % ALIGNMENT))
