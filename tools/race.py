#!/usr/bin/env python3
"""Race engines that take llama-bench's flags, in alternating rounds, and print medians and ratios.

The first engine is the one judged: its ratio is over the other engine that comes closest, and is the median of
the rounds' ratios, so the figure holds when the machine's speed drifts.

    race.py -m gemma.gguf -t 2 "tovrin=build/tovrin bench" "llama.cpp=llama-bench -fa on" "ik=ik/llama-bench -rtr 1"

ik_llama.cpp's llama-bench cannot prefill at a depth. With -d, name its llama-sweep-bench instead.
With --images, the commands are `tovrin run` and llama-mtmd-cli, each with its own --image flags.
"""

import argparse
import json
import re
import shlex
import statistics
import subprocess
import sys
from pathlib import Path

Speeds = dict[str, float]  # tokens a second or images a minute, by test


def output_of(command: list[str]) -> tuple[str, str]:
    run = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if run.returncode:
        sys.exit(f"{shlex.join(command)} failed with status {run.returncode}: {run.stderr.strip()[-300:]}")
    return run.stdout, run.stderr


def test_name(prompt: int, generated: int, depth: int) -> str:
    name = "+".join(f"{kind}{count}" for kind, count in (("pp", prompt), ("tg", generated)) if count)
    return f"{name}@d{depth}" if depth else name


def measure_bench(command: list[str], args: argparse.Namespace) -> Speeds:
    depth = ["-d", str(args.depth)] if args.depth else []
    flags = ["-p", args.prompt, "-n", str(args.generate), "-r", str(args.repetitions), *depth, "-o", "json"]
    text, _ = output_of(command + flags)
    rows = json.loads(text[max(text.find("[\n"), 0) :])  # ik_llama.cpp logs to standard output first
    # On a GPU an engine's first samples can be far slower than the rest, which would spoil a mean.
    return {
        test_name(row["n_prompt"], row["n_gen"], row.get("n_depth", 0)): statistics.median(row["samples_ts"])
        for row in rows
    }


def measure_sweep(command: list[str], args: argparse.Namespace) -> Speeds:
    """The sweep fills the context one prompt at a time, and times every so-many-th step."""
    prompt = int(args.prompt) if args.prompt.isdecimal() else 0
    if not prompt or args.depth % prompt:
        sys.exit("llama-sweep-bench needs one prompt, and a depth that is a multiple of it")
    flags = ["-c", str(args.depth + prompt), "-ub", str(prompt), "-n", str(args.generate)]
    flags += ["--sweep-stride", str(max(args.depth // prompt, 1)), "-nrep", str(args.repetitions)]
    lines = "\n".join(output_of([*command, *flags, "--output-format", "jsonl"])).splitlines()
    row = next(row for row in (json.loads(line) for line in lines if '"speed_pp"' in line) if row["n_kv"] == args.depth)
    return {
        test_name(prompt, 0, args.depth): row["speed_pp"],
        test_name(0, args.generate, args.depth): row["speed_tg"],
    }


def measure_images(command: list[str], _: argparse.Namespace) -> Speeds:
    log = "".join(output_of([*command, "-p", "Hi", "-n", "1"]))
    times = [int(ms) for ms in re.findall(r"(?:encoded|encoding done) in (\d+) ms", log)]
    if not times:
        sys.exit(f"{shlex.join(command)} encoded no image")
    return {"images/min": 60_000 / statistics.median(times)}


def measure(name: str, command: list[str], args: argparse.Namespace) -> Speeds:
    method = measure_images if args.images else measure_sweep if "sweep" in Path(command[0]).name else measure_bench
    speeds = method([*command, "-m", args.model, "-t", str(args.threads)], args)
    print(f"  {name}:", ", ".join(f"{test} {speed:.2f}" for test, speed in speeds.items()), file=sys.stderr)
    return speeds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("engines", nargs="+", metavar="NAME=COMMAND")
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("-t", "--threads", type=int, required=True)
    parser.add_argument("-p", "--prompt", default="512", help="a length, or a list such as 512,1024")
    parser.add_argument("-n", "--generate", type=int, default=128)
    parser.add_argument("-d", "--depth", type=int, default=0)
    parser.add_argument("-r", "--repetitions", type=int, default=1, help="inside one run")
    parser.add_argument("--images", action="store_true", help="time the image encoder alone")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--need", action="append", default=[], metavar="TEST=RATIO", help="exit 1 below this ratio")
    args = parser.parse_args()

    engines = {name: shlex.split(command) for name, command in (engine.split("=", 1) for engine in args.engines)}
    rounds = [{name: measure(name, command, args) for name, command in engines.items()} for _ in range(args.rounds)]

    judged, *others = engines
    ratios = {}
    for test in rounds[0][judged]:
        medians = {name: statistics.median(speeds[name][test] for speeds in rounds) for name in engines}
        line = f"{test:14}" + "  ".join(f"{name} {speed:.2f}" for name, speed in medians.items())
        if others:
            by_round = {name: [speeds[judged][test] / speeds[name][test] for speeds in rounds] for name in others}
            closest, each = min(by_round.items(), key=lambda entry: statistics.median(entry[1]))
            ratios[test] = statistics.median(each)
            line += f"  {ratios[test]:.2f}x {closest} ({min(each):.2f} to {max(each):.2f})"
        print(line)
    sys.exit(any(ratios[test] < float(least) for test, least in (need.split("=") for need in args.need)))


if __name__ == "__main__":
    main()
