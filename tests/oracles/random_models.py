"""A small model of each family, with awkward sizes and random weights, and its logits in transformers."""

import copy
import re
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

TOKENS = [(7 * i * i + 31 * i + 5) % 293 for i in range(80)]


@dataclass
class Recipe:
    dtype: torch.dtype
    config: dict
    pre_tokenizer: str  # llama.cpp's name for it, or "" for SentencePiece
    shard_bytes: int = 1 << 30
    logits_step: int = 1  # 4 keeps every fourth row, to save room
    as_published: bool = False  # laid out as Qwen3.5 is, and not as transformers saves it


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
    # As E2B is, and spelled as published. Layers 4 to 6 borrow the keys of 2 and 3, and not those of 0 and 1.
    "gemma4": Recipe(
        torch.bfloat16,
        {
            "model_type": "gemma4_text",
            "vocab_size": 302,
            "vocab_size_per_layer_input": 302,
            "num_hidden_layers": 7,
            "num_kv_shared_layers": 3,
            "layer_types": ["full_attention" if i in (1, 2, 6) else "sliding_attention" for i in range(7)],
            "hidden_size": 22,
            "hidden_size_per_layer_input": 5,
            "intermediate_size": 13,
            "use_double_wide_mlp": True,
            "num_attention_heads": 3,
            "num_key_value_heads": 1,
            "head_dim": 6,
            "global_head_dim": 16,
            "num_global_key_value_heads": None,
            "enable_moe_block": False,
            "num_experts": None,
            "final_logit_softcapping": 12.0,
            "rms_norm_eps": 1e-3,
            "max_position_embeddings": 512,
            "sliding_window": 24,
            "rope_parameters": {
                "sliding_attention": {"rope_type": "default", "rope_theta": 100.0},
                "full_attention": {"rope_type": "proportional", "rope_theta": 3000.0, "partial_rotary_factor": 0.25},
            },
        },
        "",
        logits_step=4,
    ),
    # Where there is no window, values come from the keys' projection.
    "gemma4moe": Recipe(
        torch.bfloat16,
        {
            "model_type": "gemma4_text",
            "vocab_size": 300,
            "num_hidden_layers": 3,
            "num_kv_shared_layers": 0,
            "layer_types": ["full_attention", "sliding_attention", "full_attention"],
            "hidden_size": 21,
            "hidden_size_per_layer_input": 0,
            "intermediate_size": 9,
            "num_attention_heads": 4,
            "num_key_value_heads": 4,
            "num_global_key_value_heads": 2,
            "attention_k_eq_v": True,
            "use_bidirectional_attention": "vision",
            "head_dim": 6,
            "global_head_dim": 12,
            "enable_moe_block": True,
            "num_experts": 5,
            "top_k_experts": 2,
            "moe_intermediate_size": 7,
            "rms_norm_eps": 1e-6,
            "max_position_embeddings": 512,
            "sliding_window": 17,
            "rope_parameters": {
                "sliding_attention": {"rope_type": "default", "rope_theta": 200.0},
                "full_attention": {"rope_type": "proportional", "rope_theta": 900.0, "partial_rotary_factor": 0.5},
            },
        },
        "",
        logits_step=4,
    ),
    # Each expert is saved on its own.
    "qwen3moe": Recipe(
        torch.float16,
        {
            "model_type": "qwen3_moe",
            "vocab_size": 295,
            "num_hidden_layers": 2,
            "hidden_size": 18,
            "intermediate_size": 11,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "head_dim": 6,
            "num_experts": 7,
            "num_experts_per_tok": 3,
            "moe_intermediate_size": 5,
            "norm_topk_prob": True,
            "tie_word_embeddings": True,
            "rms_norm_eps": 1e-6,
            "max_position_embeddings": 512,
            "rope_theta": 700.0,
        },
        "qwen2",
        logits_step=4,
    ),
    # It ends with a delta net. Three value heads to each of two key heads show a wrong order, and its inverse too.
    "qwen35": Recipe(
        torch.bfloat16,
        {
            "model_type": "qwen3_5_text",
            "vocab_size": 294,
            "num_hidden_layers": 3,
            "layer_types": ["linear_attention", "full_attention", "linear_attention"],
            "hidden_size": 19,
            "intermediate_size": 23,
            "num_attention_heads": 3,
            "num_key_value_heads": 1,
            "head_dim": 12,
            "attention_bias": True,
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 6,
            "linear_key_head_dim": 9,
            "linear_value_head_dim": 5,
            "linear_conv_kernel_dim": 3,
            "tie_word_embeddings": True,
            "rms_norm_eps": 1e-4,
            "max_position_embeddings": 512,
            "rope_parameters": {
                "rope_type": "default",
                "rope_theta": 300.0,
                "partial_rotary_factor": 0.5,
                "mrope_section": [1, 1, 1],
                "mrope_interleaved": True,
            },
        },
        "qwen35",
        logits_step=4,
    ),
    "qwen35moe": Recipe(
        torch.bfloat16,
        {
            "model_type": "qwen3_5_moe_text",
            "vocab_size": 296,
            "num_hidden_layers": 4,
            "full_attention_interval": 2,
            "mtp_num_hidden_layers": 1,
            "hidden_size": 17,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "head_dim": 16,
            "linear_num_key_heads": 3,
            "linear_num_value_heads": 6,
            "linear_key_head_dim": 4,
            "linear_value_head_dim": 7,
            "linear_conv_kernel_dim": 4,
            "num_experts": 5,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 6,
            "shared_expert_intermediate_size": 9,
            "tie_word_embeddings": False,
            "rms_norm_eps": 1e-6,
            "max_position_embeddings": 512,
            "rope_parameters": {"rope_type": "default", "rope_theta": 900.0, "mrope_section": [1, 1, 0]},
        },
        "qwen35",
        logits_step=4,
        as_published=True,
    ),
}


def random_model(config: dict) -> torch.nn.Module:
    return randomise(AutoModelForCausalLM.from_config(AutoConfig.for_model(**copy.deepcopy(config))))


def randomise(model: torch.nn.Module) -> torch.nn.Module:
    """Every weight has a size at which it matters to the logits."""
    generator = torch.Generator().manual_seed(1)
    gain_offset = 0 if model.config.model_type.startswith(("gemma3", "qwen3_5")) else 1
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            noise = torch.randn(parameter.shape, generator=generator)
            if name.endswith("model.norm.weight"):  # Either sign, or a tied head would just echo the last token.
                parameter.copy_(2 * noise)
            elif re.search(r"vision_tower.*norm\d?\.weight", name) or name.endswith("linear_attn.norm.weight"):
                parameter.copy_(1 + 0.3 * noise)
            elif name.endswith("A_log"):  # Memories of a few tokens to a few dozen.
                parameter.copy_(noise - 2)
            elif name.endswith("scale"):
                parameter.copy_(1 + 0.3 * noise)
            elif name.endswith(("q_norm.weight", "k_norm.weight")) and model.config.model_type == "gemma4_text":
                parameter.copy_(0.5 + 0.1 * noise)  # Nothing else scales its scores down.
            elif re.search(r"\.post_.*norm\.weight", name) and model.config.model_type == "gemma4_text":
                parameter.copy_(0.5 + 0.15 * noise)  # or its many small branches would amplify any rounding
            elif re.search(r"norm(_\d)?\.weight$", name):
                parameter.copy_(gain_offset + 0.3 * noise)
            else:
                parameter.copy_(noise * (0.3 if name.endswith("bias") else parameter.shape[-1] ** -0.5))
        for name, buffer in model.named_buffers():
            if name.endswith("layer_scalar"):
                buffer.copy_(0.4 + torch.rand(1, generator=generator))
    return model


def rounding_the_cache(module):
    """A context in which the models of `module` round their keys and values to fp16."""
    attend = module.eager_attention_forward

    def attend_rounded(layer, query, key, value, *args, **kwargs):
        return attend(layer, query, key.half().float(), value.half().float(), *args, **kwargs)

    return mock.patch.object(module, "eager_attention_forward", attend_rounded)


def logits(folder: Path, tokens: list[int], fp16_cache: bool = False) -> np.ndarray:
    model = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", experts_implementation="eager"
    )
    with torch.no_grad(), rounding_the_cache(sys.modules[type(model).__module__]) if fp16_cache else nullcontext():
        return model(torch.tensor([tokens]), use_cache=False).logits[0].numpy()
