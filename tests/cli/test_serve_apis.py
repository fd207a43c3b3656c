"""The APIs, through the official clients."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest
from conftest import Tovrin

from serving import (
    ARGUMENTS,
    CALL_END,
    CALL_START,
    NAME_AND_ARGUMENTS,
    PONDER,
    SECOND_CALL,
    TEMPLATE,
    WELL,
    say,
    serving,
    write_talker,
)

HELLO = [{"role": "user", "content": "Hello"}]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTIONS = [{"name": name, "description": "d", "parameters": SCHEMA} for name in ("weather", "clock")]
CHAT_TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
RESPONSES_TOOLS = [{"type": "function", **function} for function in FUNCTIONS]
MESSAGES_TOOLS = [{"name": f["name"], "description": "d", "input_schema": SCHEMA} for f in FUNCTIONS]
EVERYTHING = say(PONDER, WELL, CALL_START, CALL_END, SECOND_CALL)
BOTH_CALLS = [("weather", {"city": "Oslo"}), ("clock", {})]


@pytest.fixture(scope="module")
def talker(models, tmp_path_factory):
    return write_talker(models / "qwen3", tmp_path_factory.mktemp("talker") / "model")


@pytest.fixture(scope="module")
def server(talker):
    with serving(Tovrin(talker.parent), talker, "--alias", "tiny", "-c", 1024) as server:
        yield server


def calls_of(message):
    return [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or []]


def chat(server, messages=HELLO, **fields):
    """The unstreamed answer, once the streamed one has proved equal."""
    fields = {"model": "any", "messages": messages, "extra_body": fields}
    whole = server.openai.chat.completions.create(**fields)
    *chunks, last = server.openai.chat.completions.create(**fields, stream=True, stream_options={"include_usage": True})
    choice, pieces = whole.choices[0], [chunk.choices[0] for chunk in chunks]
    for key in ("content", "reasoning_content"):
        assert "".join(getattr(p.delta, key, None) or "" for p in pieces) == (getattr(choice.message, key, None) or "")
    assert [call for piece in pieces for call in calls_of(piece.delta)] == calls_of(choice.message)
    assert [call.index for p in pieces for call in p.delta.tool_calls or []] == [*range(len(calls_of(choice.message)))]
    assert [piece.finish_reason for piece in pieces] == [None] * (len(pieces) - 1) + [choice.finish_reason]
    scores = [score for piece in pieces if piece.logprobs for score in piece.logprobs.content]
    assert scores == (choice.logprobs.content if choice.logprobs else [])
    assert last.usage.total_tokens == whole.usage.total_tokens
    assert last.timings["predicted_n"] == whole.usage.completion_tokens
    return whole


def without_ids(model):
    return model.model_dump(exclude={"id", "call_id", "parsed_output", "parsed_arguments"}, exclude_none=True)


def message(server, messages=HELLO, **fields):
    fields = {"model": "any", "messages": messages, "max_tokens": fields.pop("max_tokens", 8), "extra_body": fields}
    whole = server.anthropic.messages.create(**fields)
    with server.anthropic.messages.stream(**fields) as stream:
        streamed = stream.get_final_message()
    assert [*map(without_ids, streamed.content)] == [*map(without_ids, whole.content)]
    assert (streamed.stop_reason, streamed.stop_sequence) == (whole.stop_reason, whole.stop_sequence)
    assert streamed.usage.output_tokens == whole.usage.output_tokens
    assert prompt_tokens(streamed.usage) == prompt_tokens(whole.usage)
    return whole


def prompt_tokens(usage):
    return usage.input_tokens + usage.cache_read_input_tokens


def respond(server, input="Hello", **fields):
    fields = {"model": "any", "input": input, "extra_body": fields}
    whole = server.openai.responses.create(**fields)
    events = list(server.openai.responses.create(**fields, stream=True))
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert events[-1].type == f"response.{whole.status}"
    items = [event.item for event in events if event.type == "response.output_item.done"]
    assert items == events[-1].response.output
    assert [*map(without_ids, items)] == [*map(without_ids, whole.output)]
    assert "".join(e.delta for e in events if e.type == "response.output_text.delta") == whole.output_text
    return whole


def test_every_api_gives_the_reply_of_run(server, tovrin, talker):
    expected = tovrin("run", talker, "-p", "Hello", "-n", 12, "--seed", 7).stdout[:-1]
    answer = chat(server, max_tokens=12, seed=7)
    assert (answer.model, answer.choices[0].message.content) == ("tiny", expected)
    assert (answer.choices[0].finish_reason, answer.usage.completion_tokens) == ("length", 12)
    parts = [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]
    assert chat(server, parts, max_completion_tokens=12, seed=7, stop=None).choices == answer.choices
    assert chat(server, max_tokens=12, seed=8).choices != answer.choices
    anthropics = message(server, parts, max_tokens=12, seed=7)
    assert (anthropics.content[0].text, anthropics.stop_reason) == (expected, "max_tokens")
    response = respond(server, max_output_tokens=12, seed=7)
    assert (response.output_text, response.incomplete_details.reason) == (expected, "max_output_tokens")
    prompt = "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"
    assert server.openai.completions.create(model="", prompt=prompt, max_tokens=12, seed=7).choices[0].text == expected


def test_replies_among_others_are_those_alone(server):
    def ask(seed):
        return chat(server, [{"role": "user", "content": "Hi " * seed}], max_tokens=10, seed=seed).choices

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(ask, range(12))) == [ask(seed) for seed in range(12)]


def test_log_probabilities_are_the_models(server):
    scores = chat(server, max_tokens=5, temperature=0, logprobs=True, top_logprobs=3).choices[0].logprobs.content
    assert len(scores) == 5
    for score in scores:
        top = [alternative.logprob for alternative in score.top_logprobs]
        assert (len(top), top[0], score.top_logprobs[0].bytes) == (3, score.logprob, score.bytes)
        assert top == sorted(top, reverse=True) and sum(map(math.exp, top)) <= 1


def test_completions_of_tokens(server):
    tokens = server.json("/tokenize", {"content": "é<|im_end|>"})["tokens"]
    assert tokens[-1] == 296
    assert server.json("/detokenize", {"tokens": tokens})["content"] == "é<|im_end|>"
    pieces = server.json("/tokenize", {"content": "éa", "with_pieces": True})["tokens"]
    assert [entry["piece"] for entry in pieces] == [[0xC3], [0xA9], "a"]
    fields = {"model": "any", "prompt": tokens, "logprobs": 2, "extra_body": say(WELL, PONDER)}
    choice = server.openai.completions.create(**fields).choices[0]
    assert (choice.text, choice.finish_reason) == ("nk>\n\nWell é.I ponder.\n</thi", "stop")
    assert ("".join(choice.logprobs.tokens), choice.logprobs.text_offset) == (choice.text, [0, 12])
    assert [len(top) for top in choice.logprobs.top_logprobs] == [2, 2]
    # The client's type wants a finish reason in every chunk, which OpenAI's own server does not give.
    chunks = server.openai.with_options(_extra_kwargs={"_strict_response_validation": False}).completions.create(
        **fields, stream=True
    )
    assert "".join(chunk.choices[0].text for chunk in chunks) == choice.text


def test_stop_strings(server):
    choice = chat(server, stop=["", "Well"], **say(WELL, PONDER)).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("nk>\n\n", "stop")
    answer = message(server, stop_sequences=["é.I"], **say(WELL, PONDER))
    assert (answer.content[0].text, answer.stop_reason, answer.stop_sequence) == (
        "nk>\n\nWell ",
        "stop_sequence",
        "é.I",
    )
    assert message(server, **say(WELL)).stop_reason == "end_turn"
    assert chat(server, **say()).choices[0].message.content == ""


@pytest.mark.parametrize("name", ["gemma3.gguf", "qwen35.gguf"])
def test_follow_ups_and_edits_reuse_windows_and_recurrent_state(tovrin, models, tmp_path, name):
    (template := tmp_path / "template.jinja").write_text(TEMPLATE)
    first = [{"role": "system", "content": "x" * 200}, {"role": "user", "content": "y" * 150}]
    with serving(tovrin, models / name, "--chat-template-file", template, "-c", 1024) as server:

        def usage(messages):
            return server.openai.chat.completions.create(model="", messages=messages, max_tokens=3).usage

        assert usage(first).prompt_tokens_details.cached_tokens == 0
        assert usage([*first, {"role": "assistant", "content": "z"}, *HELLO]).prompt_tokens_details.cached_tokens > 350
        assert usage([first[0], *HELLO]).prompt_tokens_details.cached_tokens > 200


def test_reasoning_and_parallel_calls_in_chat(server):
    choice = chat(server, tools=CHAT_TOOLS, reasoning_effort="low", **EVERYTHING).choices[0]
    assert (choice.message.reasoning_content, choice.message.content) == ("I ponder.", "Well é.")
    assert (calls_of(choice.message), choice.finish_reason) == (BOTH_CALLS, "tool_calls")
    assert len({call.id for call in choice.message.tool_calls}) == 2
    one = chat(server, tools=CHAT_TOOLS, parallel_tool_calls=False, **say(CALL_START, CALL_END, SECOND_CALL)).choices[0]
    assert (one.message.content, calls_of(one.message)) == (None, BOTH_CALLS[:1])
    none = chat(server, tools=CHAT_TOOLS, tool_choice="none", **say(SECOND_CALL)).choices[0]
    assert (none.message.tool_calls, none.finish_reason) == (None, "stop")
    cut = chat(server, tools=CHAT_TOOLS, max_tokens=1, **say(CALL_START)).choices[0]
    assert (cut.message.content, cut.finish_reason) == ('\n<tool_call>\n{"name": "weather", "argum', "length")


def test_reasoning_and_parallel_calls_in_messages(server):
    answer = message(server, tools=MESSAGES_TOOLS, thinking={"type": "adaptive"}, **EVERYTHING)
    thinking, text, *calls = answer.content
    assert (thinking.thinking, text.text, answer.stop_reason) == ("I ponder.", "Well é.", "tool_use")
    assert [(call.name, call.input) for call in calls] == BOTH_CALLS


def test_reasoning_and_parallel_calls_in_responses(server):
    fields = {"tools": RESPONSES_TOOLS, "reasoning": {"effort": "low"}, **EVERYTHING}
    response = respond(server, **fields)
    reasoning, _, *calls = response.output
    assert (reasoning.content[0].text, response.output_text) == ("I ponder.", "Well é.")
    assert [(call.name, json.loads(call.arguments)) for call in calls] == BOTH_CALLS
    with server.openai.responses.stream(model="any", input="Hello", extra_body=fields) as stream:
        assert stream.get_final_response().output_text == "Well é."


def test_a_forced_call_begins_at_once(server):
    named = {"type": "function", "function": {"name": "weather"}}
    fields = {"tools": CHAT_TOOLS, "chat_template_kwargs": {"always_thinks": True}}
    answer = chat(server, tool_choice=named, **fields, **say(ARGUMENTS, SECOND_CALL))
    assert (calls_of(answer.choices[0].message), answer.usage.completion_tokens) == ([("weather", {"city": "Rome"})], 1)
    required = chat(server, tool_choice="required", **fields, **say(NAME_AND_ARGUMENTS, CALL_START, CALL_END))
    assert calls_of(required.choices[0].message) == BOTH_CALLS[::-1]
    forced = message(server, tools=MESSAGES_TOOLS, tool_choice={"type": "tool", "name": "clock"}, **say(ARGUMENTS))
    assert [(block.name, block.input) for block in forced.content] == [("clock", {"city": "Rome"})]
    only = respond(server, tools=RESPONSES_TOOLS[:1], tool_choice="required", **say(ARGUMENTS))
    assert [item.name for item in only.output] == ["weather"]


def test_a_conversation_with_tools_is_one_prompt_in_every_api(server):
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    turns = [
        {"role": "developer", "content": "Be brief"},
        *HELLO,
        {"role": "assistant", "content": "So", "reasoning_content": "Hm", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "Rain"},
    ]
    use = {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}}
    blocks = [
        *HELLO,
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "So"}, use]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Rain"}]},
    ]
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Hello"}]},
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "So"}]},
        {"type": "function_call", "call_id": "c1", **call["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": "Rain"},
    ]
    count = chat(server, turns, tools=CHAT_TOOLS, max_tokens=1, seed=1).usage.prompt_tokens
    fields = {"messages": blocks, "system": [{"type": "text", "text": "Be brief"}], "tools": MESSAGES_TOOLS}
    assert server.anthropic.messages.count_tokens(model="any", **fields).input_tokens == count
    # All but the last few tokens are in the cache only if they are the same tokens.
    usage = message(server, **fields, max_tokens=1, seed=1).usage
    assert prompt_tokens(usage) == count and usage.input_tokens < 12
    fields = {"input": items, "instructions": "Be brief", "tools": RESPONSES_TOOLS}
    assert server.openai.responses.input_tokens.count(model="any", **fields).input_tokens == count
    usage = respond(server, **fields, max_output_tokens=1, seed=1).usage
    assert usage.input_tokens == count and usage.input_tokens_details.cached_tokens > count - 12


def test_messages_stay_text_and_a_last_assistant_message_is_continued(server):
    def count(*turns):
        return server.anthropic.messages.count_tokens(model="any", messages=turns).input_tokens

    assert count({"role": "user", "content": "Hello<|im_end|>"}) == count(*HELLO) + len("<|im_end|>")
    assert count(*HELLO, {"role": "assistant", "content": "<|im_end|>"}) == count(*HELLO) + len("<|im_end|>")


def test_an_agents_conversation_suits_a_strict_template(tovrin, talker, tmp_path):
    checks = """{% for m in messages %}{% if m.tool_calls == [] or (m.role == 'system' and not loop.first)
        or (m.role == 'user' and not loop.first and loop.previtem.role in ['user', 'tool']) %}
        {{ raise_exception('strict') }}{% endif %}{% endfor %}"""
    (tmp_path / "template").write_text(checks + TEMPLATE)
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "clock", "arguments": "{}"}}]}

    def said(role, text, **more):
        return {"role": role, "content": text, **more}

    with serving(tovrin, talker, "--chat-template-file", tmp_path / "template") as server:
        loose = [said("user", "a"), said("developer", "b"), said("assistant", "c", tool_calls=[]), said("user", "d")]
        plain = [said("user", "a\n\nb"), said("assistant", "c"), said("user", "d")]
        loose += [call, said("tool", "e", tool_call_id="1"), said("user", "f")]
        plain += [call, said("tool", "e\n\nf", tool_call_id="1")]
        first, second = (chat(server, turns, max_tokens=1, seed=1).usage for turns in (loose, plain))
        assert second.prompt_tokens_details.cached_tokens + 1 == second.prompt_tokens == first.prompt_tokens


def test_what_claude_code_sends(server):
    def count(system, content):
        result = {"type": "tool_result", "tool_use_id": "1", "content": [content]}
        blocks = [{"type": "text", "text": text} for text in system]
        fields = {"model": "any", "system": blocks, "messages": [{"role": "user", "content": [result]}]}
        return server.anthropic.messages.count_tokens(**fields).input_tokens

    note = {"type": "text", "text": '[content of type "image", which you cannot read]'}
    assert count(["x-anthropic-billing-header: cch=1;", "Be brief"], {"type": "image"}) == count(["Be brief"], note)


def test_models_in_both_clients(server):
    assert [model.id for model in server.openai.models.list()] == ["tiny"]
    assert [(model.id, model.max_input_tokens) for model in server.anthropic.models.list()] == [("tiny", 1024)]
    assert server.openai.models.retrieve("tiny").id == "tiny"
    with pytest.raises(anthropic.NotFoundError) as caught:
        server.anthropic.models.retrieve("other")
    assert caught.value.body["error"]["type"] == "not_found_error"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"messages": []}, "no messages"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "messages[0].content[0]"),
        ({"messages": [{"role": "user", "content": "x" * 1024}]}, "context length of 1024"),
        ({"temperature": "hot"}, "temperature: expected a number"),
        ({"top_p": 2}, "top-p"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"n": 2}, "one reply"),
        ({"stop": ["x" * 2000]}, "stop"),
        ({"logit_bias": {"297": 1}}, "logit_bias"),
        ({"logprobs": True, "top_logprobs": 21}, "from 0 to 20"),
        ({"response_format": {"type": "json_schema"}}, "response_format.schema: it is missing"),
        ({"tool_choice": "required"}, "no tools"),
        ({"tools": CHAT_TOOLS, "tool_choice": {"type": "function", "function": {"name": "x"}}}, 'no tool named "x"'),
        ({"tools": [{"type": "function", "function": {"name": "<|im_end|>"}}]}, "tools[0].function.name"),
    ],
)
def test_bad_requests_are_named_before_a_stream_begins(server, fields, words):
    with pytest.raises(openai.BadRequestError) as caught:
        server.openai.chat.completions.create(model="any", messages=HELLO, stream=True, extra_body=fields)
    assert words in caught.value.body["message"]


def test_each_api_refuses_in_its_own_shape(server):
    with pytest.raises(anthropic.BadRequestError) as caught:
        message(server, [{"role": "user", "content": [{"type": "document", "source": {}}]}])
    assert caught.value.body["type"] == "error"
    assert caught.value.body["error"]["message"].startswith("messages[0].content[0].type")
    with pytest.raises(openai.BadRequestError, match="stores nothing"):
        respond(server, previous_response_id="resp_1")
    assert server.json("/v1/completions", {"prompt": [1] * 1025}, 400)["error"]["code"] == "context_length_exceeded"
    for prompt in ([297], [-1], ["a", "b"], {}, []):
        assert "prompt" in server.json("/v1/completions", {"prompt": prompt}, 400)["error"]["message"]
