"""Times compilation, and rewrites the figures of docs/performance.md from rope_bench's JSON, one file per compiler."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).resolve().parent.parent
PEERS = ("ncnn", "onnxruntime", "ggml")
SIZES = ("decode", "chunk", "prefill", "beyond")
TYPES = ("f32", "f16", "bf16")
Races = dict[str, dict[str, float]]


@dataclass
class Case:
    """One shape, type, pairing and layout. Times are nanoseconds."""

    group: str
    size: str
    shape: str
    type: str
    layout: str
    times: dict[str, float]

    def own(self, name: str = "ropekit") -> float:
        return self.times[f"{name}/{self.layout}"]

    def best(self, *peers: str) -> float | None:
        """A peer runs in whichever layout suits it best."""
        return min((t for name, t in self.times.items() if name.split("/")[0] in peers), default=None)

    def over_peer(self, *peers: str, ours: str = "ropekit") -> float | None:
        best = self.best(*(peers or PEERS))
        return best and best / self.own(ours)

    def over_plain(self, build: str = "") -> float | None:
        counts = self.type != "f16" and f"plain{build}/{self.layout}" in self.times
        return self.own(f"plain{build}") / self.own(f"ropekit{build}") if counts else None

    def of_floor(self) -> float:
        return self.times["floor"] / self.own()


def cases_of(races: Races, group: str) -> list[Case]:
    return [
        Case(parts[0], parts[1], parts[2], parts[3], layout, times)
        for parts, times in ((name.split("/"), times) for name, times in races.items())
        for layout in ("tokens", "heads")
        if parts[0] == group and f"ropekit/{layout}" in times
    ]


def mean(ratios: Iterable[float | None], lowest: bool = False) -> str:
    known = [ratio for ratio in ratios if ratio]
    if not known:
        return "-"
    return f"{statistics.geometric_mean(known):.2f}" + (f" ({min(known):.2f})" if lowest else "")


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def one_head(case: Case) -> bool:
    return case.shape.startswith("1x")


def summary(runs: dict[str, Races]) -> str:
    def peer_or_floor(cases: list[Case]) -> str:
        met = [ratio >= 2 or c.of_floor() >= 0.9 for c in cases if (ratio := c.over_peer())]
        return f"{sum(met)} of {len(met)}"

    rows: list[tuple[str, str, str, Callable[[list[Case]], str]]] = [
        ("Fastest peer", "4", "grid", lambda cs: mean((c.over_peer() for c in cs), True)),
        ("Cases at 2x that peer or 0.9 of the floor", "all", "grid", peer_or_floor),
        ("Plain loop, f32 and bf16", "2", "grid", lambda cs: mean(c.over_plain() for c in cs)),
        (
            "... two or more heads",
            "(1)",
            "grid",
            lambda cs: mean((c.over_plain() for c in cs if not one_head(c)), True),
        ),
        ("... one head", "(0.8)", "grid", lambda cs: mean((c.over_plain() for c in cs if one_head(c)), True)),
        ("Plain loop, both on AVX2", "1.5 (1)", "grid", lambda cs: mean((c.over_plain("_avx2") for c in cs), True)),
        (
            "Floor, beyond cache",
            "(0.9)",
            "grid",
            lambda cs: mean((c.of_floor() for c in cs if c.size == "beyond"), True),
        ),
        (
            "ncnn, both out of place",
            "",
            "grid",
            lambda cs: mean((c.over_peer("ncnn", ours="out_of_place") for c in cs), True),
        ),
        (
            "ONNX Runtime, both out of place",
            "",
            "grid",
            lambda cs: mean((c.over_peer("onnxruntime", ours="out_of_place") for c in cs), True),
        ),
        ("Fastest peer, shapes not tuned on", "", "other", lambda cs: mean((c.over_peer() for c in cs), True)),
        ("Plain loop, shapes not tuned on", "", "other", lambda cs: mean((c.over_plain() for c in cs), True)),
        ("Plain loop, double", "", "double", lambda cs: mean((c.over_plain() for c in cs), True)),
    ]
    return table(
        ["Against", "Target", *runs],
        (
            [label, target, *(figure(cases_of(races, group)) for races in runs.values())]
            for label, target, group, figure in rows
        ),
    )


def by_shape(races: Races) -> str:
    grid = cases_of(races, "grid")
    rows = []
    for shape in dict.fromkeys(case.shape for case in grid):
        cases = [case for case in grid if case.shape == shape]
        f32 = [case for case in cases if case.type == "f32"]
        rows.append(
            [
                shape.replace(",", ", "),
                f"{statistics.geometric_mean(c.own() for c in f32):,.0f}",
                mean(c.of_floor() for c in f32),
                mean(c.over_plain() for c in f32),
                *(mean(c.over_peer() for c in cases if c.type == name) for name in TYPES),
            ]
        )
    return table(
        ["Heads x seq x width", "f32 ns", "f32: floor", "f32: plain loop", *(f"{t}: fastest peer" for t in TYPES)], rows
    )


def by_peer(races: Races) -> str:
    grid = cases_of(races, "grid")
    empty, decode = cases_of(races, "overhead")[0], grid[0]
    rows = []
    for peer in PEERS:
        overhead, whole = empty.best(peer), decode.best(peer)
        if overhead and whole:
            rows.append(
                [
                    peer,
                    *(mean(c.over_peer(peer) for c in grid if c.type == name) for name in TYPES),
                    f"{overhead:.0f} of {whole:.0f} ns",
                ]
            )
    rows.append(["ropekit", "", "", "", f"{empty.own():.0f} of {decode.own():.0f} ns"])
    return table(["Peer", *TYPES, f"Call overhead in {decode.shape}, f32"], rows)


def operations(races: Races) -> str:
    runs = [times for name, times in races.items() if name.startswith("operations/")]
    targets = {"mrope": "1.3", "norm": "1.6", "shift": "1.1", "caller_table": "1.2", "caller_table_pairs": "1.2"}
    rows = []
    for name in (key for key in runs[0] if "/" not in key and key != "apply"):
        cost = [times[name] / times["apply"] for times in runs]
        gain = mean((times.get(f"{name}/steps", 0) / times[name] for times in runs), True)
        rows.append([name.replace("_", " "), targets.get(name, ""), f"{mean(cost)} ({max(cost):.2f})", gain])
    return table(["Operation", "Target", "Time over in-place (worst)", "Speed over separate steps (worst)"], rows)


def the_rest(races: Races) -> str:
    build, setup, growth = races["table_building"], races["setup"], races["growth"]
    rows = [
        [f"Two threads over one, 32x512x128, {layout} first", f"{races[key]['one'] / races[key]['two']:.2f}x"]
        for layout in ("tokens", "heads")
        if (key := f"threads/32x512x128/{layout}")
    ]
    rows.append(["Time for 81,920 tokens over 8,192 (32 heads of 128)", f"{growth['81920'] / growth['8192']:.1f}x"])
    rows.append(
        [
            "Building the table, width 128, 2^20 positions",
            f"{build['ropekit'] / 1e6:.1f} ms; an f32 row per position takes {build['libm'] / build['ropekit']:.0f}x as long",
        ]
    )
    for name in ("rows/cos_then_sin", "rows/cos_sin_pairs", "rows/full"):
        rows.append(
            [
                f"`write_rows`, width 128, {name.split('/')[1].replace('_', ' ')}",
                f"{setup[name] / 4096:.0f} ns a row; copying 128 values takes {setup['rows/copy'] / 4096:.0f}",
            ]
        )
    rows.append(
        [
            "`convert_pairing`, 32 MiB",
            f"{setup['weights/convert_pairing'] / 1e6:.1f} ms; a copy takes {setup['weights/copy'] / 1e6:.1f}",
        ]
    )
    return table(["What", "Measured"], rows)


def compilation(compilers: list[str]) -> str:
    """One f32 call beside <immintrin.h> (or <arm_neon.h>) and our standard headers alone; the best of five each."""
    text = "".join(path.read_text() for path in (ROOT / "include").rglob("*.hpp"))
    includes = "".join(
        f"#include <{name}>\n" for name in sorted(set(re.findall(r"^#include <(\w+)>", text, re.MULTILINE)))
    )
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        baseline, output = Path(folder, "baseline.cpp"), Path(folder, "out.o")
        baseline.write_text(
            includes + "#ifdef __x86_64__\n#include <immintrin.h>\n#else\n#include <arm_neon.h>\n#endif\n"
        )

        def seconds(compiler: str, source: Path) -> float:
            start = time.perf_counter()
            subprocess.run([compiler, "-std=c++17", "-O2", f"-I{ROOT}/include", "-c", source, "-o", output], check=True)
            return time.perf_counter() - start

        for compiler in compilers:
            pairs = [
                (seconds(compiler, baseline), seconds(compiler, ROOT / "tests/hosts/one_call.cpp")) for _ in range(5)
            ]
            alone, ours = map(min, zip(*pairs))
            code = int(subprocess.check_output(["size", output], text=True).splitlines()[1].split()[0])
            rows.append([compiler, f"{ours:.2f} s", f"{ours / alone:.1f}x", f"{code / 1024:.0f} KiB"])
    return table(["Compiler", "Time", "Over the headers alone (target 3x)", "Code (target 64 KiB)"], rows)


def chart(races: Races) -> None:
    grid = cases_of(races, "grid")
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ropekit"})
    figure, panels = plt.subplots(1, len(TYPES), figsize=(10, 3.4), sharey=True, layout="constrained")
    for panel, name in zip(panels, TYPES):
        for x, size in enumerate(SIZES):
            for shift, single, colour in ((0, False, "#1f6fb4"), (0.25, True, "#d9822b")):
                ratios = [
                    r for c in grid if (c.type, c.size, one_head(c)) == (name, size, single) and (r := c.over_peer())
                ]
                label = ("one head" if single else "two or more heads") if x == 0 else None
                panel.scatter([x + shift] * len(ratios), ratios, s=16, alpha=0.6, color=colour, label=label)
        panel.axhline(1, color="black", linewidth=0.8)
        panel.set(title=name, yscale="log")
        panel.set_xticks(range(len(SIZES)), SIZES)
        panel.set_yticks([0.5, 1, 2, 4, 8, 16, 32], ["0.5", "1", "2", "4", "8", "16", "32"])
        panel.minorticks_off()
        panel.grid(axis="y", alpha=0.3)
    panels[0].set_ylabel("fastest peer's time / ropekit's")
    panels[0].legend(loc="upper left")
    figure.savefig(ROOT / "docs/images/performance.svg", metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="each named after its compiler's command")
    paths = parser.parse_args().results
    runs: dict[str, Races] = {}
    for path in paths:
        result = json.loads(path.read_text())
        runs[result["context"]["compiler"]] = {
            race["name"].split("/iterations")[0]: {
                k: v for k, v in race.items() if isinstance(v, float) and not k.endswith("_time")
            }
            for race in result["benchmarks"]
        }
    first = next(iter(runs.values()))
    sections = {
        "summary": summary(runs),
        "shapes": by_shape(first),
        "peers": by_peer(first),
        "operations": operations(first),
        "rest": the_rest(first),
        "compilation": compilation([path.stem for path in paths]),
    }
    page = ROOT / "docs/performance.md"
    page.write_text(
        re.sub(
            r"<!-- (\w+) -->.*?<!-- end -->",
            lambda m: f"<!-- {m[1]} -->\n{sections[m[1]]}\n<!-- end -->",
            page.read_text(),
            flags=re.DOTALL,
        )
    )
    chart(first)


if __name__ == "__main__":
    main()
