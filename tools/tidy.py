"""Runs clang-tidy from the project's root, on those files that have not already passed in their present form.

A pass is an empty file, named by a hash of the source, the project's headers that it reaches, its compile command,
the settings and clang-tidy's version. Paths count relative to the root, so clones share their passes.

Most of the time goes into headers, so the files of a folder are first tried as one unit, as they are compiled.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)


def reached_files(source: Path, command: str, root: Path) -> set[Path]:
    """The source and the project's headers that it may include, whatever the preprocessor's conditions say."""
    folders = [Path(word[2:]) for word in shlex.split(command) if word.startswith("-I")]
    reached: set[Path] = set()
    pending = {source}
    while pending:
        path = pending.pop()
        reached.add(path)
        for name in INCLUDE.findall(path.read_bytes()):
            candidates = {(folder / name.decode()).resolve() for folder in (path.parent, *folders)} - reached
            pending |= {header for header in candidates if header.is_file() and header.is_relative_to(root)}
    return reached


def fingerprint(source: Path, command: str, root: Path, version: str) -> str:
    digest = hashlib.sha256((version + command.replace(str(root), "")).encode())
    settings = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(root)]
    for path in sorted(reached_files(source, command, root) | set(filter(Path.exists, settings))):
        digest.update(bytes(path.relative_to(root)) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def system_include_flags(compiler: str) -> list[str]:
    """Makes clang-tidy search where `compiler` does, except among that compiler's own intrinsics."""
    probe = [compiler, "-x", "c++", "-E", "-v", "-"]
    report = subprocess.run(probe, input="", env=os.environ | {"LC_ALL": "C"}, capture_output=True, text=True).stderr
    listing = report.partition("<...> search starts here:\n")[2].partition("End of search list")[0]
    folders = [Path(line.strip()) for line in listing.splitlines() if not line.endswith("(framework directory)")]
    own = [folder for folder in folders if (folder / "stdarg.h").exists() and not (folder / "stdio.h").exists()]
    return ["-nostdlibinc", *(f"-idirafter{folder}" for folder in folders if folder not in own)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="clang-tidy")
    parser.add_argument("--build", type=Path, required=True, help="the folder with compile_commands.json")
    parser.add_argument("--passes", type=Path, required=True, help="the folder that remembers passes")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()

    root = Path.cwd().resolve()
    database = json.loads((options.build / "compile_commands.json").read_bytes())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    version = subprocess.check_output([options.program, "--version"], text=True)
    flags = ["-Wno-unknown-warning-option", *system_include_flags(shlex.split(database[0]["command"])[0])]
    options.passes.mkdir(parents=True, exist_ok=True)

    results = []
    records: dict[Path, Path] = {}
    groups: dict[tuple[Path, str], list[Path]] = {}
    for source in map(Path.resolve, options.sources):
        if source not in commands:
            print(f"{source}: no target builds this file", flush=True)
            results.append("failed")
            continue
        records[source] = options.passes / fingerprint(source, commands[source], root, version)
        if records[source].exists():
            results.append("unchanged")
        else:
            target = re.sub(r" -c .*|(?<=\.dir)/.*", "", commands[source])
            groups.setdefault((source.parent, target), []).append(source)

    def check(sources: list[Path]) -> list[str]:
        extras = [f"--extra-arg={flag}" for flag in [*flags, *(f"-include{source}" for source in sources[1:])]]
        command = [options.program, "--quiet", "-p", options.build, *extras, sources[0]]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode == 0:
            for source in sources:
                records[source].touch()
            return ["passed"] * len(sources)
        if len(sources) > 1:
            return [verdict for source in sources for verdict in check([source])]
        print(result.stdout + result.stderr, flush=True)
        return ["failed"]

    with ThreadPoolExecutor(options.jobs) as pool:
        results += [verdict for verdicts in pool.map(check, groups.values()) for verdict in verdicts]
    print(", ".join(f"{results.count(result)} {result}" for result in ("unchanged", "passed", "failed")))
    return int("failed" in results)


if __name__ == "__main__":
    sys.exit(main())
