"""Twelve clients, of which some are rude, on a server that has room for four."""

import collections
import json
import os
import random
import re
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from schemas import SUPPORTED

from serving import TEMPLATE, Server

ROOT = Path(__file__).resolve().parents[2]
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": SUPPORTED["scalars"], "strict": True}}]
PROBE = {"prompt": "The same every time", "max_tokens": 20, "temperature": 0, "ignore_eos": True}


def random_request(dice):
    """A path and a body. Prompts share their openings, and some are too long."""
    text = f"Opening {dice.randrange(3)}. " * dice.randrange(12) + dice.randbytes(dice.choice([4, 40, 150, 400])).hex()
    messages = [{"role": "user", "content": text}]
    schema = dice.choice([*SUPPORTED.values()])
    path, fields = dice.choice(
        [
            ("chat/completions", {"messages": messages, "logprobs": True, "top_logprobs": 3}),
            ("chat/completions", {"messages": messages, "json_schema": schema}),
            ("chat/completions", {"messages": messages, "tools": TOOLS, "tool_choice": "required"}),
            ("completions", {"prompt": text, "ignore_eos": True, "temperature": 0}),
            ("responses", {"input": text}),
            ("messages", {"messages": messages, "stop_sequences": ["a"]}),
            ("tokenize", {"content": text}),
            ("messages", {"messages": 1}),
        ]
    )
    limit = dice.choice([1, 10, 100, 400])
    return f"/v1/{path}", fields | {"stream": dice.random() < 0.5, "max_tokens": limit, "max_output_tokens": limit}


def client(server, seed, deadline, expected):
    dice, counts = random.Random(seed), collections.Counter()
    while time.monotonic() < deadline:
        path, body = random_request(dice)
        if dice.random() < 0.3:
            with server.send(path, body):
                time.sleep(dice.choice([0, 0.005, 0.05, 0.3]))
            counts["disconnected"] += 1
            continue
        is_probe = dice.random() < 0.1
        response = server.fetch("/v1/completions", PROBE) if is_probe else server.fetch(path, body)
        assert response.status in (200, 400, 503) and b'"server_error"' not in response.data * (response.status == 200)
        assert not is_probe or response.status == 503 or json.loads(response.data)["choices"] == expected
        counts[response.status] += 1
        time.sleep(0.05 * (response.status == 503))
    return counts


def test_memory_stays_flat_and_nothing_fails(request, tmp_path):
    (tmp_path / "template").write_text(TEMPLATE)
    model = ROOT / "tests/data/models/qwen35moe.gguf"
    flags = f"--port 0 -t 2 -np 4 -c 512 --max-queue 4 --device cpu --chat-template-file {tmp_path / 'template'}"
    command = [os.environ.get("TOVRIN", ROOT / "build/tovrin"), "serve", model, *flags.split()]
    deadline = time.monotonic() + request.config.getoption("seconds")
    sizes = []
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process:
        try:
            server = Server(process, None)
            expected = server.json("/v1/completions", PROBE)["choices"]
            with ThreadPoolExecutor(12) as pool:
                clients = [pool.submit(client, server, seed, deadline, expected) for seed in range(12)]
                while time.monotonic() < deadline:
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    sizes.append(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024)
                    assert server.fetch("/metrics").status == 200
                    time.sleep(0.5)
            counts = sum((each.result() for each in clients), collections.Counter())
        finally:
            process.terminate()
    messages = (tmp_path / "log").read_text()
    assert (process.returncode, re.findall("Sanitizer|failed", messages)) == (0, []), messages
    assert all(counts[outcome] > 0 for outcome in (200, 400, 503, "disconnected"))

    fifths = [statistics.median(sizes[len(sizes) * i // 5 : len(sizes) * (i + 1) // 5]) for i in range(5)]
    print(f"\n{command[0]}: {dict(counts)}; MiB in each fifth of the time: {[round(size, 1) for size in fifths]}")
    assert fifths[-1] < 1.1 * fifths[1] or not request.config.getoption("check_memory")
