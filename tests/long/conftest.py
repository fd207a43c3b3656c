"""Runs the built program, $TOVRIN, with the user's own cache and network settings."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def tovrin():
    """`tovrin("list", HF_HUB_CACHE=folder)` returns the finished process. Keywords in capitals are variables."""
    program = os.environ.get("TOVRIN", ROOT / "build/tovrin")

    def run(*args, input="", check=True, timeout=None, **variables) -> subprocess.CompletedProcess:
        env = os.environ | {name: str(value) for name, value in variables.items()}
        command = [*os.environ.get("TOVRIN_EMULATOR", "").split(), program, *map(str, args)]
        process = subprocess.run(command, input=input.encode(), capture_output=True, env=env, timeout=timeout)
        process.stdout, process.stderr = process.stdout.decode(), process.stderr.decode()
        assert process.returncode == 0 or not check, process.stderr
        return process

    return run


@pytest.fixture
def our_logits(tovrin, tmp_path):
    def run(model, tokens, *flags) -> np.ndarray:
        tovrin("logits", model, "--tokens", ",".join(map(str, tokens)), "-o", tmp_path / "logits.npy", *flags)
        return np.load(tmp_path / "logits.npy")

    return run
