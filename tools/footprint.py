#!/usr/bin/env python3
"""Measure a twin's time from start to first token, and its peak memory beside the file's size. For Linux.

footprint.py build/tovrin gemma.gguf -t 2
"""

import argparse
import json
import os
import subprocess
import sys
import time

MIB = 1 << 20
PROMPT = "a" * 14  # a twin spells it byte by byte, after BOS and a space: 16 tokens
PROMPT_TOKENS, REPLY_TOKENS = 512, 128


def run(command: list[str]) -> tuple[float, int]:
    """The seconds to the end of the process, and its peak resident bytes."""
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[1]} failed")
    return time.monotonic() - start, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("model")
    parser.add_argument("-t", "--threads", required=True)
    args = parser.parse_args()

    def command(name: str, *flags: str) -> list[str]:
        return [args.program, name, args.model, "-t", args.threads, *flags]

    first, second = (run(command("run", "--raw", "-p", PROMPT, "-n", "1"))[0] for _ in range(2))
    print(f"start to first token, and exit: {first:.2f} s, then {second:.2f} s")

    # The run has the default context. A plan for just the positions that it fills gives the state in use.
    plan = json.loads(subprocess.check_output(command("inspect", "--json", "-c", str(PROMPT_TOKENS + REPLY_TOKENS))))
    state = plan["plan"]["state_bytes"]
    _, peak = run(command("run", "--raw", "-p", "a" * (PROMPT_TOKENS - 2), "-n", str(REPLY_TOKENS), "--seed", "1"))
    size = os.path.getsize(args.model)
    print(f"file {size / MIB:.0f} MiB, state {state / MIB:.0f} MiB, peak {peak / MIB:.0f} MiB")
    print(f"peak less state: {(peak - state) / size:.3f} x the file")


if __name__ == "__main__":
    main()
