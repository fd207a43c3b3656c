"""Keeps a static ARM64 glibc program from the system calls for which Android kills an app, such as Termux.

    android_syscalls.py PROGRAM

glibc makes these calls before main and in each new thread, with signals blocked, so no handler can step in. It does
without them on kernels that answer ENOSYS, and each call's instruction is replaced by that answer.
"""

import struct
import sys
from pathlib import Path

FORBIDDEN = {"set_robust_list": 99, "rseq": 293, "clone3": 435, "faccessat2": 439}

SYSTEM_CALL = 0xD4000001  # svc #0
ANSWER_ENOSYS = 0x928004A0  # mov x0, #-38
REACH = 16  # instructions from a call's number to the call


def call_number(instruction: int) -> int | None:
    """N, for `mov x8, #N` or `mov w8, #N`."""
    return instruction >> 5 & 0xFFFF if instruction & 0x7FE0001F == 0x52800008 else None


def main() -> None:
    path = Path(sys.argv[1])
    program = bytearray(path.read_bytes())
    words = struct.unpack_from(f"<{len(program) // 4}I", program)
    replaced = set()
    for at in (at for at, word in enumerate(words) if word == SYSTEM_CALL):
        numbers = (call_number(word) for word in reversed(words[at - REACH : at]))
        number = next((number for number in numbers if number is not None), None)
        if number in FORBIDDEN.values():
            struct.pack_into("<I", program, 4 * at, ANSWER_ENOSYS)
            replaced.add(number)
    if FORBIDDEN["set_robust_list"] not in replaced:
        sys.exit(f"error: {path} has no call of set_robust_list, which every static glibc program makes")
    path.write_bytes(program)


if __name__ == "__main__":
    main()
