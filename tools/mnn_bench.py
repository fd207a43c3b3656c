#!/usr/bin/env python3
"""Time MNN's own engine on an MNN folder, with as many of llama-bench's flags as race.py uses. Needs the MNN wheel.

    race.py -m FOLDER -t 2 "tovrin=build/tovrin bench" "mnn=tools/mnn_bench.py"
    mnn_bench.py -m FOLDER -t 2 -n 16 --prompts prompts.txt

With --prompts, it answers each line greedily as llm_demo would, and prints the median latency.
"""

import argparse
import json
import random
import statistics
import time
from pathlib import Path
from typing import Any

import MNN.llm


def load(folder: Path, threads: int) -> Any:
    model = MNN.llm.create(str(folder / "config.json"))
    model.set_config({"thread_num": threads, "sampler_type": "greedy", "memory": "low", "precision": "low"})
    model.load()
    return model


def generate(model: Any, tokens: list[int], most: int) -> tuple[int, float]:
    """Returns the reply's length and the seconds. The wheel's own timers crash on a reply that is not UTF-8."""
    model.reset()
    model.generate_init()
    start = time.perf_counter()
    return len(model._c_obj.generate(tokens, most)), time.perf_counter() - start


def speed(model: Any, prompt: int, reply: int) -> float:
    """MNN runs the model on every token of a reply, the last too, and here on one before them."""
    generated, seconds = generate(model, [random.randrange(256) for _ in range(prompt or 1)], reply)
    return (prompt or 1 + generated) / seconds


def latency(model: Any, line: str, most: int) -> float:
    return 1000 * generate(model, model.tokenizer_encode(model.apply_chat_template(line)), most)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-m", "--model", type=Path, required=True)
    parser.add_argument("-t", "--threads", type=int, required=True)
    parser.add_argument("-p", "--prompt", default="512")
    parser.add_argument("-n", "--generate", type=int, default=128)
    parser.add_argument("-r", "--repetitions", type=int, default=1)
    parser.add_argument("-o", "--output", choices=["json"])
    parser.add_argument("--prompts", type=Path)
    args = parser.parse_args()

    random.seed(1)
    model = load(args.model, args.threads)
    generate(model, list(range(32)), 2)  # to warm up
    if args.prompts:
        lines = filter(str.strip, args.prompts.read_text(encoding="utf-8-sig").splitlines())
        print(f"latency: median {statistics.median(latency(model, line, args.generate) for line in lines):.1f} ms")
        return
    tests = [(int(prompt), 0) for prompt in args.prompt.split(",")] + [(0, args.generate)]
    rows = [
        {"n_prompt": p, "n_gen": n, "samples_ts": [speed(model, p, n) for _ in range(args.repetitions)]}
        for p, n in tests
        if p or n
    ]
    print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
