#!/usr/bin/env python3
"""Race servers that take llama-server's flags, in alternating rounds, and print medians and ratios.

    serve_race.py -m qwen.gguf -t 2 --test clients "tovrin=build/tovrin serve" "llama.cpp=llama-server -fa on"

clients     total tokens a second of 8 streams at once, with their prompts, under llama-server's default sampler
follow-up   turns a second, for a short question after a conversation of --depth tokens
copy        decode speed while the model repeats a passage
story       decode speed with nothing to copy
json        decode speed under a JSON schema, as a share of the speed without it

The first server is the one judged. All stay up on loopback, and one works at a time.
"""

import argparse
import contextlib
import json
import random
import shlex
import socket
import statistics
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Fields = dict[str, Any]

SAMPLER = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "repeat_penalty": 1}
CLIENTS = 8
SUBJECTS = [
    "a lighthouse",
    "a lost dog",
    "the first snow",
    "a chess match",
    "a night train",
    "an old map",
    "two rivals",
]
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "born": {"type": "string", "format": "date"},
        "children": {"type": "integer", "minimum": 0, "maximum": 12},
        "mood": {"enum": ["calm", "angry", "glad"]},
        "story": {"type": "string", "maxLength": 120},
    },
    "required": ["name", "born", "children", "mood", "story"],
}


def post(url: str, body: Fields) -> bytes:
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return bytes(response.read())


def chat(url: str, *texts: str, **fields: Any) -> Fields:
    messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]
    return dict(json.loads(post(f"{url}/v1/chat/completions", {"messages": messages, **fields})))


def decode_speed(url: str, text: str, args: argparse.Namespace, **fields: Any) -> float:
    return float(chat(url, text, max_tokens=args.generate, **fields)["timings"]["predicted_per_second"])


def clients(url: str, seed: int, args: argparse.Namespace) -> float:
    def stream(client: int) -> int:
        prompt = random.Random(seed * CLIENTS + client).choices(range(300, 4000), k=args.prompt)
        body = {"prompt": prompt, "max_tokens": args.generate, "ignore_eos": True, "seed": client, **SAMPLER}
        events = post(f"{url}/v1/completions", body | {"stream": True, "stream_options": {"include_usage": True}})
        last = [line for line in events.splitlines() if b'"completion_tokens"' in line][-1]
        return int(json.loads(last.removeprefix(b"data: "))["usage"]["completion_tokens"])

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(stream, range(CLIENTS))) / (time.perf_counter() - start)


def follow_up(url: str, seed: int, args: argparse.Namespace) -> float:
    text = " ".join(map(str, range(args.depth)))
    text = text[: len(text) * args.depth // len(json.loads(post(f"{url}/tokenize", {"content": text}))["tokens"])]
    chat(url, text, max_tokens=1)
    start = time.perf_counter()
    usage = chat(url, text, "I see.", f"{seed}: and what comes next?", max_tokens=1)["usage"]
    seconds = time.perf_counter() - start
    new_tokens = usage["prompt_tokens"] - usage["prompt_tokens_details"]["cached_tokens"]
    print(f"  {new_tokens} of {usage['prompt_tokens']} tokens were new, in {seconds:.3f} s", file=sys.stderr)
    return 1 / seconds


def copy(url: str, seed: int, args: argparse.Namespace) -> float:
    words = (Path(__file__).resolve().parents[1] / "LICENSE").read_text().split()
    passage = " ".join(words[40 + seed % 8 * 120 :][:200])
    return decode_speed(url, f"Repeat this text word for word:\n\n{passage}", args, temperature=0)


def story(url: str, seed: int, args: argparse.Namespace) -> float:
    text = f"Write a long story about {SUBJECTS[seed % len(SUBJECTS)]}."
    return decode_speed(url, text, args, seed=seed, ignore_eos=True, **SAMPLER)


def constrained(url: str, seed: int, args: argparse.Namespace) -> float:
    schema = {"type": "array", "items": PERSON, "minItems": 20}
    text, fields = "Describe twenty people in JSON.", {"seed": seed, "ignore_eos": True, **SAMPLER}
    output = {"type": "json_schema", "json_schema": {"name": "people", "schema": schema}}
    return decode_speed(url, text, args, response_format=output, **fields) / decode_speed(url, text, args, **fields)


TESTS: dict[str, Callable[[str, int, argparse.Namespace], float]] = {
    "clients": clients,
    "follow-up": follow_up,
    "copy": copy,
    "story": story,
    "json": constrained,
}


@contextlib.contextmanager
def serving(command: list[str]) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(
        [*command, "--port", str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            while True:
                if server.poll() is not None:
                    sys.exit(f"{shlex.join(command)} ended with status {server.returncode}")
                with (
                    contextlib.suppress(urllib.error.URLError),
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health"),
                ):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("servers", nargs="+", metavar="NAME=COMMAND")
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("-t", "--threads", type=int, required=True)
    parser.add_argument("-p", "--prompt", type=int, default=64, help="tokens, for each of the clients")
    parser.add_argument("-n", "--generate", type=int, default=256)
    parser.add_argument("-d", "--depth", type=int, default=4096)
    parser.add_argument("--test", action="append", choices=TESTS, required=True)
    parser.add_argument("--warm-up", type=int, default=0, help="rounds that do not count")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    with contextlib.ExitStack() as stack:
        urls = {
            name: stack.enter_context(serving([*shlex.split(command), "-m", args.model, "-t", str(args.threads)]))
            for name, command in (server.split("=", 1) for server in args.servers)
        }
        judged, *others = urls
        for test in args.test:
            rounds = [
                {name: TESTS[test](urls[name], seed, args) for name in list(urls)[:: 1 - seed % 2 * 2]}
                for seed in range(args.warm_up + args.rounds)
            ][args.warm_up :]
            line = f"{test:10}" + "  ".join(f"{name} {statistics.median(r[name] for r in rounds):.3f}" for name in urls)
            for name in others:
                ratios = [speeds[judged] / speeds[name] for speeds in rounds]
                line += f"  {statistics.median(ratios):.3f}x {name} ({min(ratios):.2f} to {max(ratios):.2f})"
            print(line, flush=True)


if __name__ == "__main__":
    main()
