"""Settings that the committed logits do not cover, tried on the same small models against transformers itself."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from random_models import RECIPES, TOKENS, logits, random_model
from safetensors.torch import load_file, save_file
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    Gemma3Config,
    Gemma3ForConditionalGeneration,
)

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "tests/data/models"
TOLERANCE = 0.03  # The fp16 cache moves these models' logits by up to 0.01.

LOCAL, GLOBAL = "sliding_attention", "full_attention"
YARN = {"rope_type": "yarn", "rope_theta": 1000.0, "factor": 4.0, "original_max_position_embeddings": 400}
VARIANTS = {
    "linear": ("llama", {"rope_scaling": {"type": "linear", "factor": 2.0}}),
    "mistral": ("llama", {"model_type": "mistral", "sliding_window": 11}),
    "qwen2 window": ("qwen2", {"use_sliding_window": True}),
    "qwen3 layer types": ("qwen3", {"use_sliding_window": True, "sliding_window": 5, "layer_types": [LOCAL, GLOBAL]}),
    "yarn betas": ("qwen2", {"rope_parameters": YARN | {"beta_fast": 8.0, "beta_slow": 2.0, "truncate": False}}),
    "yarn mscale": ("qwen2", {"rope_parameters": YARN | {"mscale": 2.0, "mscale_all_dim": 0.5}}),
    "yarn attention factor": ("qwen2", {"rope_parameters": YARN | {"attention_factor": 0.8}}),
    "yarn added by hand": ("qwen3", {"rope_theta": 300.0, "rope_scaling": {"rope_type": "yarn", "factor": 2.0}}),
    "gemma3 pattern": ("gemma3", {"sliding_window_pattern": 2}),
    "gemma3 yarn": ("gemma3", {"rope_scaling": YARN}),
    "qwen3moe raw weights": ("qwen3moe", {"norm_topk_prob": False}),
    "qwen3moe every expert": ("qwen3moe", {"num_experts_per_tok": 7}),
    "qwen3moe window": ("qwen3moe", {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}),
    "qwen35 whole head": ("qwen35", {"rope_parameters": {"rope_theta": 300.0, "partial_rotary_factor": 1.0}}),
    "qwen35 outer fraction": ("qwen35", {"rope_parameters": {"rope_theta": 300.0}, "partial_rotary_factor": 0.7}),
    "qwen35 both fractions": (
        "qwen35",
        {"rope_parameters": {"rope_theta": 300.0, "partial_rotary_factor": 1.0}, "partial_rotary_factor": 0.7},
    ),
    "qwen35 yarn": ("qwen35", {"rope_parameters": YARN | {"partial_rotary_factor": 0.7}}),
}
# These need weights of their own.
SHAPES = {
    "listed dense layer": ("qwen3moe", {"num_hidden_layers": 3, "mlp_only_layers": [2]}),
    "sparse step": ("qwen3moe", {"num_hidden_layers": 5, "decoder_sparse_step": 2, "mlp_only_layers": [1]}),
    "one expert": ("qwen3moe", {"num_experts": 1, "num_experts_per_tok": 1}),
    "no attention": ("qwen35", {"layer_types": ["linear_attention"] * 3}),
    "no delta net": ("qwen35", {"layer_types": [GLOBAL] * 3}),
    "equal heads": ("qwen35", {"linear_num_key_heads": 6}),
    "one tap": ("qwen35", {"linear_conv_kernel_dim": 1}),
    "experts after a last delta net": ("qwen35moe", {"num_hidden_layers": 3}),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_changed_settings(our_logits, tmp_path, variant):
    name, change = VARIANTS[variant]
    folder = shutil.copytree(MODELS / name, tmp_path / name)
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    if variant == "mistral":
        weights = load_file(MODELS / name / "model.safetensors")
        save_file({key: value for key, value in weights.items() if "bias" not in key}, folder / "model.safetensors")

    expected = logits(folder, TOKENS)
    assert np.abs(expected - logits(MODELS / name, TOKENS)).max() > 10 * TOLERANCE, "the change should matter"
    assert np.abs(our_logits(folder, TOKENS) - expected).max() < TOLERANCE


def test_multimodal_gemma_as_transformers_saves_it(our_logits, tmp_path):
    folder = shutil.copytree(MODELS / "gemma3", tmp_path / "gemma3")
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = Gemma3Config(text_config=AutoConfig.from_pretrained(folder), vision_config=vision)
    model = Gemma3ForConditionalGeneration(config)
    text_model = AutoModelForCausalLM.from_pretrained(MODELS / "gemma3", dtype=torch.float32).model
    model.model.language_model.load_state_dict(text_model.state_dict())
    model.save_pretrained(folder)
    assert np.abs(our_logits(folder, TOKENS) - np.load(MODELS / "gemma3.npy")).max() < TOLERANCE


@pytest.mark.parametrize("stacked", [False, True], ids=["original", "stacked"])
@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_as_transformers_saves_them(our_logits, tmp_path, shape, stacked):
    name, change = SHAPES[shape]
    random_model(RECIPES[name].config | change).save_pretrained(tmp_path, save_original_format=not stacked)
    assert np.abs(our_logits(tmp_path, TOKENS) - logits(tmp_path, TOKENS)).max() < TOLERANCE


@pytest.mark.parametrize("name", ["qwen35", "qwen35moe"])
def test_multimodal_qwen_as_transformers_saves_it(our_logits, tmp_path, name):
    text = RECIPES[name].config
    text_model = random_model(text)
    vision = {"hidden_size": 8, "intermediate_size": 8, "depth": 1, "num_heads": 1, "out_hidden_size": 8}
    config = AutoConfig.for_model(
        text["model_type"].removesuffix("_text"),
        text_config=text_model.config,
        vision_config=vision,
        tie_word_embeddings=text["tie_word_embeddings"],
    )
    model = AutoModelForImageTextToText.from_config(config, experts_implementation="eager")
    model.model.language_model.load_state_dict(text_model.model.state_dict())
    model.lm_head.load_state_dict(text_model.lm_head.state_dict())
    model.save_pretrained(tmp_path)
    expected = model(torch.tensor([TOKENS])).logits[0].detach().numpy()
    assert np.abs(our_logits(tmp_path, TOKENS) - expected).max() < TOLERANCE
