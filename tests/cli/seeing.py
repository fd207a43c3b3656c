"""The small Gemma 3 that sees, and its chat. tests/oracles/make_vision.py makes both."""

import json
from pathlib import Path

VISION = Path(__file__).resolve().parents[1] / "data" / "vision"
CHAT = json.loads((VISION / "chat.json").read_text())
IMAGES = ["--image", VISION / "wide.png", "--image", VISION / "tall.jpg"]
