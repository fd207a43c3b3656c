"""Starts `tovrin serve` on loopback, and makes a small model say what a test wants."""

import contextlib
import http.client
import json
import re
import shutil
import socket
import time
from pathlib import Path

import anthropic
import openai

# Asks for thinking as Qwen3.5's does, by opening it in the prompt.
TEMPLATE = """\
{% if tools %}{{ tools | tojson }} Call them in <tool_call>.{% endif %}
{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.reasoning_content }}{{ message.tool_call_id }}{{ message.content }}
{%- for call in message.tool_calls %}{{ call.id }}{{ call.function | tojson }}{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{{ '<think>\n' if enable_thinking or always_thinks }}{% endif %}"""

PHRASES = [
    "I ponder.\n</thi",
    "nk>\n\nWell é.",
    '\n<tool_call>\n{"name": "weather", "argum',
    'ents": {"city": "Oslo"}}\n</tool_call>',
    '\n<tool_call>\n{"name": "clock", "arguments": {}}\n</tool_call>',
    ' {"city": "Rome"}}\n</tool_call>',
    'clock", "arguments": {}}\n</tool_call>',
]
PONDER, WELL, CALL_START, CALL_END, SECOND_CALL, ARGUMENTS, NAME_AND_ARGUMENTS = range(256, 256 + len(PHRASES))
END = 296


def write_talker(source: Path, folder: Path) -> Path:
    """A copy of the small Qwen3 whose tokens are bytes and PHRASES."""
    shutil.copytree(source, folder)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["model"] |= {"vocab": {k: v for k, v in tokenizer["model"]["vocab"].items() if v < 256}, "merges": []}
    first = tokenizer["added_tokens"][0]
    texts = [*PHRASES, *(f"unused{i}" for i in range(256 + len(PHRASES), first["id"]))]
    phrases = [first | {"id": 256 + i, "content": text, "special": False} for i, text in enumerate(texts)]
    tokenizer["added_tokens"][:0] = phrases
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder


def say(*tokens) -> dict:
    """Fields that make the reply these tokens: each has a lower bias than the last, and is penalised once used."""
    biases = dict.fromkeys(range(END), -100) | {token: 100 - 30 * i for i, token in enumerate([*tokens, END])}
    return {"logit_bias": biases, "presence_penalty": 1000, "temperature": 0}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Server:
    def __init__(self, process, key):
        self.process = process
        line = process.stdout.readline().decode()
        assert (match := re.fullmatch(r"listening on (http://127\.0\.0\.1:(\d+))\n", line)), process.stderr.read()
        self.url, self.port = match[1], int(match[2])
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Strict clients check every answer against their own types.
        options = {"api_key": key or "none", "max_retries": 0, "timeout": 60, "_strict_response_validation": True}
        self.openai = openai.OpenAI(base_url=self.url + "/v1", **options)
        self.anthropic = anthropic.Anthropic(base_url=self.url, **options)
        self.stderr = ""

    def fetch(self, path, body=None, method=None, **headers):
        """Returns the response, with its bytes as `data`. A header's name has "_" for "-"."""
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        headers = self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, data, headers)
            response = connection.getresponse()
            response.data = response.read()
        return response

    def json(self, path, body=None, status=200, **headers):
        response = self.fetch(path, body, **headers)
        assert response.status == status, response.data
        return json.loads(response.data)

    def send(self, path, body) -> socket.socket:
        """Sends a request, and leaves its connection to the caller."""
        data = json.dumps(body).encode()
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sendall(f"POST {path} HTTP/1.1\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data)
        return connection

    def metric(self, name, label="") -> float:
        lines = self.fetch("/metrics").data.decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"tovrin_{name}{{{label}"))


@contextlib.contextmanager
def serving(tovrin, *args, key=None, status=0, **options):
    """Ends the server with SIGTERM, and checks that it left cleanly."""
    process = tovrin.start("serve", "--port", 0, "-t", 1, *args, **options)
    try:
        server = Server(process, key)
        yield server
    except BaseException:
        process.kill()
        print(process.communicate()[1].decode())
        raise
    process.terminate()
    server.stderr = tovrin.finish(process, status=status).stderr
