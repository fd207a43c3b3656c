"""The page, as a user works it."""

from playwright.sync_api import Page, expect


class ChatPage:
    def __init__(self, page: Page, server):
        self.page = page
        self.server = server
        self.draft = page.get_by_role("textbox", name="Message", exact=True)
        self.questions = page.locator(".bubble")
        self.answers = page.locator(".answer")
        self.reply = page.locator(".reply").last
        self.titles = page.locator(".chat .name")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True).last

    def field(self, name):
        return self.page.get_by_label(name, exact=True)

    def send(self, text):
        self.draft.fill(text)
        self.button("Send").click()

    def wait(self):
        expect(self.reply).to_have_attribute("aria-busy", "false")

    def exchange(self, question, answer):
        self.server.reply().say(answer).finish()
        self.send(question)
        self.wait()
