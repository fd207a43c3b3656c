"""The program on any Vulkan device. ./dev leaves it only lavapipe."""

import json
import signal

import numpy as np
import pytest
from twins import SMALL

NO_OPENCL = {"TOVRIN_OPENCL_LIBRARY": "/dev/null"}


@pytest.fixture
def is_software(tovrin, hybrid):
    return "llvmpipe" in tovrin("inspect", hybrid, "--device", "vulkan").stdout


def test_the_benchmark_that_crashed_on_an_rx_6800_xt(tovrin, twin):
    model = twin("qwen3.6-35b-a3b", layers=4, format="IQ3_XXS", experts=8, **SMALL, **{"experts-used": 2})
    flags = "-p 512,1024 -n 128 -r 1 --no-warmup --device vulkan --device-profile rx6800xt --profile -o json"
    result = tovrin("bench", "-m", model, *flags.split(), timeout=900)
    [line] = [line for line in result.stderr.splitlines() if not line.endswith("%")]
    assert "as rx6800xt" in line
    assert "integer dot, no matrices" in line
    rows = json.loads(result.stdout)
    assert [(row["backends"], row["n_prompt"], row["n_gen"]) for row in rows] == [
        ("Vulkan", 512, 0),
        ("Vulkan", 1024, 0),
        ("Vulkan", 0, 128),
    ]
    quantised = [name for name in rows[-1]["profile"]["kernels"] if "IQ3_XXS" in name and "embed" not in name]
    assert {"int-dot experts IQ3_XXS few", "int-dot experts IQ3_XXS many"} <= set(quantised)
    assert all(name.startswith("int-dot") for name in quantised)


def test_a_residual_stream_beyond_fp16(tovrin, twin, tmp_path):
    model = twin("gemma-3-4b", "--hot", layers=2, **SMALL)

    def logits(device):
        flags = ["--device", device, "--device-profile", "rx6800xt"]
        result = tovrin("logits", model, "--tokens", "1,2,3,4,5,6,7,8,9,10", "-o", tmp_path / "out", *flags)
        assert "Carrying on" not in result.stderr
        return np.load(tmp_path / "out")

    expected = logits("reference")
    assert np.linalg.norm(logits("vulkan") - expected) < 0.04 * np.linalg.norm(expected)


def test_inspect_shows_what_is_left_to_the_cpu(tovrin, hybrid):
    def plan(*flags):
        return json.loads(tovrin("inspect", hybrid, "--json", "--device", "vulkan:0", "-c", 64, *flags).stdout)["plan"]

    assert "host" not in plan()
    assert plan("-ngl", 3)["host"]["ops"]["delta_net"] == 1
    assert plan("-ngl", 0)["device"] == "cpu"
    assert "Left to the CPU" in tovrin("inspect", hybrid, "--device", "vulkan", "-ngl", 3).stdout


def test_the_catalogue_says_what_the_gpu_holds(tovrin, is_software):
    report = json.loads(tovrin("list", "--available", "--json", "--device", "vulkan", "--memory", 2000).stdout)
    places = {model["name"]: model["place"] for model in report["models"]}
    assert (report["device"], places["llama-3.2-1b"]) == ("vulkan", "gpu")
    assert places["gemma-3-12b"] != "gpu"
    assert places["gemma-3-12b"] == "nowhere" or not is_software  # whose memory is the CPU's


def test_auto_takes_any_gpu_but_a_software_one(tovrin, hybrid, is_software):
    result = tovrin("inspect", hybrid, "--json", "--device-profile", "minimal")
    assert json.loads(result.stdout)["plan"]["device"] == ("cpu" if is_software else "vulkan")
    assert ("--device-profile has no effect" in result.stderr) == is_software


@pytest.mark.parametrize(
    ("device", "env", "cause"),
    [
        ("vulkan:7", {}, "vulkan has 1"),
        ("vulkan", {"TOVRIN_VULKAN_LIBRARY": "no-such-library"}, "no Vulkan loader"),
        ("vulkan", {"VK_DRIVER_FILES": "/dev/null"}, "found no driver"),
    ],
)
def test_a_missing_device_is_an_error_only_if_it_was_named(tovrin, hybrid, device, env, cause):
    assert cause in tovrin.error("inspect", hybrid, "--device", device, env=env)
    assert not tovrin("inspect", hybrid, env=env).stderr


def test_a_driver_that_crashes_is_left_alone_until_doctor_clears_it(tovrin, hybrid):
    env = {"TOVRIN_VULKAN_LIBRARY": tovrin.program.parent / "tests" / "libcrashing_loader.so"}
    assert not tovrin("inspect", hybrid, "--device", "cpu", env=env).stderr
    with tovrin.start("inspect", hybrid, env=env) as process:
        assert process.wait() == -signal.SIGKILL
    assert "died in loading the driver" in tovrin("inspect", hybrid, env=env).stderr
    tovrin("doctor", hybrid, "-ngl", 0)
    assert not tovrin("inspect", hybrid).stderr


def test_doctor_checks_the_kernels(tovrin, is_software):
    flags = ["--json", "--device-profile", "minimal"]
    report = json.loads(tovrin("doctor", *flags, env=NO_OPENCL, timeout=600).stdout)
    gpu = report["gpus"]["vulkan:0"]
    assert (gpu["kind"] == "software", gpu["faults"], gpu["kernels_passed"]) == (is_software, {}, 24)


def test_doctor_says_why_there_is_no_gpu(tovrin):
    text = tovrin("doctor", env={"TOVRIN_VULKAN_LIBRARY": "no-such-library", **NO_OPENCL}).stdout
    assert "gpus: none" in text
    assert "no-such-library" in text


def test_shapes_are_timed_once_and_the_winners_are_right(tovrin, twin, tmp_path):
    model = twin("tinyllama-1.1b", layers=1, format="Q4_0", **SMALL)
    env = {"TOVRIN_GPU_TRIALS": 3, "TOVRIN_GPU_CACHE": tmp_path / "gpu"}

    def logits(device):
        tovrin("logits", model, "--tokens", "1,2,3", "-b", 1, "-o", tmp_path / "out", "--device", device, env=env)
        return np.load(tmp_path / "out")

    def timings():
        [records] = (tmp_path / "gpu").glob("vulkan-*.json")
        return json.loads(records.read_text())["timings"]

    expected = logits("reference")
    assert np.linalg.norm(logits("vulkan") - expected) < 0.04 * np.linalg.norm(expected)
    first = timings()
    assert first
    assert all(len(shapes) == 3 and min(shapes.values()) > 0 for shapes in first.values())
    logits("vulkan")
    assert timings() == first
    assert "must be a count" in tovrin.error("bench", "-m", model, "--device", "vulkan", env={"TOVRIN_GPU_TRIALS": "x"})
