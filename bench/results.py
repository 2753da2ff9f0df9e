"""Reads rope_bench's JSON, and says which contenders' times make each ratio."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

# Nanoseconds by contender, and those by race.
Times = dict[str, float]
Races = dict[str, Times]

ENGINES = "ncnn|onnxruntime|xnnpack|ggml"
LAYOUTS = ("/tokens", "/heads", "")


def read(paths: list[Path]) -> dict[str, Races]:
    """By compiler. Of a contender's builds the faster counts. WebAssembly is Clang's work, so it joins that run."""
    runs: dict[str, Races] = {}
    for path in paths:
        result = json.loads(path.read_text())
        compiler = result["context"]["compiler"].replace("GNU", "GCC")
        if compiler == "wasm":
            compiler = next((name for name in runs if "Clang" in name), "Clang")
        for race in result["benchmarks"]:
            times = runs.setdefault(compiler, {}).setdefault(race["name"].split("/iterations")[0], {})
            for key, value in race.items():
                if isinstance(value, float) and not key.endswith("_time"):
                    name = key.split("@")[0]
                    times[name] = min(value, times.get(name, math.inf))
    return runs


@dataclass(frozen=True)
class Case:
    name: str
    ratio: float
    ours: float
    theirs: float


@dataclass(frozen=True)
class Row:
    """`theirs` over `ours`, in each race that `races` matches and each layout that `ours` ran in."""

    label: str
    races: str
    theirs: str
    ours: str = "ropekit"
    any_layout: bool = False  # The other side runs in whichever layout suits it best.
    is_cost: bool = False  # `ours` over `theirs`, so that lower is better.

    def cases(self, races: Races) -> list[Case]:
        """The worst first."""
        found = []
        for name, times in races.items():
            for layout in LAYOUTS if re.match(self.races, name) else ():
                pattern = f"({self.theirs})({'/.*' if self.any_layout else layout})?"
                theirs = min((t for key, t in times.items() if re.fullmatch(pattern, key)), default=None)
                ours = times.get(self.ours + layout)
                if ours and theirs:
                    found.append(Case(name + layout, ours / theirs if self.is_cost else theirs / ours, ours, theirs))
        return sorted(found, key=lambda case: case.ratio, reverse=self.is_cost)


def against_engines(label: str, races: str = "grid/", theirs: str = ENGINES, ours: str = "ropekit") -> Row:
    return Row(label, races, theirs, ours, any_layout=True)


def layout_costs(label: str, tokens_first: str, layout: str) -> list[Row]:
    return [
        Row(label, "layout/(within|beyond)/", tokens_first, layout, is_cost=True),
        Row("... from `malloc`", "layout/malloc/", tokens_first, layout, is_cost=True),
        Row("... and in f16", "layout/f16/", tokens_first, layout, is_cost=True),
    ]


def against_plain(label: str, races: str) -> list[Row]:
    return [Row(label, races, "plain"), Row("... out of place", races, "plain_out", "ropekit_out")]


FEATURES = {
    "norm": "`RmsNorm`, out of place",
    "norm_across_heads": "`RmsNormAcrossHeads`, out of place",
    "scale": "`Scale`",
    "f16_cache_write": "`to_slots`, into f16",
    "fp8_cache_write": "`to_slots`, into fp8",
    "shift": "`shift`",
    "fp8_shift": "`shift` of fp8 keys",
    "converted_from": "`converted_from`",
    "loaded_by": "`loaded_by`",
    "stored_by": "`stored_by`",
    "fused_qkv": "`apply_qk` on slices of a fused QKV",
    "batched_decode": "Batched decode, unrelated positions",
    "mrope": "M-RoPE",
    "interleaved_mrope": "Interleaved M-RoPE",
    "axial": "Axial RoPE",
    "computed": "`ComputedRope`",
    "cos_then_sin": "`TableRope`, `cos_then_sin`",
    "cos_sin_pairs": "`TableRope`, `cos_sin_pairs`",
    "full_rows": "`TableRope`, `full_rows`",
    "prepare": "`prepare`, a head at a time",
}

# The tables that have a column for each compiler, by their marker in the page.
TABLES = {
    "engines": [
        against_engines("The fastest engine in each case"),
        against_engines("... on seven further shapes", "other/"),
        against_engines("... with ropekit out of place", ours="ropekit_out"),
        against_engines("ncnn, both out of place", theirs="ncnn", ours="ropekit_out"),
        against_engines("ONNX Runtime, both out of place", theirs="onnxruntime", ours="ropekit_out"),
        against_engines("XNNPACK's operator, both out of place", theirs="xnnpack", ours="ropekit_out"),
        against_engines("ggml, both in place", theirs="ggml"),
        Row("XNNPACK's bare kernel, both in place", "grid/", "kernel"),
        Row("XNNPACK's bare kernel, both out of place", "grid/", "kernel_out", "ropekit_out"),
    ],
    "plain": [
        *against_plain("The grid, f32 and bf16", "grid/.*/(f32|bf16)/"),
        Row("The grid, f16", "grid/.*/f16/", "plain"),
        Row("Further shapes, f32 and bf16", "other/.*/(f32|bf16)/", "plain"),
        Row("Double", "double/", "plain"),
        *against_plain("One head", "best/1x"),
        *against_plain("Two to four heads", "best/[24]x"),
        *against_plain("Eight heads or more", "best/(8|32)x"),
        Row("Cold caches", "cold/", "plain"),
        *against_plain("AVX2", "avx2/"),
        *against_plain("Portable path", "portable/"),
        Row("... 32 heads, in place", "portable/32x", "plain"),
        *against_plain("WebAssembly", "wasm/"),
        Row("... 32 heads, in place", "wasm/32x", "plain"),
    ],
    "ggml": [
        Row("`apply_ggml` as a node of the graph", "ggml/op/", "ggml"),
        Row("... at 8x1x128 in f32", "ggml/op/plain/8x1x128/f32", "ggml"),
        Row("`apply_ggml` called directly", "ggml/op/", "ggml", "call"),
        Row("Shifting an f16 cache", "ggml/shift/.*/f16", "ggml"),
        Row("... by one amount", "ggml/shift/.*/f16", "ggml", "one_amount"),
        Row("Shifting a q8_0 cache", "ggml/shift/.*/q8_0", "ggml"),
        Row("... by one amount", "ggml/shift/.*/q8_0", "ggml", "one_amount"),
        Row("Qwen3's norm, rotation and key write, f16", "ggml/qwen3/.*/f16", "ggml"),
        Row("... q8_0", "ggml/qwen3/.*/q8_0", "ggml"),
    ],
    "memory": [
        Row("In place beyond L3, against the floor", "grid/beyond/", "floor"),
        Row("Out of place beyond L2, against `memcpy`", "layout/beyond/", "memcpy", "tokens_to_tokens"),
        Row("Two threads against one, tokens first", "threads/tokens/", "one", "two"),
        Row("Two threads against one, heads first", "threads/heads/", "one", "two"),
    ],
    "layouts": [
        *layout_costs("Heads first, in place", "tokens", "heads"),
        *layout_costs("Heads first, out of place", "tokens_to_tokens", "heads_to_heads"),
        *layout_costs("From tokens first to heads first", "tokens_to_tokens", "tokens_to_heads"),
        *layout_costs("From heads first to tokens first", "tokens_to_tokens", "heads_to_tokens"),
    ],
}


def feature_rows(name: str) -> tuple[Row, Row]:
    """Its speed against plain loops, and its time over the simplest call's."""
    label, races = FEATURES[name], f"feature/{name}/"
    return Row(label, races, "plain"), Row("... time over `apply`", races, "apply", is_cost=True)


# Label, contender, and the nanoseconds in the unit that the label names.
SETUP = [
    ("Building the table for 2^20 positions, ms", "table", 1e6),
    ("Making a `ComputedRope`, ns", "computed_rope", 1),
    ("`write_frequencies` from a `Config`, ns", "frequencies", 1),
    ("... from ggml's arguments, ns", "frequencies_ggml", 1),
    ("... from ggml's arguments with YaRN, ns", "frequencies_yarn", 1),
    ("`write_rows` to `cos_then_sin`, ns a row", "cos_then_sin", 4096),
    ("... to `cos_sin_pairs`", "cos_sin_pairs", 4096),
    ("... to `full_rows`, which are twice as long", "full_rows", 4096),
    ("... a copy of 128 values", "copy_rows", 4096),
    ("`convert_pairing` of 32 MiB, ms", "convert_pairing", 1e6),
    ("... a copy of them", "copy_weights", 1e6),
]
