"""Streaming, stopping, editing and failing."""

import json
import time

from playwright.sync_api import expect
from scripted_server import event


def test_a_reply_streams_and_ends_with_its_speed(chat, server):
    reply = server.reply().say("# Title\n\nSome **bo")
    chat.send("Hello")
    expect(chat.answers.locator("h1")).to_have_text("Title")
    heading = chat.answers.locator("h1").element_handle()
    expect(chat.button("Stop")).to_be_visible()

    reply.say("ld** and [a link][1].\n\n").say("3. three\n\n| a |\n|--:|\n| b |")
    expect(chat.answers.locator("strong")).to_have_text("bold")
    expect(chat.answers.locator("td")).to_have_attribute("align", "right")
    expect(chat.answers.locator("ol")).to_have_attribute("start", "3")
    assert heading.evaluate("node => node.isConnected"), "a finished block keeps its element"

    reply.say(f"\n\n[1]: {server.url}").finish()
    expect(chat.answers.get_by_role("link", name="a link")).to_have_attribute("href", server.url)
    expect(chat.reply.locator(".speed span")).to_have_text(
        ["24.6 tokens/s", "132 tokens", "prompt 48 (30 cached) at 412/s"]
    )
    assert server.requests == [
        {
            "model": "qwen3-4b",
            "messages": [{"role": "user", "content": "Hello"}],
            "stream": True,
            "stream_options": {"include_usage": True},
        }
    ]


def test_events_may_break_anywhere(chat, server):
    reply = server.reply().say("A")
    chat.send("Hello")
    expect(chat.answers).to_have_text("A")
    for byte in b": comment\r\n\r\n" + event({"choices": [{"delta": {"content": "é中🙂"}}]}).replace(b"\n", b"\r\n"):
        reply.raw(bytes([byte]))
        time.sleep(0.005)
    reply.finish()
    expect(chat.answers).to_have_text("Aé中🙂")


def test_code_is_highlighted_and_copied_exactly(visit):
    chat = visit(permissions=["clipboard-read", "clipboard-write"])
    code = "  def f(a):\n\treturn a < 1 and '&amp;'"
    chat.exchange("Code", f"```python\n{code}\n```")
    expect(chat.answers.locator(".hljs-keyword").first).to_have_text("def")
    assert chat.answers.locator("pre").text_content() == code
    chat.button("Copy code").click()
    assert chat.page.evaluate("navigator.clipboard.readText()") == code

    # As over plain HTTP from another machine.
    chat.page.evaluate("window.real = navigator.clipboard; delete Navigator.prototype.clipboard")
    chat.reply.get_by_role("button", name="Copy", exact=True).click()
    assert chat.page.evaluate("real.readText()") == f"```python\n{code}\n```"


def test_thinking_is_folded_and_not_sent_back(chat, server):
    reply = server.reply().think("Let me *see*.")
    chat.send("Why?")
    summary, thoughts = chat.reply.locator("summary"), chat.reply.locator(".thoughts .markdown")
    expect(summary).to_contain_text("Thinking…")
    expect(summary).to_be_visible()
    expect(thoughts).to_be_hidden()
    summary.click()
    reply.think(" Yes.").say("Because.").finish()
    chat.wait()
    expect(summary).to_contain_text("Thought for")
    expect(thoughts).to_be_visible()
    expect(thoughts).to_have_text("Let me see. Yes.")
    chat.exchange("And?", "No more.")
    assert server.requests[-1]["messages"][1] == {"role": "assistant", "content": "Because."}


def test_stop_hangs_up_and_keeps_the_text(chat, server):
    for stop in (chat.button("Stop").click, lambda: chat.page.keyboard.press("Escape")):
        reply = server.reply().say("Once upon")
        chat.send("A story")
        expect(chat.reply).to_contain_text("Once upon")
        stop()
        expect(chat.reply.locator(".note")).to_have_text("Stopped.")
        assert reply.abandoned.wait(10)
    assert server.sent() == [("user", "A story"), ("assistant", "Once upon"), ("user", "A story")]


def test_editing_and_regenerating_keep_the_earlier_versions(chat, server):
    chat.exchange("One", "A")
    chat.exchange("Two", "B")
    server.reply().say("C").finish()
    chat.button("Regenerate").click()
    expect(chat.answers).to_have_text(["A", "C"])
    assert server.sent() == [("user", "One"), ("assistant", "A"), ("user", "Two")]

    server.reply().say("D").finish()
    chat.page.get_by_role("button", name="Edit").first.click()
    chat.field("Edited message").fill("Uno")
    chat.page.keyboard.press("Enter")
    expect(chat.answers).to_have_text(["D"])
    assert server.sent() == [("user", "Uno")]

    chat.button("Previous version").click()
    expect(chat.answers).to_have_text(["A", "C"])
    chat.button("Previous version").click()
    expect(chat.answers).to_have_text(["A", "B"])
    expect(chat.button("Next version")).to_be_focused()


def test_editing_replaces_a_running_reply(chat, server):
    first = server.reply().say("Old")
    chat.send("One")
    expect(chat.answers).to_have_text("Old")
    second = server.reply().say("New")
    chat.button("Edit").click()
    chat.page.keyboard.type(" more\n")
    assert first.abandoned.wait(10)
    expect(chat.answers).to_have_text("New")
    expect(chat.button("Stop")).to_be_visible()
    second.finish()
    chat.wait()
    assert server.sent() == [("user", "One more")]


def test_each_failure_is_named_and_can_be_retried(chat, server):
    def retry(message):
        chat.button("Try again").click()
        expect(chat.reply.locator(".error span")).to_have_text(message)

    server.reply(400).raw(json.dumps({"error": {"message": "Too <b>long</b>"}}).encode()).hang_up()
    chat.send("Hello")
    expect(chat.reply.locator(".error span")).to_have_text("Too <b>long</b>")
    server.reply(502).raw(b"<html>Bad gateway</html>").hang_up()
    retry("The server answered with status 502.")
    server.reply().raw(event({"error": {"message": "Device lost"}})).hang_up()
    retry("Device lost")
    garbled = server.reply().raw(b"data: {\n\n")
    retry("The server's reply is unreadable.")
    assert garbled.abandoned.wait(10)
    server.reply().say("Half").hang_up()
    retry("The connection was lost before the reply ended.")
    expect(chat.answers).to_have_text("Half")
    expect(chat.reply.locator(".versions")).to_have_count(0)

    chat.page.context.set_offline(True)
    retry("Cannot reach the server. Is it still running?")
    chat.page.context.set_offline(False)

    server.models = ["restarted"]
    server.reply().say("Long").finish("length")
    chat.send("Again")
    expect(chat.reply.locator(".note")).to_contain_text("Cut short")
    assert server.sent() == [("user", "Hello\n\nAgain")]
    assert server.requests[-1]["model"] == "restarted"


def test_the_view_follows_a_reply_until_the_reader_scrolls_away(chat, server):
    lines = "Line\n\n" * 60
    reply = server.reply().say(lines + "First end\n\n")
    chat.send("Go")
    expect(chat.page.get_by_text("First end")).to_be_in_viewport()
    chat.page.locator("#scroller").evaluate("node => node.scrollTo(0, 0)")
    reply.say(lines + "Second end\n\n")
    expect(chat.page.get_by_text("Second end")).to_be_attached()
    expect(chat.questions).to_be_in_viewport()
    chat.button("Go to the end").click()
    reply.say(lines + "Third end")
    expect(chat.page.get_by_text("Third end")).to_be_in_viewport()


def test_the_keyboard_alone_is_enough(chat, server):
    keys = chat.page.keyboard
    server.reply().say("A").finish()
    expect(chat.draft).to_be_focused()
    keys.press("Enter")
    keys.type("One")
    chat.draft.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    keys.press("Shift+Enter")
    keys.type("Two\n")
    chat.wait()
    assert server.sent() == [("user", "One\nTwo")]

    server.reply().say("B").finish()
    keys.press("Control+Shift+Enter")
    expect(chat.answers).to_have_text("B")
    keys.press("ArrowUp")
    expect(chat.field("Edited message")).to_be_focused()
    keys.press("Escape")
    expect(chat.draft).to_be_focused()
    keys.press("Control+Shift+O")
    expect(chat.answers).to_have_count(0)
    keys.press("Control+k")
    keys.type("two\n")
    expect(chat.answers).to_have_text("B")
    keys.press("Control+,")
    expect(chat.page.get_by_role("dialog", name="Settings")).to_be_visible()
    keys.press("Escape")
    expect(chat.draft).to_be_focused()
    assert len(server.requests) == 2
