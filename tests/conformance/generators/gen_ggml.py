"""usage: gen_ggml.py LIB_DIR LABEL SPECS.jsonl OUT_DIR   One call into libggml's CPU backend per line of SPECS.

LABEL names the build in each case's "source". "expect" is worked out here in float64 from the
arguments, and a case is written only if it reproduces what the library returned. A null in "freq_factors" is infinity.
"""
import ctypes as C
import json
import math
import os
import sys
from pathlib import Path

import numpy as np
from case_io import (
    error_ratio,
    f32_list,
    make_input,
    make_positions,
    rng_for,
    write_case,
)

MODES = {"norm": 0, "neox": 2, "mrope": 8, "vision": 24, "imrope": 40}
DEFAULTS = {"n_ctx_orig": 0, "freq_base": 10000.0, "freq_scale": 1.0, "ext_factor": 0.0, "attn_factor": 1.0,
            "beta_fast": 32.0, "beta_slow": 1.0, "freq_factors": None, "sections": None, "truncate": True, "n_offs": 0}
FLOATS = ("freq_base", "freq_scale", "ext_factor", "attn_factor", "beta_fast", "beta_slow")


class InitParams(C.Structure):
    _fields_ = [("mem_size", C.c_size_t), ("mem_buffer", C.c_void_p), ("no_alloc", C.c_bool)]


class Ggml:
    def __init__(self, lib_dir):
        self.libs = [C.CDLL(os.path.join(lib_dir, n), C.RTLD_GLOBAL) for n in ("libggml-base.so", "libggml-cpu.so")]
        self.version = C.string_at(self.call("ggml_version")).decode()

    def call(self, name, *args):
        fn = next(getattr(lib, name) for lib in self.libs if hasattr(lib, name))
        fn.restype = C.c_void_p
        return C.c_void_p(fn(*args))

    def tensor(self, ctx, array, *ne):
        kind = {"float32": 0, "int32": 26}[array.dtype.name]
        t = self.call(f"ggml_new_tensor_{len(ne)}d", ctx, kind, *map(C.c_int64, ne))
        C.memmove(self.call("ggml_get_data", t), array.tobytes(), array.nbytes)
        return t

    def rope(self, op, args, x, positions):
        ctx = self.call("ggml_init", InitParams(x.nbytes * 4 + (1 << 21), None, False))
        pos, ff = np.asarray(positions, np.int32), divisors(args)
        y = self.call(op, ctx, self.tensor(ctx, x, x.shape[1], 1, x.shape[0]), self.tensor(ctx, pos, pos.size),
                      self.tensor(ctx, np.float32(ff), len(ff)) if ff else None, args["n_dims"],
                      *([(C.c_int * 4)(*args["sections"])] if "multi" in op else []),
                      args["mode"], args["n_ctx_orig"], *(C.c_float(args[k]) for k in FLOATS))
        if args["n_offs"]:
            self.call("ggml_rope_set_offset", y, args["n_offs"])
        if not args["truncate"]:
            self.call("ggml_rope_set_truncate", y, False)
        graph = self.call("ggml_new_graph", ctx)
        self.call("ggml_build_forward_expand", graph, y)
        self.call("ggml_graph_compute_with_ctx", ctx, graph, 1)
        out = np.frombuffer(C.string_at(self.call("ggml_get_data", y), x.nbytes), np.float32).reshape(x.shape)
        self.call("ggml_free", ctx)
        return out


def divisors(args):
    return [math.inf if value is None else value for value in args["freq_factors"] or []]


def describe(op, args, head_dim):
    n, mode, sections = args["n_dims"], args["mode"], args["sections"]
    rotary_dim = head_dim if mode == MODES["vision"] else n
    i = step = np.arange(rotary_dim // 2)
    if sections:
        slot, ends = i % sum(sections), np.cumsum(sections)
        if mode == MODES["imrope"]:
            axis = np.where(slot < 3 * np.array(sections)[slot % 3], slot % 3, 3)
        else:
            axis = np.searchsorted(ends, slot, side="right")
        if mode == MODES["vision"]:
            follows_gap = (axis > 0) & (np.array(sections)[axis - 1] == 0)
            step = np.where(follows_gap, i, slot - (ends - sections)[axis])
    freq = args["freq_base"] ** (-2.0 * step / n) / np.array(divisors(args) or [1.0])
    keep, gain = 0.0, args["attn_factor"]
    if args["ext_factor"]:
        def pair_at(turns):
            with np.errstate(divide="ignore"):
                return n * np.log(np.divide(args["n_ctx_orig"], 2 * np.pi * turns)) / (2 * np.log(args["freq_base"]))
        low, high = pair_at(args["beta_fast"]), pair_at(args["beta_slow"])
        if args["truncate"]:
            low, high = np.floor(low), np.ceil(high)
        low, high = max(0, low), min(n - 1, high)
        keep = args["ext_factor"] * (1 - np.clip((i - low) / max(0.001, high - low), 0, 1))
        gain *= 1 - 0.1 * math.log(args["freq_scale"])
    freq = freq * (args["freq_scale"] * (1 - keep) + keep) * (-1 if op.endswith("back") else 1)
    expect = {"head_dim": head_dim, "rotary_dim": rotary_dim, "rotary_offset": args["n_offs"],
              "kind": "split_half" if mode else "interleaved",
              "inv_freq": [float(f"{v:.12g}") for v in freq], "attention_factor": gain}
    if sections:
        expect["axis_of_pair"] = axis.tolist()
    return expect


if __name__ == "__main__":
    lib, dropped = Ggml(sys.argv[1]), 0
    for line in Path(sys.argv[3]).read_text().splitlines():
        spec = json.loads(line)
        rng = rng_for(spec["name"])
        args = {"n_dims": spec["n_dims"], "mode": MODES[spec["mode"]], **{k: spec.get(k, v) for k, v in DEFAULTS.items()}}
        op = ("ggml_rope_multi" if args["sections"] else "ggml_rope_ext") + ("_back" if spec.get("back") else "")
        positions = make_positions(rng, 4 if args["sections"] else 1)
        if spec.get("negative"):
            positions = (-np.array(positions)).tolist()
        x = make_input(rng, 4, spec["head_dim"])
        case = {"name": spec["name"], "source": f"ggml {lib.version} ({sys.argv[2]}), CPU, F32: {op}", "op": op,
                "mode_name": spec["mode"], "args": args, **({"note": spec["note"]} if "note" in spec else {}),
                "expect": describe(op, args, spec["head_dim"]), "positions": positions, "input": x.tolist(),
                "output": f32_list(lib.rope(op, args, x, positions))}
        ratio, worst = error_ratio(case, 4e-6)
        print(f"{'ok' if ratio <= 1 else 'DROPPED':8}{spec['name']:32} ratio={ratio:.2f} err={worst:.1e}",
              "".join(map(str, case["expect"].get("axis_of_pair", []))))
        if ratio <= 1:
            write_case(sys.argv[4], case)
        dropped += ratio > 1
    sys.exit(1 if dropped else 0)
