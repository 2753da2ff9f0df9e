"""usage: gen_hf.py SPECS.jsonl OUT_DIR   One transformers case per line of SPECS."""
import json
import sys
from pathlib import Path

import transformers
from case_io import (
    error_ratio,
    f32_list,
    make_input,
    make_positions,
    rng_for,
    write_case,
)
from hf_peer import Peer, load_config


def build(spec):
    rng, grid = rng_for(spec["name"]), spec.get("grid")
    peer = Peer(load_config(spec["config"]), spec.get("layer_type"), spec.get("seq_len"), grid)
    assert peer.attn is not None, "head size must come from the model's own attention layer"
    expect = peer.measure()
    expect["inv_freq"] = f32_list(expect["inv_freq"])
    if grid:
        positions = [[(2 * i + 1) / n - 1 for i in rng.choice(n, 4, replace=False).tolist()] for n in grid]
    elif peer.vision:
        positions = make_positions(rng, 2, ((1, 10), (10, 40), (40, 110)))
    else:
        positions = make_positions(rng, peer.axes)
    x = make_input(rng, 4, peer.head_dim)
    notes = [spec["note"]] if "note" in spec else []
    case = {"name": spec["name"], "source": f"transformers {transformers.__version__}: {peer.source()}",
            "config_origin": spec["config_origin"], "config": spec["config"],
            "layer_type": spec.get("layer_type"), "seq_len": spec.get("seq_len")}
    if grid:
        case["grid"] = grid
    if peer.latent:
        case["softmax_scale_factor"] = round(peer.attn.scaling * peer.head_dim ** 0.5, 14)
        notes.append("The row is a whole query head: qk_nope_head_dim untouched elements, then the rotated part.")
    if peer.permutes:
        notes.append("The model's apply returns all even elements, then all odd ones; output is put back in input order.")
    if notes:
        case["note"] = " ".join(notes)
    case.update(expect=expect, positions=positions, input=x.tolist(), output=f32_list(peer(x, positions)))
    return case


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    dropped = 0
    for line in Path(sys.argv[1]).read_text().splitlines():
        spec = json.loads(line)
        try:
            case = build(spec)
            ratio, worst = error_ratio(case, 2.5e-7)
            assert ratio <= 1, f"float64 check failed, {ratio:.2f} of the allowance"
        except Exception as e:  # noqa: BLE001 (report it, and go on to the next case)
            dropped += 1
            print("DROPPED", spec["name"], type(e).__name__, str(e)[:300])
            continue
        write_case(sys.argv[2], case)
        e = case["expect"]
        print(f"{case['name']:36} {e['head_dim']} {e['rotary_dim']} +{e['rotary_offset']} {e['kind']:11} "
              f"af={e['attention_factor']:.5f} last={e['inv_freq'][-1]:.4g} err={worst:.1e} {case['source'].split(': ')[1][:28]}")
    sys.exit(1 if dropped else 0)
