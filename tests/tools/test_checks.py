"""The project's own checks must be able to fail."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).resolve().parents[2] / "tools"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def run(script, *args, cwd):
    return subprocess.run([sys.executable, TOOLS / script, *args], cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("path", "include", "status"),
    [
        ("text/jinja/a.cpp", '"base/error.h"', 0),
        ("text/jinja/a.cpp", '"text/chat/b.h"', 0),
        ("text/a.h", "<fmt/format.h>", 0),
        ("text/a.h", '"engine/model.h"', 1),
        ("text/a.h", "<engine/model.h>", 1),
        ("text/a.h", '"base/../engine/model.h"', 1),
        ("unlisted/a.h", "<vector>", 1),
    ],
)
def test_layers(tmp_path, path, include, status):
    write(tmp_path / path, f"#include {include}\n")
    result = run("check_layers.py", ".", cwd=tmp_path)
    assert result.returncode == status
    assert (path in result.stderr) == bool(status)


def test_tidy_remembers_only_passes_and_notices_changes(tmp_path):
    source = tmp_path / "a.cpp"
    write(source, '#include "outer.h"\n')
    write(tmp_path / "include/outer.h", '#include "inner.h"\n')
    write(tmp_path / "include/inner.h", "int* pointer = 0;\n")
    entry = {"directory": str(tmp_path), "file": str(source), "command": f"c++ -I{tmp_path}/include -c {source}"}
    write(tmp_path / "compile_commands.json", json.dumps([entry]))

    def tidy(check, source="a.cpp"):
        write(tmp_path / ".clang-tidy", f"Checks: '-*,{check}'\nWarningsAsErrors: '*'\nHeaderFilterRegex: '.*'\n")
        program = os.environ.get("CLANG_TIDY", "clang-tidy")
        result = run("tidy.py", "--program", program, "--build", ".", "--passes", "passes", source, cwd=tmp_path)
        assert result.returncode == ("1 failed" in result.stdout), result.stderr
        return result.stdout

    assert "1 passed" in tidy("modernize-use-override")
    assert "1 unchanged" in tidy("modernize-use-override")
    assert "1 failed" in tidy("modernize-use-nullptr")
    assert "1 failed" in tidy("modernize-use-nullptr")
    write(tmp_path / "include/inner.h", "int* pointer = nullptr;\n")
    assert "1 passed" in tidy("modernize-use-nullptr")
    write(tmp_path / "include/inner.h", "int* other = 0;\n")
    assert "1 failed" in tidy("modernize-use-nullptr")
    assert "no target builds" in tidy("modernize-use-nullptr", "stray.cpp")


def test_tidy_blames_the_right_file_of_a_folder(tmp_path):
    texts = {"a.cpp": "int a;\n", "b.cpp": "int* b = 0;\n", "c.cpp": "int c;\n"}
    for name, text in texts.items():
        write(tmp_path / name, text)
    entries = [{"directory": str(tmp_path), "file": str(tmp_path / n), "command": f"c++ -c {n}"} for n in texts]
    write(tmp_path / "compile_commands.json", json.dumps(entries))
    write(
        tmp_path / ".clang-tidy", "Checks: '-*,modernize-use-nullptr'\nWarningsAsErrors: '*'\nHeaderFilterRegex: '.*'\n"
    )
    program = os.environ.get("CLANG_TIDY", "clang-tidy")
    result = run("tidy.py", "--program", program, "--build", ".", "--passes", "passes", *texts, cwd=tmp_path)
    assert "b.cpp:1" in result.stdout and "2 passed, 1 failed" in result.stdout
