"""Estimates the cycles of kernels' inner loops with llvm-mca, for CPUs that are not at hand.

    inner_loops.py avx512 'stream_tiles<1' 'Q4_K|IQ3_XXS'
    inner_loops.py i8mm 'multiply_panel<3' '256, 32' --trips 8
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


@dataclass(frozen=True)
class Processor:
    triple: str
    objdump: str
    build: str
    cpus: tuple[str, ...]
    jump: str  # up to its target
    byte_products: dict[str, int]  # the multiply-adds of each instruction
    float_products: dict[str, int]


X86 = Processor(
    triple="x86_64",
    objdump="objdump",
    build="build",
    cpus=("znver4", "alderlake"),
    jump=r"j\w+\s+",
    byte_products={rf"vp(maddubsw|dpbusd)\s.*%{size}mm\d+$": 16 << i for i, size in enumerate("xyz")},
    float_products={rf"vfn?madd\d+ps\s.*%{size}mm\d+$": 4 << i for i, size in enumerate("xyz")},
)
ARM = Processor(
    triple="aarch64",
    objdump="aarch64-linux-gnu-objdump",
    build="build/arm64",
    cpus=("cortex-x3", "cortex-a715"),
    jump=r"(?:b|b\.\w+|[ct]bn?z\s.*,)\s+",
    byte_products={r"^smmla": 32, r"^sdot": 16, r"^sm(ull|lal)2?\s+v\d+\.8h": 8},
    float_products={r"^fmla\s+v\d+\.4s": 4},
)

# For each set of ARM64, its file in isa/ and its type.
ARM_SETS = {"neon": ("neon", "Neon"), "dotprod": ("dotprod", "Dotprod"), "i8mm": ("dotprod", "I8mm")}

# llvm-mca would give a figure even for instructions that the CPU lacks.
LACKS = {"znver3": r"%zmm|vpdp", "znver4": r"\{vex\}", "alderlake": r"%zmm"}


@dataclass(frozen=True)
class Instruction:
    address: int
    text: str  # in a jump, without the target
    target: int | None
    byte_products: int
    float_products: int


Code = list[Instruction]


def parse_instruction(address: str, text: str, processor: Processor) -> Instruction:
    def count(products: dict[str, int]) -> int:
        return sum(number for pattern, number in products.items() if re.search(pattern, text))

    jump = re.fullmatch(rf"({processor.jump})([0-9a-f]+)", text)
    kept, target = (jump[1], int(jump[2], 16)) if jump else (text, None)
    return Instruction(int(address, 16), kept, target, count(processor.byte_products), count(processor.float_products))


def functions(listing: str, processor: Processor, patterns: list[re.Pattern[str]]) -> Iterator[tuple[str, Code]]:
    for symbol, body in re.findall(r"^[0-9a-f]+ <(.*)>:\n((?: .*\n)*)", listing, re.MULTILINE):
        name = short_name(symbol)
        if all(pattern.search(name) for pattern in patterns):
            lines = re.findall(r"^ +([0-9a-f]+):\s+(.*?)\s*(?:(?:<|# |//).*)?$", body, re.MULTILINE)
            code = [parse_instruction(address, text, processor) for address, text in lines]
            yield name, [each for each in code if not re.search(r"\bnop|xchg +%ax,%ax", each.text)]


def products(code: Code) -> list[Instruction]:
    """Of bytes if there are any, since floats then only scale the sums."""
    return [each for each in code if each.byte_products] or [each for each in code if each.float_products]


def multiply_adds(code: Code) -> int:
    return sum(each.byte_products or each.float_products for each in products(code))


def hottest_loop(code: Code) -> Code | None:
    spans = [(jump.target, jump.address) for jump in code if jump.target is not None and jump.target <= jump.address]
    loops = {span: [each for each in code if span[0] <= each.address <= span[1]] for span in spans}
    busy = [span for span, loop in loops.items() if multiply_adds(loop) > 0]
    innermost = [a for a in busy if not any(a != b and a[0] <= b[0] and b[1] <= a[1] for b in busy)]
    return max((loops[span] for span in innermost), key=multiply_adds, default=None)


def whole_function(code: Code, loop: Code, trips: int) -> Code:
    start = code.index(loop[0])
    return code[:start] + loop * trips + code[start + len(loop) :]


def assembly(code: Code) -> str:
    lines = (each.text if each.target is None else each.text + "loop" for each in code)
    # An address in the object file is not one that an assembler takes.
    return "loop:\n" + "".join("  " + re.sub(r"^(adrp\s+\w+,).*", r"\1 loop", line) + "\n" for line in lines)


def simulate(program: str, triple: str, cpu: str, source: str) -> tuple[float, float]:
    """The cycles that an iteration takes, and the least that the units which it needs would allow."""
    command = [program, f"-mtriple={triple}", f"-mcpu={cpu}", f"-iterations={ITERATIONS}", "-all-views=0"]
    report = subprocess.run([*command, "-summary-view"], input=source, capture_output=True, text=True)
    figures = re.search(r"Total Cycles: +(\d+).*Block RThroughput: +([\d.]+)", report.stdout, re.DOTALL)
    if report.returncode != 0 or not figures or "not a recognized processor" in report.stderr:
        sys.exit(f"error: {program} failed: {report.stderr.strip()}")
    return int(figures[1]) / ITERATIONS, float(figures[2])


def short_name(name: str) -> str:
    return re.sub(r"tovrin::(cpu::)?|\(anonymous namespace\)::|^void |\([^()]*\)$|(?<=\d)ul\b", "", name)


def find_object(name: str) -> tuple[Path, Processor, str]:
    """The file, whom it is for, and a pattern for the names of the set's own functions."""
    if Path(name).is_file():
        is_arm = Path(name).read_bytes()[18] == 183  # ELF's e_machine
        return Path(name), ARM if is_arm else X86, ""
    processor = ARM if name in ARM_SETS else X86
    file, own = ARM_SETS.get(name, (name.replace("-", "_"), ""))
    built = ROOT / processor.build / f"src/CMakeFiles/tovrin_backends.dir/backends/cpu/isa/{file}.cpp.o"
    if not built.is_file():
        sys.exit(f"error: there is neither {name} nor {built}")
    return built, processor, own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("object", help="an object file, or an instruction set that has been built")
    parser.add_argument("patterns", nargs="+", type=re.compile, metavar="pattern")
    parser.add_argument("--cpu", action="append", help=f"as llvm-mca names it. Default: {X86.cpus} or {ARM.cpus}")
    parser.add_argument("--trips", type=int, help="take the whole function, with this many trips of the loop")
    parser.add_argument("--show", action="store_true", help="print each loop")
    parser.add_argument("--program", default="llvm-mca")
    args = parser.parse_args()

    path, processor, own = find_object(args.object)
    listing = subprocess.check_output([processor.objdump, "-d", "-C", "--no-show-raw-insn", path], text=True)
    matching = list(functions(listing, processor, [re.compile(own), *args.patterns]))
    loops = [(name, code, loop) for name, code in matching if (loop := hottest_loop(code))]
    if not loops:
        sys.exit(f"error: {len(matching)} functions match, and none has a loop that multiplies")

    for name, code, loop in loops:
        timed = whole_function(code, loop, args.trips) if args.trips else loop
        source, work = assembly(timed), multiply_adds(timed)
        print(f"{name}\n  {len(timed)} instructions, {work} multiply-adds")
        for cpu in args.cpu or processor.cpus:
            if cpu in LACKS and re.search(LACKS[cpu], source):
                print(f"  {cpu:<12}cannot run it")
                continue
            cycles, _ = simulate(args.program, processor.triple, cpu, source)
            _, busy = simulate(args.program, processor.triple, cpu, assembly(products(timed)))
            print(
                f"  {cpu:<12}{cycles:6.1f} cycles, {work / cycles:5.1f} multiply-adds a cycle, {busy / cycles:.0%} busy"
            )
        if args.show:
            print(source)


if __name__ == "__main__":
    main()
