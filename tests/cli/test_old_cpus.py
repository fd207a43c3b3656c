"""One program runs with or without AVX2. QEMU raises SIGILL for any instruction that its model of a CPU lacks."""

import json
import subprocess

import numpy as np
import pytest

CPUS = {
    "Nehalem": "portable",
    "IvyBridge": "portable",  # AVX and F16C, but no AVX2 or FMA
    "Haswell,-xsave": "portable",  # as if the system did not save the registers
    "Haswell,-f16c": "portable",
    "Haswell": "avx2",
}


@pytest.mark.parametrize("cpu", CPUS)
def test_kernels_follow_the_cpu(tovrin, twin, tmp_path, cpu):
    def emulated(*args):
        return subprocess.run(
            ["qemu-x86_64", "-cpu", cpu, tovrin.program, *args], capture_output=True, check=True
        ).stdout

    model = twin("qwen2.5-1.5b", layers=2, width=256, ffn=256, heads=2, vocab=300)
    assert {name.split()[0] for name in json.loads(emulated("inspect", model, "--json"))["plan"]["kernels"]} == {
        CPUS[cpu]
    }

    flags = ["logits", model, "--tokens", "1,2,3,4,5,6,7", "-b", "6", "-o"]
    emulated(*flags, tmp_path / "emulated.npy")
    tovrin(*flags, tmp_path / "reference.npy", "--device", "reference")
    logits, expected = np.load(tmp_path / "emulated.npy"), np.load(tmp_path / "reference.npy")
    assert np.linalg.norm(logits - expected) < 0.04 * np.linalg.norm(expected)  # 8-bit activations
    emulated("run", model, "-p", "Hello", "-n", "4")
