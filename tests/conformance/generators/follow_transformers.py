"""usage: follow_transformers.py   Brings ropekit up to the installed transformers.

Runs every model type that rotates, then rewrites hf_defaults.hpp, the conformance data and docs/model_types.md. Prints
the types that are new, changed or could not be run, then builds and runs the tests, which print what is read wrongly.
Needs torch, torchvision, transformers, timm and scipy, and what tests/run installs.
"""
import inspect
import json
import re
import subprocess
import sys
import textwrap
import warnings
import zlib
from pathlib import Path

import torch
import transformers
from hf_facts import NEEDS, attempt, first, layer_count, load, rotations, saved, sizes, study

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
HEADER, CASES = ROOT / "include/ropekit/model/hf_defaults.hpp", HERE.parent / "transformers.jsonl"
# Where a wrapper keeps the model that config_from_hf reads, in order of preference.
TEXT_KEYS = ("text_config", "thinker_config", "vlm_config", "decoder_config", "decoder", "llm_config", "language_config",
             "encoder_config", "audio_config", "backbone_config", "esmc_config")
# Types that rotate, though no key of their config says so.
UNKEYED = {"lightglue", "vjepa2"}
ROTATES = re.compile(r"(?i)rotary|(?<![a-z])rope")


def all_types():
    """Each config class by its model_type, with those that occur only inside another."""
    found = {name: transformers.CONFIG_MAPPING[name] for name in transformers.CONFIG_MAPPING.keys()}  # noqa: SIM118 (lazy)
    for cls in list(found.values()):
        for part in vars(sys.modules[cls.__module__]).values():
            if inspect.isclass(part) and issubclass(part, transformers.PreTrainedConfig) and part.model_type:
                found.setdefault(part.model_type, part)
    return dict(sorted(found.items()))


def has_rope_keys(cls):
    return any(ROTATES.search(key) for key in cls.__dataclass_fields__)


def never_rotates(cls):
    folder = Path(inspect.getfile(cls)).parent
    sources = [path.read_text() for path in folder.glob("modeling_*.py")]
    return sources and not cls.sub_configs and not any(re.search(r"class \w*(Rotary|Rope|RoPE)|(?<!def )\b_?(apply_\w*rot|rotate_q)\w*\(", s) for s in sources)


def part_type(cls, key):
    """The type of a wrapper's part, and whether the part's own model_type is ignored."""
    spec = cls.sub_configs_defaults.get(key)
    spec_class = getattr(spec, "config_class", spec)
    is_fixed = inspect.isclass(spec_class) and issubclass(spec_class, transformers.PreTrainedConfig)
    return getattr(spec, "model_type", None) or "", is_fixed


def find_wrappers(types, models, still, unread):
    wrappers, others = {}, {*still, *unread}
    for _ in range(3):  # A wrapper may hold another.
        for name, cls in types.items():
            if name in models or name in unread or not cls.sub_configs_defaults:
                continue
            parts = {key: part_type(cls, key) for key in (*TEXT_KEYS, "vision_config")}
            reads = lambda key, parts=parts: parts[key][0] in models or parts[key][0] in wrappers
            key = "text_config" if parts["text_config"][0] in others else next(filter(reads, TEXT_KEYS), None)
            tower = parts["vision_config"] if reads("vision_config") else ("", False)
            if key and (reads(key) or tower[0] or not parts[key][1] or parts[key][0] not in still):
                traits = ["FixedText"] * parts[key][1] + ["FixedTower"] * tower[1]
                wrappers[name] = {"key": key, "text": parts[key][0], "tower": tower[0], "traits": traits}
    return dict(sorted(wrappers.items()))


def wrapper_cases(name, cls, wrappers, cases):
    """The default config as saved, for its text model and its tower. Notes the sizes of a wrapper that has its own."""
    config = attempt(cls)
    for call, key in (("text", wrappers[name]["key"]), ("vision", "vision_config" if wrappers[name]["tower"] else "")):
        part = getattr(config, key, None)
        while part is not None and part.model_type in wrappers:
            part = getattr(part, wrappers[part.model_type]["key"], None)
        if part is None or part.model_type not in cases or part.model_type in NEEDS:
            continue
        _, usual, layers = cases[part.model_type][1]
        if saved(part) != usual:
            layers = attempt(rotations, type(part), part.to_dict())
        if layers:
            yield "saved", call, saved(config), layers
    key = wrappers[name]["key"]
    part = getattr(attempt(load, cls, {key: {}}), key, None)
    if part is not None and part.model_type in cases and part.model_type not in NEEDS:
        _, usual, layers = cases[part.model_type][1]
        if saved(part) != usual:
            layers = attempt(rotations, type(part), part.to_dict())
            (hidden, heads), head = sizes(part).values(), first(part, "head_dim")
            wrappers[name]["sizes"] = (hidden, heads, 0 if head * heads == hidden else head, layer_count(part),
                                       first(part, "max_position_embeddings"), part.rope_parameters.get("rope_theta", 1e4))
        if layers:
            yield "empty part", "text", {key: {}}, layers


def literal(value):
    if isinstance(value, bool):
        return str(value).lower()
    return json.dumps(value) if isinstance(value, str) else f"{value:.12g}"


def table(kind, name, rows):
    """Rows of C++, with the names of equal rows joined."""
    joined = {}
    for names, cells in rows:
        joined.setdefault(", ".join(cells), []).append(names)
    body = "".join(f'    {{"{" ".join(names)}", {cells}}},\n' for cells, names in joined.items())
    return f"inline constexpr {kind} {name}[] = {{\n{body}}};\n"


def defaults_cells(row):
    cells = [literal(row[key]) for key in ("hidden_size", "heads", "head_dim", "layers", "context", "base")]
    rest = [" | ".join(row["traits"]) or "0", *(literal(row[key]) for key in ("fraction", "latent_width", "pattern", "period_key")),
            "Layout::" + row["layout"], "{" + ", ".join(map(str, row["sections"] or [])) + "}"]
    unset = ["0", "1", "0", '""', '""', "Layout::Single", "{}"]
    while rest and rest[-1] == unset[len(rest) - 1]:
        rest.pop()
    return cells + rest


def type_cells(kind, given):
    given = given or {"rope_theta": 0}
    return [literal(v) for v in (kind, given["rope_theta"], given.get("partial_rotary_factor", 0), given.get("rope_type") == "proportional")]


def preset_cells(given):
    keys = ("factor", "original_max_position_embeddings", "low_freq_factor", "high_freq_factor", "mscale", "attention_factor")
    return [literal(given.get(key, 0)) for key in keys] + [literal(given.get("truncate", True))]


def write_header(models, wrappers, still):
    HEADER.write_text("\n".join([
        f"// Generated by follow_transformers.py from transformers {transformers.__version__}. Do not edit.",
        '#pragma once\n\n#include "hf_records.hpp"\n\nROPEKIT_NAMESPACE_BEGIN\nnamespace detail::hf {\n// clang-format off\n',
        table("Defaults", "model_defaults", ((n, defaults_cells(m["row"])) for n, m in models.items())),
        table("TypeDefaults", "type_defaults",
              ((n, type_cells(k, v)) for n, m in models.items() for k, v in sorted(m["types"].items()))),
        table("Preset", "presets", ((n, preset_cells(m["preset"])) for n, m in models.items() if m["preset"])),
        table("Wrapper", "wrappers", ((n, [literal(w[k]) for k in ("key", "text", "tower")] + [" | ".join(w["traits"]) or "0"])
                                      for n, w in wrappers.items())),
        table("Defaults", "wrapper_defaults", ((n, map(literal, w["sizes"])) for n, w in wrappers.items() if "sizes" in w)),
        "inline constexpr const char* types_without_rope =\n"
        + "\n".join(f'    "{line} "' for line in textwrap.wrap(" ".join(sorted(still)), 112, break_on_hyphens=False)) + ";\n",
        "// clang-format on\n}  // namespace detail::hf\nROPEKIT_NAMESPACE_END\n"]))


def write_cases(cases):
    """Equal rotations are written once, and named by a digest of their values."""
    lines, known = [{"transformers": transformers.__version__}], set()
    for name, label, call, config, layers in cases:
        marks = []
        for rotation in layers or []:
            rotation = rotation and {k: v for k, v in rotation.items() if k != "sections"}
            marks.append(rotation and f"{zlib.crc32(json.dumps(rotation).encode()):08x}")
            if rotation and marks[-1] not in known:
                known.add(marks[-1])
                lines.append({"rotation": marks[-1], **rotation})
        used = list(dict.fromkeys(filter(None, marks)))
        lines.append({"type": name, "case": label, "call": call, "config": {**config, "model_type": name}, "rotations": used,
                      "layers": layers and "".join(str(used.index(mark)) if mark else "-" for mark in marks)})
    CASES.write_text("".join(json.dumps(line, separators=(",", ":"), sort_keys=True) + "\n" for line in lines))


def write_list(models, wrappers, unread):
    towers = [n for n, m in models.items() if m["row"]["layout"] not in ("Single", "Sections", "InTurn", "Ernie", "TwoInTurn")]
    groups = {"Text and audio models": [n for n in models if n not in towers], "Vision towers": towers,
              "Wrappers": list(wrappers), "Not read": [n for n in unread if n not in wrappers]}
    text = (f"# Model types\n\nThe values of `model_type` in transformers {transformers.__version__} that `config_from_hf` knows. "
            "`follow_transformers.py`\nwrites this page. [Models](models.md) lists those with their own code, and says why some are not read.\n")
    for title, names in groups.items():
        text += f"\n## {title} ({len(names)})\n\n" + textwrap.fill(", ".join(f"`{n}`" for n in names), 120, break_on_hyphens=False) + "\n"
    (ROOT / "docs/model_types.md").write_text(text)


def by_type():
    found = {}
    for line in map(json.loads, CASES.read_text().splitlines() if CASES.exists() else []):
        found.setdefault(line.get("type"), []).append(line)
    found.pop(None, None)
    return found


def regenerate():
    types, models, cases, unread, before = all_types(), {}, {}, [], by_type()
    still = {name for name, cls in types.items() if never_rotates(cls)}
    for name, cls in types.items():
        if name in still or not (has_rope_keys(cls) or name in UNKEYED) or "text_config" in cls.sub_configs:
            continue
        try:
            facts, cases[name] = study(name, cls)
        except Exception as error:  # noqa: BLE001 (report it, and go on to the next type)
            print(f"not run: {name}: {type(error).__name__}: {str(error)[:200]}", flush=True)
            unread.append(name)
            continue
        if facts:
            models[name] = facts
        else:
            still.add(name)
    wrappers = find_wrappers(types, models, still, unread)
    lines = [(name, label, "text", *rest) for name, found in cases.items() for label, *rest in found]
    lines += [(name, *case) for name in wrappers for case in wrapper_cases(name, types[name], wrappers, cases)]
    lines += [(name, "saved", "text", saved(load(types[name], NEEDS.get(name, {}))), None) for name in unread if name not in wrappers]
    write_header(models, wrappers, still)
    write_cases(lines)
    write_list(models, wrappers, unread)
    after = by_type()
    for name in sorted(set(after) - set(before)):
        own = [key for key in types[name].__dataclass_fields__ if re.search("rope|rotary|layer_types", key)]
        print(f"new: {name}; read how its code uses {own}")
    print("changed:", *(name for name in after if after[name] != before.get(name, after[name])))
    print("gone:", *(name for name in before if name not in after))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    torch.set_num_threads(1)
    regenerate()
    build = ROOT / "build"
    for command in ([sys.executable, HERE / "gen_hf.py", HERE / "hf_specs.jsonl", HERE.parent / "hf"],
                    ["cmake", "-S", ROOT, "-B", build, "-DROPEKIT_BUILD_TESTS=ON"],
                    ["cmake", "--build", build, "--target", "model_tests"], [build / "tests/model_tests"]):
        subprocess.run(command, check=True)
