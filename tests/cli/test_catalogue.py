"""Short names, against a hub on loopback, and `list --available`."""

import json
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT
from hub_mock import ggufs, pull

GEMMA = "ggml-org/gemma-3-4b-it-GGUF"
MIXTURE = "qwen3.6-35b-a3b"
# A twin at full size, with a hole in place of its weights.
WRITE_HOLLOW_TWIN = """
import random_gguf, struct, sys, twin
name, path = sys.argv[1:]
tensors = twin.model_tensors(twin.MODELS[name], 1)
with open(path, "wb") as out:
    out.write(random_gguf.header(twin.metadata(name, twin.MODELS[name]), tensors))
    for tensor in tensors:
        out.seek(-out.tell() % random_gguf.ALIGNMENT, 1)
        if tensor.name == "rope_freqs.weight":  # which may not be zero
            out.write(struct.pack("<f", 1) * tensor.dims[0])
        else:
            out.seek(tensor.size, 1)
    out.truncate()
"""


def available(tovrin, *flags):
    report = json.loads(tovrin("list", "--available", "--json", *flags).stdout)
    return {model["name"]: model for model in report["models"]}


@pytest.fixture
def gemma(hub, models):
    return hub.add(GEMMA, {"m-Q4_K_M.gguf": (models / "llama.gguf").read_bytes()} | ggufs("m-Q8_0"))


def test_a_short_name_works_in_every_command(tovrin, hub, gemma, models):
    flags = ["--raw", "-p", "Hi", "-n", 4, "--temp", 0]
    assert tovrin("run", "Gemma-3-4B", *flags).stdout == tovrin("run", models / "llama.gguf", *flags).stdout
    assert hub.downloads() == ["m-Q4_K_M.gguf"]
    hub.requests.clear()
    tovrin("inspect", "GEMMA-3-4B")
    tovrin("tokenize", "gemma-3-4b", "-p", "Hi")
    tovrin("bench", "-m", "gemma-3-4b", "-p", 2, "-n", 0, "-r", 1)
    assert not hub.requests


def test_pull_list_and_rm(tovrin, gemma):
    assert pull(tovrin, "gemma-3-4b").name == "m-Q4_K_M.gguf"
    other = pull(tovrin, "gemma-3-4b:q8_0")
    first, second = (line.split() for line in tovrin("list").stdout.splitlines())
    assert (first[0], first[3:], second[0], second[3:]) == (GEMMA + ":Q4_K_M", ["gemma-3-4b"], GEMMA + ":Q8_0", [])
    assert [name for name, model in available(tovrin).items() if model["downloaded"]] == ["gemma-3-4b"]

    tovrin("rm", "gemma-3-4B")
    assert other.exists()
    assert not available(tovrin)["gemma-3-4b"]["downloaded"]
    assert f"gemma-3-4b ({GEMMA}:Q4_K_M): it is not in the cache" in tovrin.error("rm", "gemma-3-4b")


def test_an_unfinished_download_is_removed_by_its_short_name(tovrin, gemma):
    partial = pull(tovrin, "gemma-3-4b:Q8_0").resolve().with_name("ab" * 32 + ".incomplete")
    partial.write_bytes(b"half")
    assert "end the name in :partial" in tovrin.error("rm", "gemma-3-4b")
    tovrin("rm", "gemma-3-4b:partial")
    assert not partial.exists()


def test_an_existing_path_wins(tovrin, hub, gemma, models, tmp_path):
    shutil.copytree(models / "qwen3", tmp_path / "gemma-3-4b")
    assert "qwen3" in tovrin("inspect", "gemma-3-4b", cwd=tmp_path).stdout
    assert not hub.requests


@pytest.mark.parametrize("command", ["inspect", "pull", "rm"])
def test_a_near_miss_is_named_but_not_fetched(tovrin, hub, command):
    assert "Did you mean gemma-3-4b?" in tovrin.error(command, "gemma3:4b")
    assert "Did you mean qwen3.5-4b or qwen3.5-9b?" in tovrin.error(command, "Qwen3.5")
    for name in ("whisper", "gemma-3-4b.gguf", "./gemma-3-4b"):
        message = tovrin.error(command, name)
        assert "Did you mean" not in message
        assert "tovrin list --available" in message
    assert not hub.requests


def test_the_table_needs_no_network_and_no_file_beside_the_program(tovrin, hub):
    tovrin.install()
    result = tovrin("list", "--available", "--memory", 2048, cwd=tovrin.home)
    rows = {line.split()[0]: line for line in result.stdout.splitlines()[1:]}
    catalogue = json.loads((ROOT / "src/hub/catalogue.json").read_text())
    assert list(rows) == [model["name"] for model in catalogue["models"]]
    for model in catalogue["models"]:
        assert model["licence"] in rows[model["name"]]
        assert model["evidence"] in catalogue["evidence"]
    assert " CPU " in rows["qwen2.5-1.5b"]
    assert " no " in rows["gemma-3-4b"]
    assert "context of 4096 and the 2.0 GiB available" in result.stderr
    assert not hub.requests


def test_the_verdict_turns_at_the_memory_that_is_shown(tovrin):
    model = available(tovrin, "--memory", 8192)[MIXTURE]
    whole, least = model["memory_bytes"] >> 20, model["least_memory_bytes"] >> 20
    for mib, place in [
        (whole + 1, "cpu"),
        (whole - 1, "cpu_and_disk"),
        (least + 1, "cpu_and_disk"),
        (least - 1, "nowhere"),
    ]:
        model = available(tovrin, "--memory", mib)[MIXTURE]
        assert (model["place"], model["fits"]) == (place, place != "nowhere")


@pytest.mark.parametrize("context", [4096, 32768])
@pytest.mark.parametrize("name", ["qwen3-0.6b", "qwen2.5-1.5b", "gemma-3-4b", "gemma-4-e2b", "qwen3.5-4b", MIXTURE])
def test_the_estimate_is_the_plan_for_a_file_of_that_shape(tovrin, tmp_path, name, context):
    path = tmp_path / "hollow.gguf"
    subprocess.run([sys.executable, "-c", WRITE_HOLLOW_TWIN, name, path], cwd=ROOT / "tools", check=True)
    flags = ["-c", context, "--memory", 1 << 16]
    plan = json.loads(tovrin("inspect", path, "--json", "--snapshots", 3, *flags).stdout)["plan"]
    model = available(tovrin, *flags)[name]
    # A twin's mix of formats is not quite the published one, so compare what comes on top of the file.
    expected = plan["total_bytes"] - path.stat().st_size + model["size_bytes"]
    assert model["memory_bytes"] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("flags", [["--json"], ["--memory", 100], ["-c", 100]])
def test_the_catalogues_flags_need_it(tovrin, flags):
    assert "needs --available" in tovrin.error("list", *flags, status=2)
