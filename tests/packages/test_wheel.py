import os
import subprocess
import sys

import pytest
from unpacked import ROOT, SMOLLM2

EXAMPLE = f"""
import tovrin

model = tovrin.Model("{SMOLLM2}")
for piece in model.stream("What is the capital of France?", temperature=0, max_tokens=64):
    print(piece, end="")
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a program of a new environment that has the wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    env = os.environ | {"PATH": f"{folder}/bin:/usr/bin:/bin", "TOVRIN": f"{folder}/bin/tovrin", "PYTHONPATH": ""}

    def run(*command):
        result = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    run("pip", "install", *(ROOT / "dist").glob("tovrin-*.whl"), f"pytest=={pytest.__version__}")
    return run


def test_the_module_and_the_command_run_a_real_model(run):
    said = run("python", "-c", EXAMPLE)
    assert "Paris" in said
    assert said + "\n" == run(
        "tovrin", "run", SMOLLM2, "-p", "What is the capital of France?", "--temp", "0", "-n", "64"
    )


def test_the_tests_of_the_module(run):
    run("pytest", ROOT / "tests/python")


def test_it_is_typed(run, tmp_path):
    (tmp_path / "user.py").write_text(EXAMPLE + "model.chat('Hi', temperature='hot')\n")
    python = run("python", "-c", "import sys; print(sys.executable)").strip()
    result = subprocess.run(
        ["mypy", "--strict", "--python-executable", python, "user.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert 'Argument "temperature"' in result.stdout and "Found 1 error" in result.stdout
