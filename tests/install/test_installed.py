"""The examples, built against a copy of build/ that was installed and then moved."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MODEL = ROOT / "tests/data/models/qwen3"
STRICT = "-Wall -Wextra -Wpedantic -Werror"


def run(*command, **variables):
    result = subprocess.run([*map(str, command)], env=os.environ | variables, capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.decode()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def reply_of_run(prefix):
    return run(prefix / "bin/tovrin", "run", MODEL, "-p", "Hi é", "--temp", 0, "-n", 100)


def test_the_library_exports_the_header_and_nothing_else(prefix):
    [library] = prefix.glob("lib*/libtovrin.so")
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    declared = re.findall(r"^TOVRIN_API [^(]*?(\w+)\(", (prefix / "include/tovrin/tovrin.h").read_text(), re.MULTILINE)
    assert sorted(exported) == sorted(declared)


def test_with_cmake(prefix, tmp_path):
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={STRICT}", f"-DCMAKE_CXX_FLAGS={STRICT}"]
    run("cmake", "-S", ROOT / "examples", "-B", tmp_path, "-G", "Ninja", *flags)
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "chat", MODEL, "Hi é") == reply_of_run(prefix)

    model = shutil.copytree(MODEL, tmp_path / "model")
    (model / "chat_template.jinja").write_text("{{ messages[0].content }} <tool_call>")
    answer, call = run(tmp_path / "tools", model).split("\nweather ")
    assert {json.loads(text)["city"] for text in (answer, call)} <= {"Oslo", "Rome"}


def test_with_pkg_config(prefix, tmp_path):
    [folder] = prefix.glob("lib*/pkgconfig")
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "tovrin", PKG_CONFIG_PATH=str(folder)))
    run("cc", "-std=c99", *STRICT.split(), ROOT / "examples/chat.c", "-o", tmp_path / "chat", *flags)
    assert run(tmp_path / "chat", MODEL, "Hi é", LD_LIBRARY_PATH=str(folder.parent)) == reply_of_run(prefix)
