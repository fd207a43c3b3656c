"""Estimates the cycles of kernels' inner loops with llvm-mca, for CPUs that are not at hand.

    inner_loops.py avx512 'stream_tiles<1' 'Q4_K|IQ3_XXS'
    inner_loops.py some.o multiply_panel --cpu znver3 --show

A kernel is every function whose demangled name matches all of the patterns. Its hottest loop is taken to be the
innermost one with the most multiply-adds. llvm-mca runs that as straight-line code with every load hitting L1, so the
figures compare loops and say nothing about memory.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ITERATIONS = 200
REGISTER_BYTES = {"x": 16, "y": 32, "z": 64}

# llvm-mca would give a figure even for instructions that the CPU lacks.
LACKS = {"znver3": r"%zmm|vpdp", "znver4": r"\{vex\}", "alderlake": r"%zmm"}


@dataclass(frozen=True)
class Instruction:
    address: int
    text: str

    @property
    def target(self) -> int | None:
        jump = re.match(r"j\w+\s+([0-9a-f]+)\b", self.text)
        return int(jump[1], 16) if jump else None

    def multiply_adds(self, mnemonics: str, element_bytes: int) -> int:
        found = re.search(rf"\b(?:{mnemonics})\s.*%([xyz])mm\d+", self.text)
        return REGISTER_BYTES[found[1]] // element_bytes if found else 0


Loop = list[Instruction]


def multiply_adds(loop: Loop) -> int:
    """Of bytes if there are any, since floats then only scale the sums."""
    of_bytes = sum(instruction.multiply_adds("vpmaddubsw|vpdpbusd", 1) for instruction in loop)
    return of_bytes or sum(instruction.multiply_adds(r"vfn?madd\d+ps", 4) for instruction in loop)


def functions(listing: str) -> Iterator[tuple[str, list[Instruction]]]:
    for name, body in re.findall(r"^[0-9a-f]+ <(.*)>:\n((?: .*\n)*)", listing, re.MULTILINE):
        lines = re.findall(r"^ +([0-9a-f]+):\s+([^#<\n]*)", body, re.MULTILINE)
        yield name, [Instruction(int(address, 16), text.strip()) for address, text in lines]


def hottest_loop(code: list[Instruction]) -> Loop | None:
    spans = [(jump.target, jump.address) for jump in code if jump.target is not None and jump.target <= jump.address]
    loops = {span: [each for each in code if span[0] <= each.address <= span[1]] for span in spans}
    busy = [span for span, loop in loops.items() if multiply_adds(loop) > 0]
    innermost = [a for a in busy if not any(a != b and a[0] <= b[0] and b[1] <= a[1] for b in busy)]
    return max((loops[span] for span in innermost), key=multiply_adds, default=None)


def assembly(loop: Loop) -> str:
    lines = (each.text if each.target is None else each.text.split()[0] + " loop" for each in loop)
    return "loop:\n" + "".join(f"  {line}\n" for line in lines if not re.search(r"\bnop|xchg +%ax,%ax", line))


def cycles(program: str, cpu: str, source: str) -> float:
    command = [program, "-mtriple=x86_64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}", "-all-views=0", "-summary-view"]
    report = subprocess.run(command, input=source, capture_output=True, text=True)
    total = re.search(r"Total Cycles: +(\d+)", report.stdout)
    if report.returncode != 0 or not total or "not a recognized processor" in report.stderr:
        sys.exit(f"error: {program} failed: {report.stderr.strip()}")
    return int(total[1]) / ITERATIONS


def short_name(name: str) -> str:
    return re.sub(r"tovrin::(cpu::)?|\(anonymous namespace\)::|^void |\([^()]*\)$|(?<=\d)ul\b", "", name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("object", help="an object file, or an instruction set that has been built in build/")
    parser.add_argument("patterns", nargs="+", type=re.compile, metavar="pattern")
    parser.add_argument("--cpu", action="append", help="as llvm-mca names it; znver4 and alderlake by default")
    parser.add_argument("--show", action="store_true", help="print each loop")
    parser.add_argument("--program", default="llvm-mca")
    args = parser.parse_args()

    built = ROOT / f"build/src/CMakeFiles/tovrin_backends.dir/backends/cpu/isa/{args.object.replace('-', '_')}.cpp.o"
    path = Path(args.object) if Path(args.object).is_file() else built
    if not path.is_file():
        sys.exit(f"error: there is neither {args.object} nor {built}")
    listing = subprocess.check_output(["objdump", "-d", "-C", "--no-show-raw-insn", path], text=True)
    named = [(short_name(name), code) for name, code in functions(listing)]
    matching = [(name, code) for name, code in named if all(pattern.search(name) for pattern in args.patterns)]
    loops = [(name, loop) for name, code in matching if (loop := hottest_loop(code))]
    if not loops:
        sys.exit(f"error: {len(matching)} functions match, and none has a loop that multiplies")

    for name, loop in loops:
        source = assembly(loop)
        print(f"{name}\n  {len(source.splitlines()) - 1} instructions, {multiply_adds(loop)} multiply-adds")
        for cpu in args.cpu or ["znver4", "alderlake"]:
            if cpu in LACKS and re.search(LACKS[cpu], source):
                print(f"  {cpu:<12}cannot run it")
            else:
                estimate = cycles(args.program, cpu, source)
                print(f"  {cpu:<12}{estimate:6.1f} cycles, {multiply_adds(loop) / estimate:5.1f} multiply-adds a cycle")
        if args.show:
            print(source)


if __name__ == "__main__":
    main()
