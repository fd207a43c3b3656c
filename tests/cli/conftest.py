"""Runs the built program, $TOVRIN, apart from the user's home, cache and network settings.

$TOVRIN_EMULATOR is a command to run it with, if it is for another processor.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hub_mock import NAME, WEIGHTS, Hub

ROOT = Path(__file__).resolve().parents[2]
STATUSES = (0, 1, 2, 130)
CRASH_REPORT = re.compile(r"Sanitizer|runtime error:|internal error")
INHERITED = re.compile(
    r"PATH|TMPDIR|TERMINFO.*|(DY)?LD_LIBRARY_PATH|[A-Z]+SAN_.*|(VK|TOVRIN_(VULKAN|OPENCL)|LP|GALLIVM|MESA|OCL|POCL)_.*"
)


class Tovrin:
    """`tovrin("run", model, "-p", "Hi")` runs the program, checks its exit status and returns the finished process."""

    def __init__(self, home: Path):
        self.program = Path(os.environ.get("TOVRIN", ROOT / "build" / "tovrin")).resolve()
        self.emulator = os.environ.get("TOVRIN_EMULATOR", "").split()
        self.home = home
        self.env = {name: value for name, value in os.environ.items() if INHERITED.fullmatch(name)}
        # Tests of downloads point HF_ENDPOINT at their own server. No other test can reach the real hub.
        self.env |= {"HOME": str(home), "HF_HOME": str(home / "huggingface"), "HF_ENDPOINT": "file:///no-hub"}

    def start(self, *args, env=None, **options) -> subprocess.Popen:
        """Starts the program. `env` adds variables, and a value of None removes one."""
        variables = {name: str(value) for name, value in (self.env | (env or {})).items() if value is not None}
        defaults = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*self.emulator, self.program, *map(argument, args)]
        return subprocess.Popen(command, env=variables, **defaults | options)

    def install(self) -> Path:
        """From now on runs a copy of the program, in a folder of its own. Returns that."""
        folder = self.home.with_name("installed")
        folder.mkdir()
        self.program = Path(shutil.copy(self.program, folder))
        return folder

    def finish(self, process, *, status=0, input=b"", timeout=120) -> subprocess.CompletedProcess:
        """Waits for a started program, and fails on a signal, a sanitizer's report or any status but `status`."""
        with process:
            try:
                output = process.communicate(input.encode() if isinstance(input, str) else input, timeout)
            finally:
                process.kill()
        stdout, stderr = ((stream or b"").decode() for stream in output)
        assert process.returncode in STATUSES, stderr
        assert not CRASH_REPORT.search(stderr), stderr
        assert status is None or process.returncode == status, stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def __call__(self, *args, status=0, input=b"", timeout=120, **options) -> subprocess.CompletedProcess:
        return self.finish(self.start(*args, **options), status=status, input=input, timeout=timeout)

    def error(self, *args, status=1, **options) -> str:
        """Expects a failure with exactly one error message, and returns it."""
        stderr = self(*args, status=status, **options).stderr
        _, *messages = re.split(r"^error: ", stderr, flags=re.MULTILINE)
        assert len(messages) == 1, stderr
        return messages[0].strip()


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=6, help="replies for each schema")


def argument(value) -> str | bytes:
    return value if isinstance(value, bytes) else str(value)


@pytest.fixture
def tovrin(tmp_path) -> Tovrin:
    home = tmp_path / "home"
    home.mkdir()
    return Tovrin(home)


@pytest.fixture(scope="session")
def models() -> Path:
    """The folder of small random models."""
    return ROOT / "tests" / "data" / "models"


@pytest.fixture
def twin(tmp_path):
    """`twin("gemma-3-4b", layers=2)` writes a model with random weights, and returns its path."""

    def write(name, *switches, **shape) -> Path:
        flags = [*switches, *(f"--{key}={value}" for key, value in shape.items())]
        subprocess.run([sys.executable, ROOT / "tools/twin.py", name, tmp_path / "twin.gguf", *flags], check=True)
        return tmp_path / "twin.gguf"

    return write


@pytest.fixture
def hub(tovrin):
    with Hub() as hub:
        tovrin.env["HF_ENDPOINT"] = hub.url + "/"
        yield hub


@pytest.fixture
def hub_cache(tovrin):
    return Path(tovrin.env["HF_HOME"]) / "hub"


@pytest.fixture
def repo_folder(hub_cache):
    return hub_cache / "models--org--model"


@pytest.fixture
def repository(hub):
    return hub.add(NAME, {"m-Q4_0.gguf": WEIGHTS})


@pytest.fixture(scope="session")
def hybrid(tmp_path_factory) -> Path:
    """A small twin with three delta nets and one attention layer, where a token uses 2 of 8 experts."""
    path = tmp_path_factory.mktemp("hybrid") / "hybrid.gguf"
    shape = "--layers 4 --vocab 301 --width 256 --ffn 256 --heads 2 --kv-heads 1 --experts 8 --experts-used 2"
    command = [sys.executable, ROOT / "tools/twin.py", "qwen3.6-35b-a3b", path, "--format", "Q4_0", *shape.split()]
    subprocess.run(command, check=True)
    return path
