"""The page as the real program serves it."""

import json
import os
import subprocess
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from scripted_server import POLICY, PROGRAM, ROOT

KEY = "a+key"
QUESTION = "Hello there. " * 12 + "Hi"  # long enough to fill a page of the cache
SAMPLER = {"temperature": 0, "top_k": 5, "top_p": 0.9, "min_p": 0.1, "repeat_penalty": 1.5, "presence_penalty": 1}
SAMPLER |= {"max_tokens": 24, "seed": 1}


@pytest.fixture
def url(tmp_path, request):
    model = ROOT / "tests/data" / getattr(request, "param", "models/llama")
    command = [PROGRAM, "serve", model, "--port", "0", "--device", "cpu", "-t", "1"]
    variables = os.environ | {"HOME": str(tmp_path), "TOVRIN_API_KEY": KEY}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1] + "/"
        finally:
            process.kill()


@pytest.mark.parametrize(("url", "said"), [("vision/gguf", "2 tokens"), ("models/llama", "image")], indirect=["url"])
def test_an_image_is_seen_or_refused(visit, url, said):
    chat = visit(f"{url}#key={quote(KEY)}")
    chat.button("Settings").click()
    for name, value in (SAMPLER | {"max_tokens": 2}).items():
        chat.page.locator(f"[name={name}]").fill(str(value))
    chat.button("Close").click()
    chat.page.locator("#picker").set_input_files(ROOT / "tests/data/vision/wide.png")
    expect(chat.page.locator("#attached img")).to_have_count(1)
    chat.send("the sea")
    expect(chat.reply).to_contain_text(said)


def test_a_chat_with_the_real_server(visit, server, url):
    chat = visit(url)
    client = chat.page.request
    assert client.get(url).headers["content-security-policy"] == POLICY, "the other tests must run under the real one"
    for name, path in server.files.items():
        if path.suffix in (".css", ".html", ".js", ".svg") or name.startswith("vendor/"):
            assert client.get(url + name).body() == path.read_bytes(), name
    assert client.get(url + "tsconfig.json").status in (401, 404)

    chat.page.get_by_label("API key").fill(KEY)
    chat.page.keyboard.press("Enter")
    expect(chat.page.locator("#model-name")).to_have_text("llama")
    chat.button("Settings").click()
    for name, value in SAMPLER.items():
        chat.page.locator(f"[name={name}]").fill(str(value))
    chat.button("Close").click()
    chat.field("Thinking").select_option("off")
    chat.send(QUESTION)
    expect(chat.reply.locator(".speed")).to_contain_text("24 tokens")
    expect(chat.reply.locator(".note")).to_contain_text("Cut short")

    request = SAMPLER | {"model": "llama", "messages": [{"role": "user", "content": QUESTION}]}
    unstreamed = client.post(url + "v1/chat/completions", data=request, headers={"Authorization": f"Bearer {KEY}"})
    (saved,) = (
        json.loads(value) for key, value in chat.page.evaluate("({...localStorage})").items() if ":chat:" in key
    )
    answer = saved["first"]["versions"][0]["next"]["versions"][0]
    assert answer["content"] == unstreamed.json()["choices"][0]["message"]["content"] != ""
    assert answer["speed"]["tokensPerSecond"] > 0 and not answer["speed"]["estimated"]

    chat.send("Again")
    expect(chat.answers).to_have_count(2)
    expect(chat.reply.locator(".speed")).to_contain_text("cached")
