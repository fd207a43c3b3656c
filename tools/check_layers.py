"""Checks that each folder of src includes only from itself and from the folders above it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    "base",
    "quant",
    "text",
    "sampling",
    "grammar",
    "image",
    "formats",
    "hub",
    "graph",
    "models",
    "state",
    "backends",
    "plan",
    "engine",
    "serving",
    "api",
]
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def violations(source_root: Path) -> Iterator[str]:
    for path in sorted(path for path in source_root.rglob("*") if path.suffix in (".cpp", ".h")):
        layer = path.relative_to(source_root).parts[0]
        if layer not in LAYERS:
            yield f"{path}: {layer} is not among the layers in {Path(__file__).name}"
            continue
        allowed = LAYERS[: LAYERS.index(layer) + 1]
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if not (match := INCLUDE.match(line)):
                continue
            parts = match[2].split("/")
            is_ours = match[1] == '"' or parts[0] in LAYERS
            if is_ours and (parts[0] not in allowed or ".." in parts):
                yield f"{path}:{number}: includes {match[2]}, but may include only from {', '.join(allowed)}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)
