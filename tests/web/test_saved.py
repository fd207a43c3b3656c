"""Saved chats, settings, models and the key."""

import re

from chat_page import ChatPage
from playwright.sync_api import expect


def test_chats_are_saved_searched_renamed_exported_and_deleted(chat):
    chat.exchange("Cats", "They purr")
    chat.button("New chat").click()
    chat.exchange("Dogs", "They bark")
    chat.draft.fill("Unsent")
    chat.page.evaluate("localStorage[Object.keys(localStorage)[0] + 'damaged'] = '{\"id\": \"x\"}'")
    chat.page.reload()
    expect(chat.titles).to_have_text(["Dogs", "Cats"])
    expect(chat.answers).to_have_text("They bark")
    expect(chat.draft).to_have_value("Unsent")

    chat.field("Search chats").fill("PURR")
    expect(chat.titles).to_have_text(["Cats"])
    chat.titles.click()
    expect(chat.draft).to_have_value("")
    chat.button("Rename chat").click()
    chat.page.keyboard.type("Felines\n")
    expect(chat.button("Felines")).to_be_focused()
    with chat.page.expect_download() as download:
        chat.button("Save as Markdown").click()
    assert download.value.path().read_text() == "# Felines\n\n## You\n\nCats\n\n## qwen3-4b\n\nThey purr\n"

    for undo in (True, False):
        chat.titles.hover()
        chat.button("Delete chat").click()
        expect(chat.answers).to_have_count(0)
        if undo:
            chat.button("Undo").click()
            expect(chat.answers).to_have_text("They purr")
    chat.page.reload()
    expect(chat.titles).to_have_text(["Dogs"])


def test_a_reply_goes_on_in_a_chat_that_is_not_open(chat, server):
    slow = server.reply().say("Slow")
    chat.send("First")
    expect(chat.answers).to_have_text("Slow")
    chat.button("New chat").click()
    chat.exchange("Second", "Quick")
    slow.say(" and steady")
    chat.button("First").click()
    expect(chat.answers).to_have_text("Slow and steady")
    chat.page.reload()
    expect(chat.answers).to_have_text("Slow and steady")
    expect(chat.reply).to_contain_text(re.compile("unfinished|connection was lost"))  # whichever the page saw first


def test_tabs_see_each_others_chats(chat, server):
    other = ChatPage(chat.page.context.new_page(), server)
    other.page.goto(server.url)
    other.exchange("There", "A")
    chat.button("There").click()
    other.exchange("More", "B")
    expect(chat.answers).to_have_text(["A", "B"])


def test_the_page_works_without_storage(visit):
    chat = visit(script="Object.defineProperty(window, 'localStorage', {get() { throw new Error('forbidden') }})")
    chat.exchange("Hello", "Hi")
    expect(chat.answers).to_have_text("Hi")
    expect(chat.page.get_by_role("status")).to_contain_text("not saved")


def test_settings_and_the_model_reach_the_request_and_are_remembered(visit, server):
    server.models = ["small", "large"]
    chat = visit()
    chat.field("Model").select_option("large")
    chat.field("Thinking").select_option("off")
    chat.button("Settings").click()
    for name, value in {"System prompt": "Be brief", "Temperature": "0", "Seed": "7", "Top-p": "3"}.items():
        chat.page.get_by_label(name).fill(value)
    chat.button("Close").click()
    expect(chat.page.get_by_label("Top-p")).to_be_focused()
    chat.page.get_by_label("Top-p").fill("0.5")
    chat.page.get_by_label("Theme").select_option("dark")
    chat.page.reload()
    expect(chat.page.locator("html")).to_have_css("color-scheme", "dark")
    chat.exchange("Hello", "Hi")
    assert server.sent()[0] == ("system", "Be brief")
    wanted = {"model": "large", "temperature": 0, "seed": 7, "top_p": 0.5}
    assert server.requests[-1].items() >= (wanted | {"chat_template_kwargs": {"enable_thinking": False}}).items()

    chat.button("Settings").click()
    chat.button("Reset sampling").click()
    chat.button("Close").click()
    chat.field("Thinking").select_option("auto")
    chat.exchange("Again", "Hi")
    assert server.requests[-1].keys() == {"model", "messages", "stream", "stream_options"}


def test_the_key_is_asked_for_until_it_is_right(visit, server):
    server.key = "right"
    chat = visit()
    dialog = chat.page.get_by_role("dialog")
    chat.button("Cancel").click()
    expect(chat.page.locator("#model-name")).to_have_text("Not connected")
    server.reply().say("Hi").finish()
    chat.send("Hello")
    for key, hint in (("wrong 中", "Enter the API key"), ("right", "refused that key")):
        expect(dialog).to_contain_text(hint)
        dialog.get_by_label("API key").fill(key)
        chat.page.keyboard.press("Enter")
    expect(chat.answers).to_have_text("Hi")

    chat.page.reload()
    expect(chat.page.locator("#model-name")).to_have_text("qwen3-4b")
    chat.button("Settings").click()
    chat.button("Forget the API key").click()
    chat.page.reload()
    expect(dialog).to_contain_text("Enter the API key")


def test_a_key_in_the_address_is_used_and_removed(visit, server):
    server.key = "a+b/c=&d"
    chat = visit(server.url + "#key=a+b/c=%26d")
    chat.exchange("Hello", "Hi")
    expect(chat.answers).to_have_text("Hi")
    assert chat.page.url == server.url


def test_an_app_that_shows_the_page_keeps_its_chats(visit):
    host = """
    window.items = new Map(%s);
    window.tovrinHost = {
      getItem: (key) => items.get(key),
      setItem: (key, value) => void items.set(key, value),
      removeItem: (key) => void items.delete(key),
      keys: () => JSON.stringify([...items.keys()]),
      saveFile: (name, text) => { window.savedFile = [name, text] },
    };
    for (const name of ["localStorage", "sessionStorage"]) Object.defineProperty(window, name, { value: null });
    """
    first = visit(script=host % "")
    first.exchange("Cats", "They purr")
    second = visit(script=host % first.page.evaluate("JSON.stringify([...items])"))
    expect(second.answers).to_have_text("They purr")
    second.button("Save as Markdown").click()
    assert second.page.evaluate("savedFile") == ["Cats.md", "# Cats\n\n## You\n\nCats\n\n## qwen3-4b\n\nThey purr\n"]
