#!/usr/bin/env python3
"""Models the cycles that one head of width 128 takes on two Arm cores, for ropekit and for the plain loop.

It builds calls.cpp for AArch64, traces it under QEMU to find the instructions that one head runs, and gives those to
llvm-mca as a loop. The model has every load hit the first-level cache and every branch predicted, and it leaves out
the call's set-up. `.ci/run install` installs the tools.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
COMPILERS = {"GCC": ["aarch64-linux-gnu-g++"], "Clang": ["clang++-22", "--target=aarch64-linux-gnu"]}
CORES = {"N1": "neoverse-n1", "V2": "neoverse-v2"}
HEADS = 17  # As in calls.cpp. No other loop goes round this many times.
ITERATIONS = 100


class Case(NamedTuple):
    element: str
    pairing: str
    contender: str


Loops = dict[Case, list[str]]


def run(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def build(compiler: list[str], folder: Path) -> Path:
    command = [*compiler, "-std=c++23", f"-I{ROOT / 'include'}"]
    plain_flags = ["-O3", "-ffp-contract=fast", "-fopenmp-simd", "-DBENCH_BUILD=Baseline"]
    run(*command, *plain_flags, "-c", ROOT / "bench/plain.cpp", "-o", folder / "plain.o")
    run(*command, "-O2", "-static", HERE / "calls.cpp", folder / "plain.o", "-o", folder / "calls")
    return folder / "calls"


def disassemble(program: Path) -> tuple[dict[int, str], int]:
    """Returns the instruction at each address, with every branch going to `loop`, and the address of `mark`."""
    listing = run("llvm-objdump-22", "-d", "--no-show-raw-insn", "--mattr=+bf16", program)
    instructions = {
        int(address, 16): re.sub(r"0x[0-9a-f]+ <.*", "loop", text)
        for address, text in re.findall(r"^ +([0-9a-f]+):\s+(.*)", listing, re.MULTILINE)
    }
    (mark,) = re.findall(r"^([0-9a-f]+) <mark>:", listing, re.MULTILINE)
    return instructions, int(mark, 16)


def one_head(trace: list[int]) -> list[int]:
    """Returns the middle round of the longest loop that goes round once for each head, in each of one or two passes."""
    for passes in (1, 2):
        heads = []
        for address, count in Counter(trace).items():
            if count == passes * HEADS:
                visits = [index for index, visited in enumerate(trace) if visited == address]
                middles = range(HEADS // 2, count, HEADS)
                heads.append([step for middle in middles for step in trace[visits[middle] : visits[middle + 1]]])
        head = max(heads, key=len, default=[])
        if len(head) * HEADS >= len(trace) / 2:
            return head
    raise SystemExit("most of a traced call is not in a loop over its heads")


def head_loops(compiler: list[str]) -> Loops:
    with tempfile.TemporaryDirectory() as name:
        program, log = build(compiler, Path(name)), Path(name) / "trace"
        printed = run("qemu-aarch64", "-cpu", "max", "-singlestep", "-d", "exec,nochain", "-D", log, program)
        trace = [int(address, 16) for address in re.findall(r"\[\w+/(\w+)/", log.read_text())]
        instructions, mark = disassemble(program)
    marks = [index for index, address in enumerate(trace) if address == mark]
    calls = [trace[start:end] for start, end in zip(marks[::2], marks[1::2], strict=True)]
    return {
        Case(*line.split("\t")): [instructions[address] for address in one_head(call)]
        for line, call in zip(printed.splitlines(), calls, strict=True)
    }


def without_false_stalls(instruction: str) -> str:
    """Rewrites two things that llvm-mca overprices.

    It charges 100 cycles for a call, though the trace holds the callee's instructions. And in `st2 ..., [x0], #32` it
    makes x0 wait for the stored data, so that no two rounds of a loop overlap.
    """
    if instruction.split()[0] in ("bl", "ret"):
        return "b loop"
    return re.sub(r"\[(x\d+)\], (\S+).*", r"[\1]\nadd \1, \1, \2", instruction)


def cycles(loop: list[str], core: str) -> float:
    options = ["-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}", "-all-views=0", "-summary-view"]
    source = "\n".join(["loop:", *map(without_false_stalls, loop), ""])
    report = json.loads(run("llvm-mca-22", *options, "-json", text=source))
    return report["CodeRegions"][0]["SummaryView"]["TotalCycles"] / ITERATIONS


def cells(builds: list[Loops], case: Case, core: str) -> list[str]:
    """Returns ropekit's cycles from each compiler, then the plain loop's from the better one."""
    if core == CORES["N1"] and any("bfcvtn" in line for line in builds[0][case]):
        return ["n/a"] * (len(builds) + 1)
    plain = min(cycles(loops[case._replace(contender="plain")], core) for loops in builds)
    return [f"{count:.0f}" for count in [*(cycles(loops[case], core) for loops in builds), plain]]


def table(builds: list[Loops]) -> str:
    header = ["type", "pairing", *(f"{core}, {column}" for core in CORES for column in [*COMPILERS, "plain loop"])]
    rows = [header, ["---"] * 2 + ["---:"] * (len(header) - 2)]
    for case in builds[0]:
        if case.contender == "ropekit":
            figures = [cell for core in CORES.values() for cell in cells(builds, case, core)]
            rows.append([case.element, case.pairing, *figures])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def write_into(page: Path, text: str) -> None:
    before, start, rest = page.read_text(encoding="utf-8").partition("<!-- neon -->\n")
    _, end, after = rest.partition("<!-- end -->")
    if not end:
        raise SystemExit(f"{page} needs a line <!-- neon -->, and <!-- end --> after it")
    page.write_text(before + start + text + end + after, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="also put the table in docs/performance.md")
    parser.add_argument("--loops", action="store_true", help="also print the instructions of each head")
    arguments = parser.parse_args()
    builds = [head_loops(compiler) for compiler in COMPILERS.values()]
    if arguments.loops:
        for compiler, loops in zip(COMPILERS, builds, strict=True):
            for case, loop in loops.items():
                print(f"{compiler}, {', '.join(case)}: {len(loop)} instructions", *loop, sep="\n  ")
    text = table(builds)
    print(text, end="")
    if arguments.write:
        write_into(ROOT / "docs/performance.md", text)


if __name__ == "__main__":
    main()
