"""The program on any OpenCL device. ./dev leaves it only PoCL."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from twins import MLLM, MLLM_PROMPT, SMALL, reported_mllm_folder, rms

TOKENS = ",".join(map(str, range(1, 14)))  # in steps of 12 and 1


@pytest.fixture
def tinyllama(twin):
    return twin("tinyllama-1.1b", layers=2, format="Q4_0", **SMALL)


@pytest.fixture
def logits(tovrin, tmp_path):
    def run(model, device, *flags, **options):
        flags = ["--tokens", TOKENS, "-b", 12, "-o", tmp_path / "out", "--device", device, *flags]
        result = tovrin("logits", model, *flags, timeout=900, **options)
        assert [line for line in result.stderr.splitlines() if not line.endswith("%")] == []
        return np.load(tmp_path / "out")

    return run


@pytest.mark.parametrize("profile", ["adreno740", "adreno840"])
def test_the_model_that_printed_unk_on_an_adreno(tovrin, tinyllama, logits, profile):
    flags = ["--device-profile", profile]
    expected = logits(tinyllama, "reference")
    assert rms(logits(tinyllama, "opencl", *flags) - expected) < 0.05 * rms(expected)
    plan = json.loads(tovrin("inspect", tinyllama, "--json", "--device", "opencl", *flags).stdout)["plan"]
    assert (plan["device"], "host" in plan) == ("opencl", False)


@pytest.mark.parametrize("corrupt", [False, True])
def test_mllms_own_files_on_an_adreno(tovrin, tmp_path, corrupt):
    model, flags = reported_mllm_folder(tmp_path, corrupt), ["--device", "opencl", "--device-profile", "adreno840"]
    result = tovrin("logits", model, "--tokens", MLLM_PROMPT, "-b", 29, "-o", tmp_path / "out", *flags, timeout=900)
    assert ["repaired" in line for line in result.stderr.splitlines() if not line.endswith("%")] == [True] * corrupt
    expected = np.load(MLLM / "tinyllama.npy")
    assert rms(np.load(tmp_path / "out")[-1] - expected) < 0.05 * rms(expected)


def test_an_mnn_config_chooses_the_device(tovrin, tmp_path):
    folder = shutil.copytree(MLLM.with_name("mnn") / "qwen3-3.6.1", tmp_path / "mnn")
    (folder / "config.json").write_text('{"backend_type": "opencl", "thread_num": 68}')
    result = tovrin("inspect", folder, "--json")
    assert (json.loads(result.stdout)["plan"]["device"], result.stderr) == ("opencl", "")


def test_a_caller_may_return_from_main_without_closing_anything(tovrin, tinyllama):
    command = [tovrin.program.parent / "tests" / "careless_caller", tinyllama, "opencl"]
    result = subprocess.run(command, env=tovrin.env, capture_output=True, text=True, timeout=900)
    assert (result.returncode, result.stdout, result.stderr) == (0, "opencl\n", "")


def test_programs_are_kept_and_a_damaged_cache_is_ignored(tinyllama, logits, tmp_path):
    def run():
        return logits(tinyllama, "opencl", "--device-profile", "adreno740", env={"TOVRIN_GPU_CACHE": tmp_path / "gpu"})

    def compiles():
        written = programs.stat().st_mtime_ns
        assert np.array_equal(run(), first)
        return programs.stat().st_mtime_ns != written

    first = run()
    [programs] = (tmp_path / "gpu").glob("opencl-*.pipelines")
    assert not compiles()

    # The new cache may be far smaller: it lacks the shapes that lost their trials on a real GPU.
    programs.write_bytes(programs.read_bytes()[: programs.stat().st_size // 2])
    assert compiles()
    assert not compiles()


@pytest.mark.parametrize(
    ("device", "env", "cause"),
    [
        ("opencl:7", {}, r"opencl has [1-7]\."),
        ("opencl", {"TOVRIN_OPENCL_LIBRARY": "no-such-library"}, "no OpenCL library"),
        ("opencl", {"TOVRIN_OPENCL_LIBRARY": "libm.so.6"}, "lacks clGetPlatformIDs"),
        ("opencl", {"OCL_ICD_VENDORS": "/dev/null", "OCL_ICD_FILENAMES": None}, "found no driver"),
    ],
)
def test_a_missing_device_is_an_error_only_if_it_was_named(tovrin, hybrid, device, env, cause):
    assert re.search(cause, tovrin.error("inspect", hybrid, "--device", device, env=env))
    assert not tovrin("inspect", hybrid, env=env).stderr


def test_doctor_checks_the_kernels_of_a_model(tovrin, tinyllama):
    report = json.loads(tovrin("doctor", tinyllama, "--json", "--device-profile", "adreno740", timeout=900).stdout)
    gpu = report["gpus"]["opencl:0"]
    assert (gpu["kind"] == "software", gpu["faults"]) == ("Portable Computing Language" in gpu["summary"], {})
    assert gpu["kernels_passed"] > 0
