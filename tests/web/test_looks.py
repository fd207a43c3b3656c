"""The layout on a desktop and a phone. Leaves pictures in build/screenshots, for a person to judge."""

import pytest
from playwright.sync_api import expect
from scripted_server import ROOT

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 860}},
    "phone": {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True},
}
ANSWER = """\
The **sieve of Eratosthenes** crosses out the multiples of each prime, up to `isqrt(n)`.

```python
def primes(n: int) -> list[int]:
    sieve = [False, False] + [True] * (n - 1)  # one flag for each number from 0 to n
    for i in range(2, isqrt(n) + 1):
        sieve[i * i :: i] = [False] * len(sieve[i * i :: i])
    return [i for i, prime in enumerate(sieve) if prime]
```

### How it compares

| Method | Time | Memory | Suits |
|---|---|---|---|
| Trial division | O(n√n) | Constant | Single numbers |
| Sieve | O(n log log n) | Proportional | Everything below a limit |

- Start at `i * i`, since smaller multiples are gone.
- For large limits, sieve in *segments*.
"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("screen", SCREENS)
def test_everything_fits_the_screen(visit, server, screen, scheme):
    def look(name):
        chat.page.screenshot(path=ROOT / "build" / "screenshots" / f"{screen}-{scheme}-{name}.png")
        for area in chat.page.locator("html, #scroller, #chat-list, dialog[open] form").all():
            assert area.evaluate("node => node.scrollWidth <= node.clientWidth"), (name, area)
        expect(chat.page.locator("#composer")).to_be_in_viewport(ratio=1)
        expect(chat.page.locator("#open-settings")).to_be_in_viewport(ratio=1)

    server.models = ["unsloth/Qwen3.6-35B-A3B-GGUF:UD-IQ3_XXS", "gemma-3-4b"]
    chat = visit(color_scheme=scheme, **SCREENS[screen])
    expect(chat.field("Model")).to_be_visible()
    red = chat.page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red < 128) == (scheme == "dark")
    look("welcome")

    server.reply(503).raw(b'{"error": {"message": "The queue is full. Try again shortly."}}').hang_up()
    chat.send("Unbroken" * 12)
    chat.wait()
    thinking = server.reply().think("The user wants a plan. First I should list the things that they might need. " * 3)
    chat.send("Plan a week in Lisbon")
    expect(chat.reply.get_by_text("Thinking…")).to_be_visible()
    look("thinking")
    thinking.say("Go.").finish()

    chat.button("New chat").click()
    server.reply().think("A sieve will do.").say(ANSWER).finish()
    chat.button("Write a Python function that finds prime numbers").click()
    chat.wait()
    look("reply")

    chat.button("Settings").click()
    look("settings")
    chat.button("Close").click()

    if screen == "phone":
        chat.draft.press("Enter")
        expect(chat.draft).to_have_value("\n")
        expect(chat.titles.first).to_be_hidden()
        chat.button("Chats").tap()
        look("chats")
        chat.titles.last.tap()
        expect(chat.titles.first).to_be_hidden()
        expect(chat.answers.last).to_have_text("Go.")
