import struct
import zlib
from base64 import b64encode, encodebytes

import pytest
from seeing import CHAT, VISION

from serving import serving

GREEDY = {"temperature": 0, "model": "any"}
LENGTH = len(CHAT["reply"])


def data_url(name):
    return "data:image/png;base64," + b64encode((VISION / name).read_bytes()).decode()


def blank_png(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">II5B", side, side, 8, 0, 0, 0, 0)
    chunks = map(chunk, [header, b"IDAT" + zlib.compress(bytes(side * (side + 1))), b"IEND"])
    return "data:image/png;base64," + b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(chunks)).decode()


def chat_in(image_part, text_type="text"):
    def part(given):
        return image_part(given["path"]) if given["type"] == "image" else given | {"type": text_type}

    return [message | {"content": [*map(part, message["content"])]} for message in CHAT["messages"]]


def openai_part(name):
    return {"type": "image_url", "image_url": {"url": data_url(name), "detail": "auto"}}


def anthropic_part(name):
    data = encodebytes((VISION / name).read_bytes()).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


@pytest.fixture
def server(tovrin):
    with serving(tovrin, VISION / "gguf", "--alias", "any") as server:
        yield server


def test_each_api_says_what_transformers_says(server):
    said = server.openai.chat.completions.create(
        messages=chat_in(openai_part), max_tokens=LENGTH, logprobs=True, **GREEDY
    )
    pieces = [server.json("/detokenize", {"tokens": [token]})["content"] for token in CHAT["reply"]]
    assert [bytes(t.bytes).decode(errors="replace") for t in said.choices[0].logprobs.content] == pieces
    assert said.usage.prompt_tokens == len(CHAT["ids"])
    text = said.choices[0].message.content

    parts = chat_in(lambda name: {"type": "input_image", "image_url": data_url(name)}, "input_text")
    response = server.openai.responses.create(input=parts, max_output_tokens=LENGTH, **GREEDY)
    assert response.output_text == text
    assert response.usage.input_tokens_details.cached_tokens >= len(CHAT["ids"]) - 10

    message = server.json("/v1/messages", GREEDY | {"messages": chat_in(anthropic_part), "max_tokens": LENGTH})
    assert message["content"][0]["text"] == text


def test_another_image_is_not_taken_from_the_cache(server):
    def cached(image_part):
        reply = server.openai.chat.completions.create(messages=chat_in(image_part), max_tokens=1, **GREEDY)
        return reply.usage.prompt_tokens_details.cached_tokens

    cached(openai_part)
    second = len(CHAT["ids"]) - CHAT["ids"][::-1].index(6)
    assert 0 < cached(lambda name: openai_part("wide.png")) <= second


def test_refusals_name_the_part(server):
    def refusal(*urls):
        content = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        body = {"messages": [{"role": "user", "content": content}]}
        return server.json("/v1/chat/completions", body, 400)["error"]["message"]

    good = data_url("wide.png")
    assert "messages[0].content[1]: the PNG image cannot be read" in refusal(good, good[:400])
    assert "neither fetches addresses nor reads files" in refusal(f"{server.url}/favicon.svg")
    assert "neither fetches addresses nor reads files" in refusal((VISION / "wide.png").as_uri())
    assert "not in base64" in refusal(good + "é")
    assert "256 images at most" in refusal(*[good] * 257)
    assert "1000 million pixels in all" in refusal(*[blank_png(2000)] * 251)


def test_typed_markers_stay_text(server):
    def count(text):
        content = [anthropic_part("wide.png"), {"type": "text", "text": text}]
        return server.json("/v1/messages/count_tokens", {"messages": [{"role": "user", "content": content}]})

    assert 10 < count("<start_of_image>")["input_tokens"] - count("")["input_tokens"] < 20
