"""For tests that compare devices on a twin, or on a small mllm model."""

import shutil
from pathlib import Path

import numpy as np

MLLM = Path(__file__).parents[1] / "data" / "mllm"
MLLM_PROMPT = ",".join((MLLM.with_name("models") / "tokens.txt").read_text().split(",")[:30])
SMALL = {"vocab": 301, "width": 256, "ffn": 256, "heads": 2, "kv-heads": 1}


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def reported_mllm_folder(parent: Path, corrupt: bool) -> Path:
    """The three files that mllm's OpenCL example opens. Returns the model's."""
    model = shutil.copytree(MLLM / "tinyllama", parent / "example") / "tinyllama-1.1b-chat-q40.mllm"
    if corrupt:
        shutil.copy(MLLM / "tinyllama-corrupt.mllm", model)
    return model
