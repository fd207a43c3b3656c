"""No text becomes markup. These run without the server's policy, which would hide a failure of the page's own."""

import pytest
from playwright.sync_api import expect

HTML = [
    "<script>window.ran = 1</script>",
    '<img src="stray" onerror="window.ran = 1">',
    '<svg onload="window.ran = 1"></svg>',
    '<iframe src="stray"></iframe>',
    "<style>@import 'stray';</style>",
    '<form action="stray"><input name="draft" autofocus></form>',
    'Inline <b class="error">bold</b> and <a href="stray">link</a>',
    "After <code> comes <img/src=stray> and <strong/x>",
    "<!-- a comment -->",
    '<meta http-equiv="refresh" content="0;url=stray">',
]


@pytest.fixture(autouse=True)
def no_policy(server):
    server.policy = None


def tags(locator) -> set[str]:
    return set(locator.locator("*").evaluate_all("nodes => nodes.map(node => node.localName)"))


def test_html_is_shown_as_text_everywhere(visit, server):
    text = "\n\n".join(HTML)
    server.models = [HTML[1]]
    chat = visit()
    server.reply().think(text).say(text).finish()
    chat.send(text)
    chat.wait()
    for _ in ("as it came", "from storage"):
        chat.reply.locator("summary").click()
        for view in (chat.answers, chat.reply.locator(".thoughts .markdown")):
            expect(view.locator("p")).to_have_text(HTML)
            assert tags(view) == {"div", "p"}
        assert chat.questions.text_content() == text
        expect(chat.titles).to_contain_text(HTML[0])
        expect(chat.page.locator("#model-name")).to_have_text(HTML[1])
        assert chat.page.evaluate("window.ran") is None
        chat.page.reload()


def test_links_are_only_to_the_web_and_images_never_load(chat, server):
    target = server.url + "stray"
    refused = ["javascript:window.ran=1", "JaVa&#115;cript:window.ran=1", "data:text/html,x", "stray", "#key=x"]
    blocks = [f"[refused]({address}) ![refused]({address})" for address in refused]
    blocks += [f'[good]({target} "x\\" onclick=\\"y")', f"![<img src=stray>]({target})"]
    chat.exchange("Links", "\n\n".join(blocks))
    links = chat.answers.locator("a")
    expect(links).to_have_text(["good", "Image: <img src=stray>"])
    for link in links.all():
        attributes = link.evaluate("node => Object.fromEntries([...node.attributes].map(a => [a.name, a.value]))")
        assert attributes == {"href": target, "title": target, "target": "_blank", "rel": "noopener noreferrer"}
    assert tags(chat.answers) == {"div", "p", "a"}


def test_code_and_its_language_are_text(chat):
    languages = ["html", '"><img/src=stray>', "constructor", "__proto__"]
    chat.exchange("Code", "\n".join(f"```{language}\n{HTML[1]}\n```" for language in languages))
    expect(chat.answers.locator("figcaption")).to_have_text(languages)
    expect(chat.answers.locator("pre")).to_have_text([HTML[1]] * len(languages))
    assert tags(chat.answers.locator("pre")) == {"code", "span"}


def test_nesting_too_deep_to_parse_is_shown_plainly(chat):
    text = ">" * 20_000 + " deep"
    chat.exchange("Deep", text)
    assert chat.answers.text_content() == text
