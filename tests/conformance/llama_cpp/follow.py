"""Brings graphs.json and docs/gguf.md up to a llama.cpp source tree.

Builds the graph of every architecture under every variant of models.json, records each layer's RoPE node, and lists
what is new, what changed and what ropekit reads wrongly.
"""
import argparse
import json
import os
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
GRAPHS = HERE / "graphs.json"
MODELS = json.loads((HERE / "models.json").read_text())
USUAL_ARGS = {"truncate": True, "freq_scale": 1, "ext_factor": 0, "attn_factor": 1, "beta_fast": 32, "beta_slow": 1,
              "sections": [0, 0, 0, 0], "n_offs": 0, "freq_factors": "", "softmax_factor": 1, "n_ctx_orig": 0}
OTHER_HEADS = re.compile("index|idx|lid_|compressor")  # Sparse attention's own heads, which are left to the engine.


class NotRun(Exception):
    """llama.cpp refused the model."""


def compile_program(output, *arguments):
    subprocess.run([os.environ.get("CXX", "c++"), "-std=c++23", *arguments, "-o", output], check=True)


def build_probe(source, build, jobs):
    unused = [f"-DLLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP")]
    subprocess.run(["cmake", "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=None", "-DBUILD_SHARED_LIBS=ON",
                    "-DGGML_NATIVE=OFF", "-DGGML_OPENMP=OFF", *unused], check=True)
    subprocess.run(["cmake", "--build", build, "--target", "llama", "-j", str(jobs)], check=True)
    includes = [f"-I{source / folder}" for folder in ("include", "src", "ggml/include")]
    compile_program(build / "probe", HERE / "probe.cpp", *includes, f"-L{build}/bin", f"-Wl,-rpath,{build}/bin",
                    "-lllama", "-lggml", "-lggml-base")


def entries_of(architecture, variant):
    """Later entries replace earlier ones, and null removes one."""
    entries = MODELS["needed_to_load"] | MODELS["common"]
    for group in MODELS["groups"]:
        if architecture in group["architectures"].split():
            entries |= group["keys"]
    return {key: value for key, value in (entries | MODELS["variants"][variant]).items() if value is not None}


def probe_input(name, entries):
    architecture = name.partition(":")[0]
    tokens = [f"t{i}" for i in range(entries["vocab_size"])]
    keys = {"general.architecture": architecture, "tokenizer.ggml.model": "test", "tokenizer.ggml.tokens": tokens}
    model = {"keys": keys, "tensors": []}
    for key, value in entries.items():
        if key.endswith(".weight"):
            model["tensors"].append(key)
        elif key == "target":
            model["target"] = probe_input(value, entries_of(value, "plain"))
        else:
            if isinstance(value, dict):
                value = [value["each"][i % len(value["each"])] for i in range(entries["block_count"])]
            keys[key[1:] if key.startswith("/") else f"{architecture}.{key}"] = value
    return model


def run_probe(probe, architecture, entries):
    done = subprocess.run([probe], input=json.dumps(probe_input(architecture, entries)), capture_output=True, text=True,
                          check=False, env=os.environ | {"GGML_NO_BACKTRACE": "1"})
    if done.returncode != 0:
        raise NotRun(done.stderr.strip().partition("\n")[0] or f"exit status {done.returncode}")
    return json.loads(done.stdout)


def layer_of(node):
    """llama.cpp names most nodes "name-LAYER", and weights "blk.LAYER.name"."""
    return next((int(found[1]) for name in node["names"] if (found := re.search(r"(?:-|^blk\.)(\d+)\b", name))), None)


def rounded(value):
    return float(f"{value:.7g}") if isinstance(value, float) else value


def rotation_of(node):
    """Some graphs rotate a view of the head's last elements, and others give the op an offset."""
    args = {key: rounded(value) for key, value in node["args"].items()} | {"head_dim": node["width"]}
    if node["start_in_head"] + node["width"] == node["head_stride"]:
        args |= {"head_dim": node["head_stride"], "n_offs": args["n_offs"] + node["start_in_head"]}
    if args["mode"] & 8 and not any(args["sections"]):
        raise NotRun("ggml would abort on a node with four axes and no sections")
    if args["ext_factor"] == 0:
        args |= {"n_ctx_orig": 0, "beta_fast": 32, "beta_slow": 1}
    return args


def softmax_scales(graph):
    return {layer_of(node): node["scale"] for node in graph["softmaxes"] if "kq" in node["names"][0]}


def read_layers(probe, name, variant):
    """For each layer, the distinct rotations of its queries and keys (usually one or none), and whether it slides."""
    entries = entries_of(name, variant)
    graph = run_probe(probe, name, entries)
    unscaled = {key: value for key, value in entries.items() if not key.startswith("rope.scaling.")}
    scales = softmax_scales(graph)
    plain_scales = softmax_scales(run_probe(probe, name, unscaled)) if "yarn" in entries.values() else scales
    nodes = [node for node in graph["ropes"] if not OTHER_HEADS.search(" ".join(node["names"]))]
    layers = [{} for _ in range(max([graph["layers"]] + [layer_of(node) + 1 for node in nodes]))]
    # A DeepSeek-style key's rotated part has a narrower head of its own. The query's comes later and replaces it.
    for node in sorted(nodes, key=lambda node: rotation_of(node)["head_dim"]):
        layer, rotation = layer_of(node), rotation_of(node)
        rotation["softmax_factor"] = round(scales[layer] / plain_scales[layer], 6) if layer in scales else 1
        rotation = {key: value for key, value in rotation.items() if USUAL_ARGS.get(key) != value}
        layers[layer][json.dumps(rotation | {"head_dim": 0, "n_offs": 0}, sort_keys=True)] = rotation
    return [list(rotations.values()) for rotations in layers], graph["sliding"][:len(layers)]


def outcome_of(probe, name, variant):
    """In "layers", a digit picks one of "rotations", "." is no RoPE, and "*" is several rotations in one head."""
    try:
        layers, sliding = read_layers(probe, name, variant)
    except NotRun as reason:
        if variant == "plain":
            print(f"not run: {name}: {reason}")
        return {"layers": None}
    distinct = list({json.dumps(layer): layer[0] for layer in layers if len(layer) == 1}.values())
    marks = ("." if not layer else "*" if len(layer) > 1 else str(distinct.index(layer[0])) for layer in layers)
    return {"layers": "".join(marks), "rotations": distinct} | ({"sliding": sliding} if "s" in sliding else {})


def write_graphs(version, outcomes):
    """One line for each variant and outcome. An outcome equal to that of "plain" is left out."""
    groups = {}
    for (variant, name), outcome in outcomes.items():
        if variant == "plain" or outcome != outcomes["plain", name]:
            groups.setdefault((variant, json.dumps(outcome)), []).append(name)
    lines = [json.dumps({"variant": variant, "architectures": " ".join(names)} | json.loads(outcome))
             for (variant, outcome), names in groups.items()]
    GRAPHS.write_text(f'{{"version": {json.dumps(version)}, "graphs": [\n' + ",\n".join(lines) + "\n]}\n")


def read_graphs():
    listed = {}
    for line in json.loads(GRAPHS.read_text())["graphs"]:
        variant, names = line.pop("variant"), line.pop("architectures")
        listed |= {(variant, name): line for name in names.split()}
    return {(variant, name): outcome for (first, name), outcome in listed.items() if first == "plain"
            for variant in MODELS["variants"]} | listed


def print_changes(before, after):
    old, new = ({name for _, name in outcomes} for outcomes in (before, after))
    for name in sorted(old ^ new):
        print("new:" if name in new else "gone:", name)
    for name in sorted(old & new):
        if variants := [variant for variant in MODELS["variants"] if before[variant, name] != after[variant, name]]:
            print(f"changed: {name}: {' '.join(variants)}")


def write_docs(version, outcomes):
    titles = {0: "Interleaved", 2: "Split-half", 8: "Split-half, axes in sections", 40: "Split-half, axes in turn",
              "none": "No RoPE", "several": "Several rotations in one head", "not run": "Not run"}
    kinds = {}
    for (_, name), outcome in outcomes.items():  # The first variant that rotates decides.
        if ":" not in name and kinds.get(name, "none") == "none" and (outcome["layers"] or name not in kinds):
            layers, rotations = outcome["layers"], outcome.get("rotations")
            kinds[name] = ("not run" if not layers else "several" if "*" in layers else
                           rotations[0]["mode"] if rotations else "none")
    text = f"{version} has {len(kinds)} architectures. Their graphs show:\n\n"
    for kind, title in titles.items():
        names = [f"`{name}`" for name in kinds if kinds[name] == kind]
        text += textwrap.fill(f"- **{title}** ({len(names)}): {', '.join(names)}", 120, subsequent_indent="  ",
                              break_on_hyphens=False) + "\n"
    page = ROOT / "docs/gguf.md"
    start, end = "<!-- Written by follow.py -->\n", "<!-- End -->"
    old = page.read_text()
    page.write_text(old[:old.index(start)] + start + text + old[old.index(end):])


def check_reader(build):
    tests = ROOT / "tests"
    compile_program(build / "check", tests / "model/gguf_graphs_test.cpp", tests / "support/main.cpp", f"-I{tests}",
                    f"-I{ROOT}/include", f'-DROPEKIT_CONFORMANCE_DIR="{HERE.parent}"')
    return subprocess.run([build / "check", "--reporter", "compact"], check=False).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a llama.cpp source tree")
    parser.add_argument("build", type=Path, help="a folder to build in")
    parser.add_argument("version", help="the tree's name in the data and the docs")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    build = args.build.resolve()
    build_probe(args.source.resolve(), build, args.jobs)
    names = subprocess.check_output([build / "probe", "list"], text=True).split()
    forms = {name for group in MODELS["groups"] for name in group["architectures"].split() if ":" in name}
    cases = [(variant, name) for variant in MODELS["variants"] for name in sorted({*names, *forms})]
    with ThreadPoolExecutor(args.jobs) as pool:
        outcomes = dict(zip(cases, pool.map(lambda case: outcome_of(build / "probe", case[1], case[0]), cases)))
    print_changes(read_graphs(), outcomes)
    write_graphs(args.version, outcomes)
    write_docs(args.version, outcomes)
    return check_reader(build)


if __name__ == "__main__":
    sys.exit(main())
