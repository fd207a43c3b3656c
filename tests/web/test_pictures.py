"""Images in a message."""

import base64

from playwright.sync_api import expect
from scripted_server import ROOT

VISION = ROOT / "tests/data/vision"
SIZES = "images => Promise.all(images.map(async (i) => (await i.decode(), [i.naturalWidth, i.naturalHeight])))"
HAND_OVER = """async (field, kind) => {
  const data = new DataTransfer();
  const canvas = new OffscreenCanvas(4000, 1000);
  canvas.getContext("2d");
  data.items.add(new File([await canvas.convertToBlob()], "large.png", { type: "image/png" }));
  field.dispatchEvent(kind === "paste"
    ? new ClipboardEvent(kind, { clipboardData: data })
    : new DragEvent(kind, { dataTransfer: data, bubbles: true }));
}"""


def pick(chat, *names):
    with chat.page.expect_file_chooser() as chooser:
        chat.button("Add images").click()
    chooser.value.set_files([VISION / name for name in names])


def test_images_are_turned_sent_at_every_turn_and_kept(chat, server):
    pick(chat, "wide.png", "tall.jpg")
    expect(chat.page.locator("#attached img")).to_have_count(2)
    chat.exchange("What?", "The sea.")
    *images, words = first = server.sent()[0][1]
    assert words == {"type": "text", "text": "What?"}
    assert [base64.b64decode(part["image_url"]["url"].split(",")[1])[:2] for part in images] == [b"\xff\xd8"] * 2

    chat.exchange("And?", "Rain.")
    assert server.sent() == [("user", first), ("assistant", "The sea."), ("user", "And?")]
    chat.page.reload()
    shown = chat.page.locator(".question img")
    expect(shown).to_have_count(2)
    assert shown.evaluate_all(SIZES) == [[70, 31], [60, 97]]


def test_an_image_alone_is_a_message_and_can_be_taken_out(chat, server):
    pick(chat, "wide.png")
    expect(chat.button("Send")).to_be_enabled()
    chat.button("Remove the image").click()
    expect(chat.button("Send")).to_be_disabled()
    pick(chat, "wide.png")
    chat.exchange("", "The sea.")
    expect(chat.titles).to_have_text(["Image"])

    chat.button("Edit").click()
    chat.button("Remove the image").click()
    server.reply().say("Nothing.").finish()
    chat.page.keyboard.type("And now?")
    chat.page.keyboard.press("Enter")
    expect(chat.answers).to_have_text(["Nothing."])
    assert server.sent() == [("user", "And now?")]


def test_pasted_and_dropped_images_are_shrunk(chat):
    for kind in ("paste", "drop"):
        chat.draft.evaluate(HAND_OVER, kind)
    attached = chat.page.locator("#attached img")
    expect(attached).to_have_count(2)
    assert attached.evaluate_all(SIZES) == [[1280, 320]] * 2


def test_another_kind_of_file_is_named(chat):
    pick(chat, "chat.json", "wide.png")
    expect(chat.page.get_by_text("chat.json is not an image").first).to_be_visible()
    expect(chat.page.locator("#attached img")).to_have_count(1)
