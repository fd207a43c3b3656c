"""Tovrin and huggingface_hub each use what the other has downloaded."""

from pathlib import Path

import huggingface_hub
from hub_mock import Hub

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "tests/data/models/qwen3"
FILES = {path.name: path.read_bytes() for path in FOLDER.iterdir()}
NAME = "org/model"


def test_huggingface_hub_uses_our_downloads(tovrin, tmp_path):
    with Hub() as hub:
        hub.add(NAME, FILES)
        pull = tovrin("pull", NAME, HF_ENDPOINT=hub.url, HF_HUB_CACHE=tmp_path, HF_HUB_DISABLE_IMPLICIT_TOKEN=1)
        path = pull.stdout.strip()
        assert huggingface_hub.snapshot_download(NAME, cache_dir=tmp_path, local_files_only=True) == path
        huggingface_hub.snapshot_download(NAME, cache_dir=tmp_path, endpoint=hub.url, token=False)
        assert len(hub.ranges()) == sum(name.endswith(".safetensors") for name in FILES)
    report = huggingface_hub.scan_cache_dir(tmp_path)
    assert not report.warnings
    assert report.size_on_disk == sum(map(len, FILES.values()))


def test_we_use_huggingface_hubs_downloads(tovrin, tmp_path):
    with Hub() as hub:
        hub.add(NAME, FILES)
        huggingface_hub.snapshot_download(NAME, cache_dir=tmp_path, endpoint=hub.url, token=False)
    assert NAME in tovrin("list", HF_HUB_CACHE=tmp_path).stdout
    tovrin("inspect", NAME, HF_HUB_CACHE=tmp_path, HF_HUB_OFFLINE=1)
    tovrin("rm", NAME, HF_HUB_CACHE=tmp_path)
    assert not huggingface_hub.scan_cache_dir(tmp_path).repos


def test_a_download_from_the_real_hub(tovrin, tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    snapshot = Path(tovrin("pull", name, HF_HUB_CACHE=tmp_path).stdout.strip())
    for file in ("config.json", "tokenizer.json", "model.safetensors"):
        metadata = huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(name, file))
        assert snapshot.name == metadata.commit_hash
        assert (snapshot / file).resolve().name == metadata.etag
        assert (snapshot / file).stat().st_size == metadata.size
