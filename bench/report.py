"""Prints each row's mean and worst cases from rope_bench's JSON, and can rewrite docs/performance.md from them."""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import matplotlib.pyplot as plt
from results import ENGINES, FEATURES, SETUP, TABLES, Races, Row, against_engines, feature_rows, read

ROOT = Path(__file__).resolve().parent.parent
SIZES = ("decode", "chunk", "prefill", "beyond")
TYPES = ("f32", "f16", "bf16")
Runs = dict[str, Races]


def mean(row: Row, races: Races, with_worst: bool = True) -> str:
    ratios = [case.ratio for case in row.cases(races)]
    if not ratios:
        return "-"
    return f"{statistics.geometric_mean(ratios):.2f}" + (f" ({ratios[0]:.2f})" if with_worst and ratios[1:] else "")


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def by_compiler(rows: list[Row], runs: Runs) -> str:
    return table(["", *runs], ([row.label, *(mean(row, races) for races in runs.values())] for row in rows))


def by_feature(runs: Runs) -> str:
    return table(
        ["", *(f"{what}, {compiler.split()[0]}" for what in ("Speed", "Cost") for compiler in runs)],
        (
            [label, *(mean(row, races) for row in feature_rows(name) for races in runs.values())]
            for name, label in FEATURES.items()
        ),
    )


def by_shape(races: Races) -> str:
    rows = []
    for shape in dict.fromkeys(name.split("/")[2] for name in races if name.startswith("grid/")):
        floor, plain = (Row("", f"grid/.*/{shape}/f32/", theirs) for theirs in ("floor", "plain"))
        engines = (against_engines("", f"grid/.*/{shape}/{name}/") for name in TYPES)
        ns = statistics.geometric_mean(case.ours for case in floor.cases(races))
        ratios = (mean(row, races, with_worst=False) for row in (floor, plain, *engines))
        rows.append([shape.replace(",", ", "), f"{ns:,.0f}", *ratios])
    return table(["Shape", "f32 ns", "f32: floor", "f32: plain loop", *(f"{t}: fastest engine" for t in TYPES)], rows)


def overhead(races: Races) -> str:
    names = ["ropekit", *ENGINES.split("|")]
    rows = []
    for label, race in (("One pair, ns", "overhead/.*/split"), ("40x1x128, ns", "grid/decode/40x1x128/f32/split")):
        cases = (against_engines("", race, name).cases(races) for name in names)
        rows.append([label, *(f"{found[0].theirs:,.0f}" if found else "-" for found in cases)])
    return table(["", *names], rows)


def setup(runs: Runs) -> str:
    def figure(races: Races, name: str, unit: float) -> str:
        return f"{races['setup'][name] / unit:.{2 if unit == 1e6 else 0}f}" if "setup" in races else "-"

    return table(
        ["", *runs], ([label, *(figure(races, name, unit) for races in runs.values())] for label, name, unit in SETUP)
    )


def compilation(compilers: list[str]) -> str:
    """One f32 call, beside the intrinsics and the standard headers that it includes; the best of three each."""
    one_call = (ROOT / "tests/hosts/one_call.cpp").read_text()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.cpp"), Path(folder, "out.o")

        def run(compiler: str, text: str, *flags: str) -> str:
            source.write_text(text)
            return subprocess.check_output([compiler, "-std=c++17", f"-I{ROOT}/include", source, *flags], text=True)

        def seconds(compiler: str, text: str) -> float:
            start = time.perf_counter()
            run(compiler, text, "-O2", "-c", f"-o{output}")
            return time.perf_counter() - start

        for compiler in compilers:
            for header in ("rope.hpp", "ropekit/core.hpp"):
                call = re.sub(r"<rope\.hpp>|<ropekit/core\.hpp>", f"<{header}>", one_call)
                used = [Path(word) for word in run(compiler, call, "-MM").split() if word.endswith(".hpp")]
                names = set(re.findall(r"^#include <(\w+)>", "".join(p.read_text() for p in used), re.MULTILINE))
                includes = "".join(f"#include <{name}>\n" for name in sorted(names))
                includes += "#ifdef __x86_64__\n#include <immintrin.h>\n#else\n#include <arm_neon.h>\n#endif\n"
                alone, ours = map(min, zip(*((seconds(compiler, includes), seconds(compiler, call)) for _ in range(3))))
                code = int(subprocess.check_output(["size", output], text=True).splitlines()[1].split()[0])
                rows.append(
                    [compiler, f"`{header}`", f"{ours:.2f} s", f"{ours / alone:.1f}x", f"{code / 1024:.0f} KiB"]
                )
    return table(["Compiler", "Header", "Time", "Over its system headers alone", "Code"], rows)


def chart(races: Races) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ropekit"})
    figure, panels = plt.subplots(1, len(TYPES), figsize=(10, 3.4), sharey=True, layout="constrained")
    groups = (("two or more heads", "(?!1x)", 0, "#1f6fb4"), ("one head", "1x", 0.25, "#d9822b"))
    for panel, name in zip(panels, TYPES):
        for x, size in enumerate(SIZES):
            for label, heads, shift, colour in groups:
                ratios = [case.ratio for case in against_engines("", f"grid/{size}/{heads}.*/{name}/").cases(races)]
                panel.scatter(
                    [x + shift] * len(ratios), ratios, s=16, alpha=0.6, color=colour, label=None if x else label
                )
        panel.axhline(1, color="black", linewidth=0.8)
        panel.set(title=name, yscale="log")
        panel.set_xticks(range(len(SIZES)), SIZES)
        panel.set_yticks([0.5, 1, 2, 4, 8, 16, 32], ["0.5", "1", "2", "4", "8", "16", "32"])
        panel.minorticks_off()
        panel.grid(axis="y", alpha=0.3)
    panels[0].set_ylabel("fastest engine's time / ropekit's")
    panels[0].legend(loc="upper left")
    figure.savefig(ROOT / "docs/images/performance.svg", metadata={"Date": None, "Creator": None})


def print_summary(runs: Runs, worst: int) -> None:
    rows = [row for rows in TABLES.values() for row in rows] + [row for name in FEATURES for row in feature_rows(name)]
    for compiler, races in runs.items():
        print(f"== {compiler}: mean, then the worst cases as ratio, name, our ns / the other side's. x marks a cost.")
        for row in rows:
            if cases := row.cases(races):
                shown = (f"{c.ratio:.2f} {c.name.split('/', 1)[1]} {c.ours:.0f}/{c.theirs:.0f}" for c in cases[:worst])
                figure = mean(row, races, with_worst=False) + ("x" if row.is_cost else " ")
                print(f"{row.label:42.42} {figure:>6} | {' | '.join(shown)}")
    if any("setup" in races for races in runs.values()):
        print(setup(runs))


def write_page(runs: Runs, compiled: str) -> None:
    first = next(iter(runs.values()))
    sections = {name: by_compiler(rows, runs) for name, rows in TABLES.items()}
    sections.update(
        shapes=by_shape(first), overhead=overhead(first), features=by_feature(runs), setup=setup(runs), size=compiled
    )
    page = ROOT / "docs/performance.md"
    before, text = page.read_text(), r"<!-- (\w+) -->\n.*?<!-- end -->"
    page.write_text(
        re.sub(
            text,
            lambda m: f"<!-- {m[1]} -->\n{sections[m[1]]}\n<!-- end -->" if sections.get(m[1]) else m[0],
            before,
            flags=re.DOTALL,
        )
    )
    chart(first)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*", type=Path, help="a file for each compiler, then WebAssembly's")
    parser.add_argument("--compile", nargs="+", metavar="COMPILER", help="also measure compile time and code size")
    parser.add_argument("--worst", type=int, default=2, help="how many cases to print for each row")
    parser.add_argument("--write", action="store_true", help="rewrite the page's tables and its chart")
    arguments = parser.parse_args()
    if arguments.write and not arguments.results:
        parser.error("--write needs results")
    runs = read(arguments.results)
    print_summary(runs, arguments.worst)
    compiled = compilation(arguments.compile) if arguments.compile else ""
    print(compiled)
    if arguments.write:
        write_page(runs, compiled)


if __name__ == "__main__":
    main()
