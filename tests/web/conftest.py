"""Runs the page in the Chromium on PATH, or in $TOVRIN_CHROMIUM."""

import os
import shutil

import pytest
from chat_page import ChatPage
from playwright.sync_api import expect, sync_playwright
from scripted_server import ScriptedServer

DISABLED = ("gpu", "quic", "background-networking", "component-update", "sync")
FLAGS = ["--no-first-run", *(f"--disable-{feature}" for feature in DISABLED)]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("TOVRIN_CHROMIUM") or shutil.which("chromium")
    assert program, "Install chromium, or name a browser in TOVRIN_CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server
        server.shutdown()
    assert server.strays == []


@pytest.fixture
def visit(browser, server):
    """`visit()` opens the page in a new profile. An exception, a breach of the policy or a foreign request fails."""
    contexts, faults = [], []

    def visit(url=server.url, script="", **options) -> ChatPage:
        origin = "/".join(url.split("/")[:3]) + "/"
        context = browser.new_context(**options)
        contexts.append(context)
        context.add_init_script(script or "0")
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        context.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        page = context.new_page()
        page.goto(url)
        return ChatPage(page, server)

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def chat(visit) -> ChatPage:
    return visit()
