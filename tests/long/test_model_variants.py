"""Settings that the committed logits do not cover, tried on the same small models against transformers itself."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, Gemma3Config, Gemma3ForConditionalGeneration

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "tests/data/models"
TOKENS = (MODELS / "tokens.txt").read_text().strip()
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
}


def our_logits(folder: Path) -> np.ndarray:
    program = os.environ.get("TOVRIN", ROOT / "build/tovrin")
    subprocess.run([program, "logits", folder, "--tokens", TOKENS, "-o", folder / "out.npy"], check=True)
    return np.load(folder / "out.npy")


@pytest.mark.parametrize("variant", VARIANTS)
def test_changed_settings(tmp_path, variant):
    name, change = VARIANTS[variant]
    folder = shutil.copytree(MODELS / name, tmp_path / name)
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    if variant == "mistral":
        weights = load_file(MODELS / name / "model.safetensors")
        save_file({key: value for key, value in weights.items() if "bias" not in key}, folder / "model.safetensors")

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    expected = model(torch.tensor([json.loads(f"[{TOKENS}]")])).logits[0].detach().numpy()
    assert np.abs(expected - np.load(MODELS / f"{name}.npy")).max() > 10 * TOLERANCE, "the change should matter"
    assert np.abs(our_logits(folder) - expected).max() < TOLERANCE


def test_multimodal_gemma_as_transformers_saves_it(tmp_path):
    folder = shutil.copytree(MODELS / "gemma3", tmp_path / "gemma3")
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = Gemma3Config(text_config=AutoConfig.from_pretrained(folder), vision_config=vision)
    model = Gemma3ForConditionalGeneration(config)
    text_model = AutoModelForCausalLM.from_pretrained(MODELS / "gemma3", dtype=torch.float32).model
    model.model.language_model.load_state_dict(text_model.state_dict())
    model.save_pretrained(folder)
    assert np.abs(our_logits(folder) - np.load(MODELS / "gemma3.npy")).max() < TOLERANCE
