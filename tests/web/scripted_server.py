"""A server on loopback that serves the page from the source tree, under a prefix, and replies as a test scripts it."""

import json
import mimetypes
import os
import queue
import select
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("TOVRIN", ROOT / "build" / "tovrin")).resolve()
PREFIX = "/behind/proxy/"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'"
)
END = object()


def event(value) -> bytes:
    return f"data: {json.dumps(value, ensure_ascii=False)}\n\n".encode()


class Reply:
    """What the server sends for one request. It waits, with the connection open, until the test adds more."""

    def __init__(self, status=200):
        self.status = status
        self.parts = queue.Queue()
        self.abandoned = threading.Event()

    def raw(self, data: bytes):
        self.parts.put(data)
        return self

    def say(self, text):
        return self.raw(event({"choices": [{"delta": {"content": text}, "finish_reason": None}]}))

    def think(self, text):
        return self.raw(event({"choices": [{"delta": {"content": None, "reasoning_content": text}}]}))

    def hang_up(self):
        self.parts.put(END)

    def finish(self, reason="stop"):
        usage = {"prompt_tokens": 48, "completion_tokens": 132, "prompt_tokens_details": {"cached_tokens": 30}}
        timings = {"prompt_per_second": 412.3, "predicted_per_second": 24.56, "predicted_n": 132}
        self.raw(event({"choices": [{"delta": {}, "finish_reason": reason}]}))
        self.raw(event({"choices": [], "usage": usage, "timings": timings}))
        self.raw(b"data: [DONE]\n\n").hang_up()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def begin(self, status, media_type):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        if self.server.policy:
            self.send_header("Content-Security-Policy", self.server.policy)
        self.end_headers()

    def answer(self, status, value):
        self.begin(status, "application/json")
        self.wfile.write(json.dumps(value).encode())

    def is_allowed(self):
        allowed = self.server.key is None or self.headers["Authorization"] == f"Bearer {self.server.key}"
        if not allowed:
            self.answer(401, {"error": {"message": "Invalid API key"}})
        return allowed

    def do_GET(self):
        name = self.path.removeprefix(PREFIX) or "index.html"
        if name == "v1/models":
            if self.is_allowed():
                self.answer(200, {"data": [{"id": model} for model in self.server.models]})
        elif name in self.server.files:
            self.begin(200, mimetypes.guess_type(name)[0])
            self.wfile.write(self.server.files[name].read_bytes())
        else:
            self.server.strays.append(self.path)
            self.answer(404, {})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != PREFIX + "v1/chat/completions":
            self.server.strays.append(self.path)
        elif self.is_allowed():
            self.server.requests.append(request)
            self.play(self.server.replies.get(timeout=10))

    def play(self, reply):
        self.begin(reply.status, "text/event-stream" if reply.status == 200 else "application/json")
        try:
            while not select.select([self.connection], [], [], 0)[0]:  # readable only once the page has hung up
                try:
                    part = reply.parts.get(timeout=0.05)
                except queue.Empty:
                    continue
                if part is END:
                    return
                self.wfile.write(part)
        except ConnectionError:
            pass
        reply.abandoned.set()


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"
        self.files = {path.name: path for path in (ROOT / "apps/web").glob("*.*")}
        self.files |= {f"vendor/{path.name}": path for path in (PROGRAM.parent / "apps/web/vendor").iterdir()}
        self.policy = POLICY
        self.key = None
        self.models = ["qwen3-4b"]
        self.replies = queue.Queue()
        self.requests = []
        self.strays = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reply(self, status=200) -> Reply:
        """Scripts the next request."""
        reply = Reply(status)
        self.replies.put(reply)
        return reply

    def sent(self) -> list[tuple[str, str]]:
        """The messages of the last request."""
        return [(message["role"], message["content"]) for message in self.requests[-1]["messages"]]
