"""Bochs runs the kernels of every instruction set, AVX-512 included, against the portable ones (checks.cpp)."""

import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("TOVRIN", ROOT / "build" / "tovrin")).resolve()
IMAGE = PROGRAM.parent / "tests" / "emulated"
DISK_ADDRESS = 0x200000 - 512  # where the disk would start in memory: see image.ld
DISK_BYTES = 32 * 16 * 63 * 512
SETS = ["avx2", "avx-vnni", "avx512-bw", "avx512"]
OPS = ["rows", "delta-net", *(f"attention-{k}-{v}" for k, v in itertools.product(["F16", "Q8_0"], repeat=2))]
AFFINE_FORMATS = ["A4_32", "A4_64", "A4_64H", "A4_128", "A8_32", "A8_64"]
FORMATS = [*(path.stem for path in (ROOT / "tests/data/quant").glob("*.blocks")), *AFFINE_FORMATS]

# Not optramimage, which scrambles an image of more than 128 KiB in Bochs 2.7.
SETTINGS = """
cpu: model=tigerlake, reset_on_triple_fault=0
megs: 32
display_library: term
sound: driver=dummy
ata0-master: type=disk, path=disk.bin, cylinders=32, heads=16, spt=63
boot: disk
port_e9_hack: enabled=1
panic: action=fatal
log: bochs.log
"""

pytestmark = [
    pytest.mark.skipif(not shutil.which("bochs"), reason="bochs is not installed"),
    pytest.mark.skipif(os.uname().sysname != "Linux" or os.uname().machine != "x86_64", reason="needs x86-64 Linux"),
]


def emulate(folder, disk):
    """Yields (set, check, effort) and the verdict of each check, until the image ends or the caller has enough."""
    (folder / "disk.bin").write_bytes(disk.ljust(DISK_BYTES, b"\0"))
    (folder / "bochsrc").write_text(SETTINGS)
    command = ["timeout", "--foreground", "-s", "KILL", "600", "bochs", "-q", "-f", "bochsrc"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    environment = os.environ | {"TERM": "vt100"}
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **pipes) as bochs:
        try:
            bochs.stdin.write(b"continue\nquit\n")  # Debian's build starts in its debugger
            bochs.stdin.close()
            output = ""
            for line in (raw.decode(errors="replace") for raw in bochs.stdout):
                output += line
                if found := re.fullmatch(r"(\S+) (\S+) (quick|thorough): (.*)\n", line):
                    yield found.groups()[:3], found[4]
                elif line == "end\n":
                    return
        finally:
            os.killpg(bochs.pid, 9)
    log = (folder / "bochs.log").read_text(errors="replace") if (folder / "bochs.log").exists() else ""
    pytest.fail(f"the image stopped early:\n{output[-1500:]}\n{log[-4000:]}")


def test_every_kernel_matches_the_portable_one(tmp_path):
    verdicts = dict(emulate(tmp_path, (IMAGE / "disk.bin").read_bytes()))
    assert {check: verdict for check, verdict in verdicts.items() if verdict != "ok"} == {}
    assert set(verdicts) == set(itertools.product(SETS, FORMATS + OPS, ["quick", "thorough"]))


def test_one_wrong_instruction_fails_every_set(tmp_path):
    """Turns each vfmadd231ps into vfnmadd231ps. The portable kernels have none."""
    disk = bytearray((IMAGE / "disk.bin").read_bytes())
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", IMAGE / "kernel_image"], text=True)
    for address in re.findall(r"^ *([0-9a-f]+):\s+vfmadd231ps ", listing, re.MULTILINE):
        start = int(address, 16) - DISK_ADDRESS
        disk[start + {0xC4: 3, 0x62: 4}[disk[start]]] ^= 0x04  # the opcode follows a VEX or an EVEX prefix

    quick = itertools.takewhile(lambda result: result[0][2] == "quick", emulate(tmp_path, disk))
    failed = {(name, check) for (name, check, _), verdict in quick if verdict != "ok"}
    assert failed >= set(itertools.product(SETS, ["F32", "attention-F16-F16", "delta-net"]))
