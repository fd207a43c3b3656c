"""Renders published chat templates with Tovrin and with transformers, and compares the prompts and the refusals.

$TOVRIN_TEMPLATES names a folder of *.jinja files, such as llama.cpp's models/templates.
"""

import copy
import itertools
import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MODEL = ROOT / "tests" / "data" / "models" / "llama"
FOLDER = os.environ.get("TOVRIN_TEMPLATES")

pytestmark = pytest.mark.skipif(not FOLDER, reason="set TOVRIN_TEMPLATES to a folder of chat templates")


def say(role, content, **fields):
    return {"role": role, "content": content, **fields}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def call(number, name, arguments):
    return {"id": f"call0000{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def result(number, name, content):
    return say("tool", content, tool_call_id=f"call0000{number}", name=name)


def tool(name, description, properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def field(kind, description, **more):
    return {"type": kind, "description": description, **more}


WEATHER = tool(
    "weather",
    'The weather <now> in a city\'s "centre" & 周辺',
    {"city": field("string", "Its name"), "unit": field("string", "Unit", enum=["°C", "°F"], default="°C")},
)
PLAN = tool(
    "plan",
    "Plans a trip.\nSlowly.",
    {
        "stops": field("array", "Stops", items=field("object", "A stop", properties={"at": field("number", "Hour")})),
        "tags": field("array", "Tags", items={"type": "string"}),
        "budget": field(["number", "null"], "Budget", minimum=0.5, maximum=1e21, nullable=True),
        "mode": {"description": "Mode", "oneOf": [field("boolean", "Fast"), field("integer", "Gear", default=3)]},
        "owner": field("object", "Owner", properties={"name": field("string", "Name")}, required=["name"]),
    },
)
PING = tool("ping", "Pings", {})
CITY = {"city": "Zürich", "unit": "°C"}
TRIP = {"stops": [{"at": 1.5}, {"at": 2}], "budget": None, "mode": True, "owner": {"name": 'O\'Neil "Jr"\n'}}

SYSTEM, USER, REPLY, AGAIN = say("system", "Be brief."), say("user", "Hi"), say("assistant", "Yes"), say("user", "And?")
THOUGHT = say("assistant", "Four", reasoning_content="2+2\n", thinking="2+2\n")
CALL = say("assistant", "", tool_calls=[call(1, "weather", CITY)])
CALLS = say("assistant", "Both", tool_calls=[call(1, "weather", CITY), call(2, "plan", TRIP)], reasoning_content="Hm")
SUNNY = result(1, "weather", '{"sky": "sunny"}')

REQUESTS = {
    "user": {"messages": [USER]},
    "system": {"messages": [SYSTEM, USER]},
    "system only": {"messages": [SYSTEM]},
    "turns": {"messages": [SYSTEM, USER, REPLY, AGAIN]},
    "finished": {"messages": [USER, REPLY], "add_generation_prompt": False},
    "late system": {"messages": [USER, REPLY, SYSTEM, AGAIN]},
    "repeated roles": {"messages": [SYSTEM, SYSTEM, USER, AGAIN, REPLY, REPLY, USER]},
    "assistant first": {"messages": [REPLY, USER]},
    "other roles": {"messages": [say("developer", "Be kind."), USER, say("narrator", "Later"), AGAIN]},
    "empty": {"messages": [say("system", ""), say("user", ""), say("assistant", ""), USER]},
    "non-ASCII": {"messages": [say("system", "\u3000Grüße\u00a0"), say("user", " 世界 🙂\r\n\n{{ x }}\t\\ ")]},
    "think tags": {"messages": [USER, say("assistant", "<think>\nHm\n</think>\n\nYes"), say("user", "Go /no_think")]},
    "reasoning": {"messages": [USER, THOUGHT, AGAIN, THOUGHT], "add_generation_prompt": False},
    "thinking on": {
        "messages": [SYSTEM, USER, THOUGHT, AGAIN],
        "chat_template_kwargs": {"enable_thinking": True, "thinking": True, "reasoning_effort": "high"},
    },
    "thinking off": {"messages": [USER], "chat_template_kwargs": {"enable_thinking": False, "thinking_budget": 512}},
    "documents": {
        "messages": [USER],
        "chat_template_kwargs": {"documents": [{"title": "T", "text": "é", "doc_id": 1}]},
    },
    "no tools": {"messages": [USER], "tools": []},
    "tools": {"messages": [SYSTEM, USER], "tools": [WEATHER, PING]},
    "nested schema": {"messages": [USER], "tools": [PLAN]},
    "call": {"messages": [USER, CALL, SUNNY], "tools": [WEATHER]},
    "calls": {"messages": [USER, CALLS, SUNNY, result(2, "plan", "Done"), REPLY, AGAIN], "tools": [WEATHER, PLAN]},
    "OpenAI call": {
        "messages": [USER, say("assistant", None, tool_calls=[call(1, "weather", json.dumps(CITY))]), SUNNY],
        "tools": [WEATHER],
    },
    "user parts": {"messages": [say("user", parts("Alpha", "Omega"))]},
    "system parts": {"messages": [say("system", parts("Alpha", "Omega")), USER]},
    "assistant parts": {"messages": [USER, say("assistant", parts("Alpha", "Omega")), AGAIN]},
    "tool parts": {"messages": [USER, CALL, result(1, "weather", parts("Alpha", "Omega"))], "tools": [WEATHER]},
}


def reshape(messages, encode_arguments, fill_content, join_parts):
    messages = copy.deepcopy(messages)
    for message in messages:
        if fill_content and message["content"] is None:
            message["content"] = ""
        if join_parts and isinstance(message["content"], list):
            message["content"] = "\n".join(part["text"] for part in message["content"])
        for function in (entry["function"] for entry in message.get("tool_calls", [])):
            if isinstance(function["arguments"], str):
                function["arguments"] = json.loads(function["arguments"])
            if encode_arguments:
                function["arguments"] = json.dumps(function["arguments"], ensure_ascii=False)
    return messages


def outcomes(tokenizer, template, request):
    """What transformers gives or raises for the messages as they are, and then for each shape that Tovrin may try."""
    for shape in itertools.product([False, True], repeat=3):
        try:
            yield tokenizer.apply_chat_template(
                reshape(request["messages"], *shape),
                tools=request.get("tools"),
                chat_template=template,
                add_generation_prompt=request.get("add_generation_prompt", True),
                tokenize=False,
                **request.get("chat_template_kwargs", {}),
            )
        except Exception as error:
            yield error


def is_garbled(prompt, request):
    """Whether the template printed Python's None or a list of parts, or dropped the parts."""
    contents = [message["content"] for message in request["messages"]]
    if any(isinstance(content, list) for content in contents):
        return "Alpha" not in prompt or "'Alpha'" in prompt or '"Alpha"' in prompt
    return None in contents and "None" in prompt


@pytest.fixture(scope="module")
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL)


@pytest.mark.parametrize("template", sorted(Path(FOLDER).glob("*.jinja")) if FOLDER else [], ids=lambda path: path.stem)
@pytest.mark.parametrize("name", REQUESTS)
def test_matches_transformers(tovrin, tokenizer, tmp_path, template, name):
    request = REQUESTS[name]
    (tmp_path / "request.json").write_text(json.dumps(request))
    flags = ["--messages", tmp_path / "request.json", "--text", "--chat-template-file", template]
    process = tovrin("tokenize", MODEL, *flags, check=False, timeout=60)
    status, prompt, message = process.returncode, process.stdout, process.stderr
    others = outcomes(tokenizer, template.read_bytes().decode(), request)
    as_given = next(others)
    if isinstance(as_given, str) and not is_garbled(as_given, request):
        assert (status, prompt) == (0, as_given), message
        return
    everything = [as_given, *others]
    prompts = [outcome for outcome in everything if isinstance(outcome, str)]
    if prompts:
        assert status == 0, message
        assert prompt in ([outcome for outcome in prompts if not is_garbled(outcome, request)] or prompts)
    else:
        assert status == 1
        refusals = [str(error) for error in everything if type(error).__name__ == "TemplateError"]
        assert len(refusals) < len(everything) or any(refusal.strip() in message for refusal in refusals)
