"""The package comes from PYTHONPATH=build/python, or from an installed wheel."""

import json
import shutil
from pathlib import Path

import pytest
import tovrin

MODELS = Path(__file__).resolve().parents[1] / "data/models"


@pytest.fixture(scope="session")
def models():
    return MODELS


@pytest.fixture(scope="module")
def model():
    with tovrin.Model(MODELS / "qwen3", device="cpu", threads=1, replies=2) as opened:
        yield opened


@pytest.fixture(scope="session")
def endless(tmp_path_factory):
    """A model whose context takes hours to fill."""
    folder = shutil.copytree(MODELS / "qwen3", tmp_path_factory.mktemp("endless") / "模型 é")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 1 << 18}))
    return folder
