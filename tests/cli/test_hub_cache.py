"""Finding, repairing, listing and removing cached models, against a hub on loopback."""

import fcntl
import os
import subprocess

import pytest
from hub_mock import HASH, NAME, WEIGHTS, ggufs, pull, read_files


@pytest.mark.parametrize("name", [NAME, "ORG/Model", NAME + ":f32"])
def test_a_cached_model_needs_no_network_even_after_main_has_moved(tovrin, hub, models, name):
    repository = hub.add(NAME, {"m-F32.gguf": (models / "llama.gguf").read_bytes()})
    pull(tovrin)
    repository.files |= ggufs("m-Q2_K")
    pull(tovrin, NAME + ":Q2_K")
    hub.requests.clear()
    tovrin("inspect", name)
    assert not hub.requests


def test_another_branch_is_not_taken_for_main(tovrin, hub, repo_folder, models):
    hub.add(NAME, read_files(models / "llama"))
    pull(tovrin)
    (repo_folder / "refs/main").rename(repo_folder / "refs/step-1000")
    assert "HF_HUB_OFFLINE" in tovrin.error("inspect", NAME, env={"HF_HUB_OFFLINE": "1"})


def test_offline_mode_makes_no_request(tovrin, hub, repository):
    assert "HF_HUB_OFFLINE" in tovrin.error("pull", NAME, env={"HF_HUB_OFFLINE": "True"})
    assert not hub.requests
    pull(tovrin, env={"HF_HUB_OFFLINE": "0"})


def test_pull_fetches_only_what_changed_or_is_damaged(tovrin, hub, repo_folder, models):
    repository = hub.add(NAME, read_files(models / "llama"))
    weights = pull(tovrin) / "model.safetensors"
    weights.write_bytes(bytes(weights.stat().st_size))
    repository.files["config.json"] += b"\n"
    hub.requests.clear()
    assert read_files(pull(tovrin)) == repository.files
    assert hub.downloads() == ["config.json", "model.safetensors"]
    assert (repo_folder / "refs/main").read_text() == repository.commit


def test_files_that_were_cached_without_links_are_not_fetched_again(tovrin, hub, models):
    repository = hub.add(NAME, read_files(models / "llama"))
    snapshot = pull(tovrin)
    for link in snapshot.iterdir():
        link.resolve().replace(link)
    (snapshot / "config.json").write_bytes(bytes(len(repository.files["config.json"])))
    hub.requests.clear()
    assert read_files(pull(tovrin)) == repository.files
    assert hub.downloads() == ["config.json"]


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
def test_a_damaged_copy_points_to_pull_which_says_what_it_did(tovrin, hub, models, file):
    hub.add(NAME, read_files(models / "llama"))
    snapshot = pull(tovrin)
    assert "already up to date" in tovrin("pull", NAME).stderr
    (snapshot / file).write_bytes(b"")
    assert f"run `tovrin pull {NAME}`" in tovrin.error("run", NAME, "-p", "Hi")
    assert "tovrin pull" not in tovrin.error("run", snapshot, "-p", "Hi")
    assert "is downloaded" in tovrin("pull", NAME).stderr


def test_a_partial_download_beside_a_model_is_listed_and_removed(tovrin, repository, repo_folder):
    model = pull(tovrin)
    (repo_folder / "blobs" / f"{'ab' * 32}.incomplete").write_bytes(b"half")
    assert NAME + ":partial" in tovrin("list").stdout
    tovrin("rm", NAME + ":partial")
    assert "partial" not in tovrin("list").stdout
    assert model.read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, ".cache/huggingface/hub"),
        ({"HF_HOME": ""}, ".cache/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/x"}, "x/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/x", "HF_HOME": "~/y"}, "y/hub"),
        ({"HF_HOME": "~/y", "HF_HUB_CACHE": "~/z/"}, "z"),
    ],
)
def test_where_the_cache_is(tovrin, repository, variables, expected):
    assert pull(tovrin, env={"HF_HOME": None} | variables).parents[3] == tovrin.home / expected


def test_a_cache_that_cannot_be_made(tovrin, repository):
    (tovrin.home / "file").touch()
    assert "HF_HUB_CACHE" in tovrin.error("pull", NAME, env={"HF_HOME": tovrin.home / "file"})
    (tovrin.install() / "tovrin-cache").touch()
    assert "HF_HOME" in tovrin.error("pull", NAME, env={"HF_HOME": None, "HOME": None})


@pytest.mark.parametrize("home", [None, "/no/such/folder"])
def test_without_a_home_the_cache_is_beside_the_program(tovrin, repository, home):
    folder = tovrin.install()
    assert pull(tovrin, env={"HF_HOME": None, "HOME": home}).parents[3] == folder / "tovrin-cache/huggingface/hub"


def test_a_locked_blob_is_left_to_its_downloader(tovrin, hub, repository, hub_cache, repo_folder):
    lock_path = hub_cache / ".locks" / repo_folder.name / f"{HASH}.lock"
    lock_path.parent.mkdir(parents=True)
    with lock_path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = tovrin.start("pull", NAME)
        while not (repo_folder / "refs").exists() and process.poll() is None:
            hub.closing.wait(0.01)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        (repo_folder / "blobs" / HASH).write_bytes(WEIGHTS)
    tovrin.finish(process)
    assert not hub.downloads()


def test_rm_of_a_quant_keeps_the_others_and_the_blobs_that_they_share(tovrin, hub, repo_folder):
    shared = {"m-Q8_0-00001-of-00002.gguf": b"same", "m-Q4_0.gguf": b"same"}
    repository = hub.add(NAME, shared | ggufs("m-Q8_0-00002-of-00002"))
    pull(tovrin, NAME + ":Q8_0")
    repository.files["README.md"] = b"A new commit"
    pull(tovrin, NAME + ":Q8_0")
    kept = pull(tovrin, NAME + ":Q4_0")
    assert tovrin("list").stdout.count(NAME + ":Q8_0") == 1
    assert "Q4_0, Q8_0" in tovrin.error("rm", NAME + ":Q8")

    tovrin("rm", NAME + ":q8_0")
    assert list(read_files(repo_folder / "blobs").values()) == [kept.read_bytes()]
    listing = tovrin("list").stdout
    assert NAME + ":Q4_0" in listing
    assert "Q8_0" not in listing

    tovrin("rm", NAME + ":Q4_0")
    assert not repo_folder.exists()
    assert "not in the cache" in tovrin.error("rm", NAME)


@pytest.mark.parametrize("suffix", ["", ":Q4_0"])
def test_rm_frees_the_shared_store_only_with_its_last_user(tovrin, hub, hub_cache, suffix):
    stored = hub_cache / "blobs/ab" / ("ab" * 32)
    stored.parent.mkdir(parents=True)
    for name in ("org/one", "org/two"):
        hub.add(name, {"m-Q4_0.gguf": WEIGHTS})
        blob = pull(tovrin, name).resolve()
        blob.rename(stored)
        blob.symlink_to(os.path.relpath(stored, blob.parent))
    tovrin("rm", "org/one" + suffix)
    assert stored.exists()
    tovrin("rm", "org/two" + suffix)
    assert not stored.exists()


@pytest.mark.parametrize("suffix", ["", ":Q4_0"])
def test_rm_follows_no_link_out_of_the_cache(tovrin, repository, suffix):
    outside = tovrin.home / "mine.gguf"
    outside.write_bytes(b"mine")
    link = pull(tovrin)
    link.unlink()
    link.symlink_to(outside)
    tovrin("rm", NAME + suffix)
    assert not link.is_symlink()
    assert outside.exists()


@pytest.mark.parametrize("name", ["..", "../..", "org/..", "org", "org/model:", "org/model:../x"])
def test_rm_takes_only_names_of_models(tovrin, repository, name):
    path = pull(tovrin)
    assert "org/repo" in tovrin.error("rm", name)
    assert path.exists()
