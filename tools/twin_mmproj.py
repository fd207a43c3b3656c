#!/usr/bin/env python3
"""Write a twin of Gemma 3's image encoder, with random weights. Beside the gemma-3-4b twin, it lets that see."""

import argparse

from random_gguf import Tensor, write
from twin import MODELS, matrix, norm

LAYERS, WIDTH, FFN, HEADS, IMAGE, PATCH = 27, 1152, 4304, 16, 896, 14


def biased(weights: Tensor) -> list[Tensor]:
    return [weights, Tensor(weights.name.replace(".weight", ".bias"), weights.dims[-1:], "F32", 0.1)]


def layer_tensors(layer: int, fmt: str) -> list[Tensor]:
    shapes = {f"attn_{part}": (WIDTH, WIDTH) for part in ("q", "k", "v", "out")}
    shapes |= {"ffn_up": (WIDTH, FFN), "ffn_down": (FFN, WIDTH)}
    weights = [matrix(f"v.blk.{layer}.{name}", *dims, fmt=fmt) for name, dims in shapes.items()]
    weights += [norm(f"v.blk.{layer}.ln{n}", WIDTH) for n in (1, 2)]
    return [tensor for each in weights for tensor in biased(each)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="such as mmproj-f16.gguf")
    parser.add_argument("--format", choices=["F16", "BF16", "F32"], default="F16")
    parser.add_argument("--layers", type=int, default=LAYERS)
    parser.add_argument("--model-width", type=int, default=MODELS["gemma-3-4b"].width)
    args = parser.parse_args()

    tensors = [
        *biased(Tensor("v.patch_embd.weight", (PATCH, PATCH, 3, WIDTH), "F32", 0.04)),
        Tensor("v.position_embd.weight", (WIDTH, (IMAGE // PATCH) ** 2), "F32", 0.5),
        *(tensor for layer in range(args.layers) for tensor in layer_tensors(layer, args.format)),
        *biased(norm("v.post_ln", WIDTH)),
        norm("mm.soft_emb_norm", WIDTH),
        matrix("mm.input_projection", args.model_width, WIDTH, fmt="F16"),
    ]
    vision = {
        "image_size": IMAGE,
        "patch_size": PATCH,
        "embedding_length": WIDTH,
        "feed_forward_length": FFN,
        "projection_dim": args.model_width,
        "block_count": args.layers,
        "attention.head_count": HEADS,
        "attention.layer_norm_epsilon": 1e-6,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    keys: dict[str, object] = {"general.architecture": "clip", "clip.projector_type": "gemma3"}
    keys |= {"clip.has_vision_encoder": True, "clip.use_gelu": True}
    write(args.output, keys | {f"clip.vision.{key}": value for key, value in vision.items()}, tensors, 0)


if __name__ == "__main__":
    main()
