"""Fills in the expected outputs of tests/data/jinja/cases.jsonl, with Jinja2 as transformers sets it up.

Each line is [template, output], and the output is null where Jinja2 raises. To add a case, add a line [template] and
run this script.
"""

import json
from pathlib import Path
from typing import Any

from transformers.utils.chat_template_utils import _compile_jinja_template

FOLDER = Path(__file__).resolve().parents[1] / "data" / "jinja"


def render(template: str, variables: dict[str, Any]) -> str | None:
    try:
        return str(_compile_jinja_template(template).render(**variables))
    except Exception:
        return None


def main() -> None:
    variables = json.loads((FOLDER / "variables.json").read_bytes())
    path = FOLDER / "cases.jsonl"
    templates = [json.loads(line)[0] for line in path.read_bytes().splitlines()]
    lines = [json.dumps([template, render(template, variables)], ensure_ascii=False) + "\n" for template in templates]
    path.write_bytes("".join(lines).encode())


if __name__ == "__main__":
    main()
