"""Structured output and calls from a model that writes noise, judged by the jsonschema package."""

import contextlib
import json
import random
import re
import shutil

import jsonschema
import openai
import pydantic
import pytest
from conftest import Tovrin
from schemas import INT, SUPPORTED, TEXT, UNSUPPORTED, obj

from serving import END, PHRASES, PONDER, TEMPLATE, serving, write_talker

HELLO = [{"role": "user", "content": "Hello"}]


def ids(text):
    """The small model's tokens are in GPT-2's order."""
    return [ord(character) - ord("!") for character in text]


# Nearly any byte is as likely as any other, but those that end or escape something come more often.
BIASES = dict.fromkeys(ids('"]}'), 70) | dict.fromkeys(ids(",\\u<@.a"), 45) | {END: 70}
NOISE = {"temperature": 20, "top_k": 0, "top_p": 1, "min_p": 0, "logit_bias": BIASES}
# What makes the server take a template for each family's.
MARKS = ["<tool_call>", "<tool_call> <function=", "[TOOL_CALLS]", "[TOOL_CALLS] [ARGS]", 'ipython "parameters": ']
MARKS += ["<|tool_call>call:"]


class Person(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=5)
    age: int = pydantic.Field(ge=0, le=120)


@pytest.fixture(scope="module")
def talker(models, tmp_path_factory):
    return write_talker(models / "qwen3", tmp_path_factory.mktemp("talker") / "model")


@pytest.fixture(scope="module")
def server(talker):
    with serving(Tovrin(talker.parent), talker, "-c", 4096, "--allow-loops") as server:
        yield server


def check(value, schema):
    validator = jsonschema.Draft202012Validator
    validator(schema, format_checker=validator.FORMAT_CHECKER).validate(value)


def reply(server, seed=0, **fields):
    fields = NOISE | {"seed": seed} | fields
    return server.openai.chat.completions.create(model="any", messages=HELLO, extra_body=fields).choices[0]


def format_of(schema):
    return {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}


def tool(name, schema, strict=True):
    return {"type": "function", "function": {"name": name, "parameters": schema, "strict": strict}}


@pytest.mark.parametrize("name", SUPPORTED)
def test_noise_matches_the_schema(server, request, name):
    schema, texts = SUPPORTED[name], set()
    for seed in range(request.config.getoption("seeds")):
        choice = reply(server, seed, response_format=format_of(schema))
        assert choice.finish_reason == "stop"
        check(json.loads(choice.message.content), schema)
        texts.add(choice.message.content)
    assert len(texts) > 1


def test_what_cannot_be_enforced_is_named(server):
    for schema, words in UNSUPPORTED:
        with pytest.raises(openai.BadRequestError) as caught:
            reply(server, response_format=format_of(schema), max_tokens=1)
        assert words in caught.value.body["message"], schema


def random_pattern(random, depth=0):
    def part():
        is_group = depth < 2 and random.random() < 0.4
        atom = f"({random_pattern(random, depth + 1)})" if is_group else random.choice(["a", "b", "[cd]", '"', r"\."])
        return atom + random.choice(["", "", "?", "*", "+", "{2}", "{0,2}", "{1,}"])

    return "|".join("".join(part() for _ in range(random.randrange(4))) for _ in range(random.randrange(1, 3)))


def test_noise_matches_random_patterns(server, request):
    for seed in range(5 * request.config.getoption("seeds")):
        pattern = f"^({random_pattern(random.Random(seed))})$"
        choice = reply(server, seed, response_format=format_of(TEXT | {"pattern": pattern}), logit_bias={})
        assert re.fullmatch(pattern, json.loads(choice.message.content)), pattern
        schema = TEXT | {"pattern": pattern, "maxLength": 6 + seed % 40}
        with contextlib.suppress(openai.BadRequestError):  # Not every pattern can be bounded.
            choice = reply(server, seed, response_format=format_of(schema), logit_bias=dict.fromkeys(ids('"'), -60))
            check(json.loads(choice.message.content), schema)


def test_a_format_that_the_model_cannot_spell_fails_alone(tovrin, talker, tmp_path):
    folder = shutil.copytree(talker, tmp_path / "model")
    (folder / "tokenizer.json").write_text((folder / "tokenizer.json").read_text().replace('"~":', '"~~":'))
    with serving(tovrin, folder, "-c", 4096) as server:
        with pytest.raises(openai.APIStatusError, match="no token"):
            reply(server, response_format=format_of({"const": "~"}))
        assert isinstance(json.loads(reply(server, response_format={"type": "json_object"}).message.content), dict)


def test_each_client_parses_its_own_format(server):
    options = {"model": "any", "extra_body": NOISE | {"seed": 1}}
    chat = server.openai.chat.completions.parse(messages=HELLO, response_format=Person, **options)
    response = server.openai.responses.parse(input="Hello", text_format=Person, **options)
    output = {"format": {"type": "json_schema", "schema": Person.model_json_schema()}}
    message = server.anthropic.messages.create(messages=HELLO, max_tokens=900, output_config=output, **options)
    assert chat.choices[0].message.parsed == response.output_parsed == Person(**json.loads(message.content[0].text))


def test_reasoning_is_free_and_the_answer_is_not(server):
    biases = dict.fromkeys(range(256, 256 + len(PHRASES)), -100) | {PONDER: 100, END: 100}
    biases |= dict(zip(ids("nk>"), (80, 60, 40), strict=True))
    fields = {"temperature": 0, "presence_penalty": 1000, "logit_bias": biases, "reasoning_effort": "low"}
    message = reply(server, response_format=format_of({"const": 7}), **fields).message
    assert (message.reasoning_content, message.content.strip()) == ("I ponder.", "7")


@pytest.mark.parametrize("marks", MARKS)
def test_forced_calls_match_their_tools_in_every_format(tovrin, talker, tmp_path, marks):
    (tmp_path / "template").write_text(TEMPLATE.replace("<tool_call>", marks))
    short = TEXT | {"maxLength": 6}
    schemas = {
        "a": obj(["text", "n"], text=short, n=INT, unit={"$ref": "#/$defs/u"}) | {"$defs": {"u": {"enum": ["1", "2"]}}},
        "ab": obj(list={"items": short, "maxItems": 2}, maybe={"anyOf": [short, {"type": "null"}]}),
        "up": obj(),
    }
    tools = [tool(name, schema) for name, schema in schemas.items()]
    with serving(tovrin, talker, "-c", 4096, "--allow-loops", "--chat-template-file", tmp_path / "template") as server:
        names = []
        for seed in range(8):
            choice = reply(server, seed, tools=tools, tool_choice="required")
            assert (choice.finish_reason, choice.message.content or "") == ("tool_calls", "")
            for call in choice.message.tool_calls:
                check(json.loads(call.function.arguments), schemas[call.function.name])
                names.append(call.function.name)
        assert set(names) == set(schemas)


def test_only_a_strict_tool_is_refused_for_its_schema(server):
    for schema in (obj(a={"not": INT}), obj(a=TEXT | {"pattern": "(?=a)."})):
        [call] = reply(server, tools=[tool("f", schema, False)], tool_choice=tool("f", {})).message.tool_calls
        assert isinstance(json.loads(call.function.arguments), dict)
        with pytest.raises(openai.BadRequestError, match="not supported"):
            reply(server, tools=[tool("f", schema)])


def test_a_strict_call_that_the_model_begins_is_held_to_its_schema(server):
    biases = BIASES | {PONDER + 2: 100, END: -100}  # the opening of a call of "weather"
    fields = {"logit_bias": biases, "tools": [tool("weather", obj(days=INT))], "parallel_tool_calls": False}
    [call] = reply(server, **fields).message.tool_calls
    check(json.loads(call.function.arguments), obj(days=INT))


def test_run_prints_json_or_fails(tovrin, talker, tmp_path):
    schema = obj(a={"enum": ["é", "b"]}, b={"type": "boolean"})
    (tmp_path / "schema").write_bytes(b"\xef\xbb\xbf" + json.dumps(schema, indent=2).replace("\n", "\r\n").encode())
    command = ["run", talker, "-p", "Hi", "--seed", 1, "--json-schema"]
    check(json.loads(tovrin(*command, tmp_path / "schema").stdout), schema)
    assert "cut off" in tovrin.error(*command, json.dumps(schema), "-n", 3)
    assert "uniqueItems" in tovrin.error(*command, '{"uniqueItems": true}')
