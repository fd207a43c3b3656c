"""SmolLM2 with Qwen2.5's published template makes real calls when they are forced.

$TOVRIN_TEMPLATES names llama.cpp's models/templates.
"""

import json
import os
import subprocess
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDER = os.environ.get("TOVRIN_TEMPLATES")
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"type": "function", "function": {"name": "get_weather", "description": "The weather", "parameters": SCHEMA}}

pytestmark = pytest.mark.skipif(not FOLDER, reason="set TOVRIN_TEMPLATES to a folder of chat templates")


def test_a_forced_call_names_the_city():
    program = os.environ.get("TOVRIN", ROOT / "build/tovrin")
    template = Path(FOLDER) / "Qwen-Qwen2.5-7B-Instruct.jinja"
    command = [program, "serve", "HuggingFaceTB/SmolLM2-135M-Instruct", "--port", "0", "--chat-template-file", template]
    body = {
        # So small a model needs an example, or it copies the schema.
        "messages": [
            {"role": "user", "content": "What is the weather in Oslo?"},
            {"role": "assistant", "tool_calls": [{"function": {"name": "get_weather", "arguments": {"city": "Oslo"}}}]},
            {"role": "tool", "content": "Rain"},
            {"role": "assistant", "content": "It is raining."},
            {"role": "user", "content": "What is the weather in Paris?"},
        ],
        "tools": [TOOL],
        "tool_choice": {"type": "function", "function": {"name": "get_weather"}},
        "temperature": 0,
        "max_tokens": 60,
    }
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1] + "/v1/chat/completions"
            with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
                choice = json.load(response)["choices"][0]
        finally:
            server.terminate()
    assert choice["finish_reason"] == "tool_calls", choice
    [call] = choice["message"]["tool_calls"]
    assert call["function"]["name"] == "get_weather"
    assert json.loads(call["function"]["arguments"])["city"] == "Paris"
