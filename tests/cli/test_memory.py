"""The plan says what a run takes, and a system that refuses memory gives a message."""

import json
import resource
import subprocess
import sys

import pytest

MIB = 1 << 20

# A child's peak starts from its parent's size, so a small process starts it.
PEAK = "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"


@pytest.fixture
def model(tovrin, twin):
    if b"__asan_init" in tovrin.program.read_bytes():
        pytest.skip("AddressSanitizer has its own memory")
    return twin("tinyllama-1.1b", layers=4)


def peak_bytes(tovrin, *args) -> int:
    output = subprocess.check_output([sys.executable, "-S", "-c", PEAK, tovrin.program, *args], env=tovrin.env)
    return int(output.split()[-1]) * (1 if sys.platform == "darwin" else 1024)


def test_the_peak_is_what_the_plan_says(tovrin, model, models):
    flags = ["-c", "256", "-b", "128", "-t", "2"]
    planned = json.loads(tovrin("inspect", model, *flags, "--json").stdout)["plan"]["total_bytes"]
    program = peak_bytes(tovrin, "run", models / "llama.gguf", "-p", "Hi", "-n", "1", *flags)
    peak = peak_bytes(tovrin, "run", model, "--raw", "-p", "a" * 250, "-n", "4", *flags)
    assert peak - program == pytest.approx(planned, rel=0.05)


@pytest.mark.parametrize("limit_mib", [100, 150, 200])
def test_an_address_space_limit_gives_a_message(tovrin, model, limit_mib):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (limit_mib * MIB, limit_mib * MIB))

    assert "memory" in tovrin.error("run", model, "-p", "Hi", "-t", "2", preexec_fn=limit)
