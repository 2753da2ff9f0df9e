"""What can be learnt of one transformers model type by running it: its row of defaults, and cases to test."""
import copy
import json
import re

from hf_probe import measure

# Keys without which a type's default config cannot run, or does not rotate. They are part of its cases.
HALF = {"partial_rotary_factor": 0.5}
NEEDS = {
    "bamba": {"attn_layer_indices": [1, 5]},
    "chameleon": {"vocabulary_map": {"<image>": 1}},
    "cohere_compass_text": {"rope_parameters": {"full_attention": {"rope_type": "default", "rope_theta": 1e4}}},
    "dbrx": {"attn_config": {"rope_theta": 1e4, "clip_qkv": 8.0}},
    "deepseek_ocr2_text": {"num_hidden_layers": 2, "mlp_layer_types": ["dense"] * 2},
    "deepseek_v2": {"num_experts_per_tok": 2},
    "diffusion_gemma_text": {"num_experts": 2, "top_k_experts": 1, "moe_intermediate_size": 8},
    "dots1": {"n_routed_experts": 2, "n_shared_experts": 1, "num_experts_per_tok": 1},
    "eomt_dinov3": {"image_size": 128, "num_queries": 2},
    "esm": {"vocab_size": 8, "pad_token_id": 0, "position_embedding_type": "rotary"},
    "glm4_moe": {"head_dim": 128}, "glm4v_moe_text": {"head_dim": 128}, "glm4v_text": HALF, "glm_image_text": HALF,
    "granitemoehybrid": {"position_embedding_type": "rope", "num_hidden_layers": 2, "layer_types": ["mamba", "attention"]},
    "hunyuan_v1_dense": {"head_dim": 128}, "hunyuan_v1_moe": {"head_dim": 128},
    "hunyuan_vl_text": {"head_dim": 128, "rope_parameters": {"rope_theta": 1e4, "mrope_section": [16] * 4}},
    "lfm2_moe": {"num_hidden_layers": 2, "layer_types": ["conv", "full_attention"]},
    "ministral": {"head_dim": 128},
    "moonshine_streaming": {"num_key_value_heads": 8},
    "nemotron": {"num_key_value_heads": 8},
    "qwen3_omni_moe_talker_text": {"head_dim": 128, "shared_expert_intermediate_size": 8},
    "qwen3_omni_moe_text": {"head_dim": 128, "num_attention_heads": 32},
    "qwen4_exp_text": {"indexer_n_heads": 1, "indexer_kv_heads": 1, "indexer_head_dim": 256, "indexer_budget": 8,
                       "indexer_compress_ratio": 2},
    "roformer": {"max_position_embeddings": 64},
    "step3p5": {"sliding_window": 8},
    "t5_gemma_module": {"dropout_rate": 0.0, "is_decoder": False},
    "t5gemma2_decoder": {"dropout_rate": 0.0}, "t5gemma2_text": {"dropout_rate": 0.0},
    "zamba2": {"use_mem_rope": True},
}
LETTERS = {"full_attention": "f", "sliding_attention": "s", "linear_attention": "l", "indexed_attention": "i",
           "conv": "c", "hybrid": "h", "recurrent": "r", "attention": "f", "window_attention": "w"}
PERIOD_KEYS = ("sliding_window_pattern", "global_attn_every_n_layers", "global_attention_every_n_layers",
               "full_attention_interval", "layer_group_size")
READ = re.compile("rope|rotary|model_type|position|head_dim|hidden_size$|embed_dim|heads?$|_embd|d_model|layer(s|_types|_config)?$"
                  "|pattern|window$|interval|^depth|^patch_size|channels|alibi|_len$|block_type|_indices|_idxs|_ratios")


def load(cls, keys):
    return cls(**copy.deepcopy(keys))


def attempt(action, *arguments):
    try:
        return action(*arguments)
    except Exception:  # noqa: BLE001 (transformers refuses in many ways, and that is the finding)
        return None


def saved(config):
    """The keys of a saved config that may bear on its rotation."""
    def keep(keys):
        return {k: keep(v) if isinstance(v, dict) and "model_type" in v else v for k, v in keys.items()
                if READ.search(k) or isinstance(v, dict) and "model_type" in v or k == "attn_config"}
    return keep(json.loads(config.to_json_string(use_diff=False)))


def first(config, *keys):
    """A size, before any layer overrides it."""
    values = (vars(config).get(key) or attempt(getattr, config, key) for key in keys)
    return next((int(v) for v in values if isinstance(v, (int, float)) and v), 0)


def layer_count(config):
    return first(config, "num_hidden_layers", "depth", "num_layers", "encoder_layers")


def rotations(cls, keys):
    """Each layer's rotation, or None."""
    config = load(cls, keys)
    found = measure(config)
    count = 0 if cls.model_type == "hrm_text" else layer_count(config)  # HRM counts each pass through its layers.
    return [found.get(i) for i in range(max(count, max(found, default=0) + 1))]


def sizes(config):
    return {"hidden_size": first(config, "embed_dim", "hidden_size", "d_model"),
            "heads": first(config, "num_attention_heads", "num_heads")}


def layer_pattern(cls):
    """The shortest rule that gives the default layer types of a model of any depth."""
    def types(**keys):
        listed = attempt(lambda: load(cls, keys).layer_types) or ["full_attention"]
        return "".join(LETTERS.get(name, "f") for name in listed)

    seen = [types(num_hidden_layers=n) for n in (47, 48)]
    if set(seen[0] + types()) == {"f"}:
        return "", "", []
    for start in range(4 if len(seen[0]) == 47 else 0):
        for period in range(1, 9):
            for traits in ([], ["LastFull"], ["FromLast"]):
                marks = [s[::-1] if "FromLast" in traits else s for s in seen]
                head, cycle = marks[0][:start], marks[0][period * 4:period * 5]
                made = ["".join(head[i] if i < start else cycle[i % period] for i in range(len(s))) for s in seen]
                if [s[:-1] + "f" if "LastFull" in traits else s for s in made] == marks:
                    key = next((k for k in PERIOD_KEYS if types(num_hidden_layers=47, **{k: 7}) != seen[0]), "")
                    return f"{head}|{cycle}" if head else cycle, key, traits
    return types(), "", []  # No rule fits, so this is right only at the default depth.


def axis_layout(rotation, is_grid):
    axes, frequencies, sections = rotation["axis_of_pair"], rotation["frequencies"], rotation["sections"]
    if not axes:
        return "Single", None
    if is_grid:
        if max(axes) == 2:
            return "Volume", None
        if axes[0] != axes[1]:
            return "ColumnRowInTurn", None
        if abs(frequencies[0] - 1) > 0.01:
            return "UnitGrid", None
        return "ColumnsFirst" if axes[0] else "Grid" if frequencies[len(axes) // 2] > 0.99 else "OffsetGrid", None
    if not sections:
        return "TwoInTurn", None
    sections = next(iter(sections.values())) if isinstance(sections, dict) else sections
    return "Ernie" if axes[0] else "InTurn" if axes[1] else "Sections", list(sections)


def per_type(parameters):
    return {k: v for k, v in parameters.items() if isinstance(v, dict) or v is None and k.endswith("attention")}


def study(name, cls):
    """Returns the type's facts, and cases as (label, config, each layer's rotation)."""
    needs, config = NEEDS.get(name, {}), cls()
    layers = rotations(cls, needs)
    cases = [("default", needs, layers), ("saved", saved(load(cls, needs)), layers)]
    if not any(layers):
        if name != "glm5_next_text":  # Its keys are left over from DeepSeek's attention.
            raise RuntimeError("it has keys for RoPE, but nothing was seen to rotate")
        return None, cases
    shallow = {"num_hidden_layers": 11, **needs}
    if not any(attempt(rotations, cls, shallow) or []):
        shallow = needs
    lead = lambda result: next((r for r in result or [] if r), None)
    usual, plain = lead(layers), rotations(cls, shallow)
    parameters = getattr(config, "rope_parameters", None) or {}
    filled = getattr(load(cls, needs), "rope_parameters", None) or {}
    if filled.get("rope_type") in ("yarn", "llama3"):
        filled = {k: v for k, v in filled.items() if re.search("theta|partial|llama_4|original", k)}

    def vary(label, keys, even_if_ignored=False):
        keys = {**shallow, **keys}
        result = attempt(rotations, cls, keys)
        if lead(result) and (even_if_ignored or result != plain):
            cases.append((label, keys, result))
        return lead(result)

    def within(**keys):
        typed = {k: v and {**v, **keys} for k, v in per_type(filled).items()}
        return {"rope_parameters": typed or {**filled, **keys}}

    is_latent, is_grid = "softmax_factor" in usual, bool(usual["axis_of_pair"]) and (cls.default_rope_type == "axial" or not hasattr(config, "vocab_size"))
    layout, sections = axis_layout(usual, is_grid)
    pattern, period_key, traits = layer_pattern(cls)
    size, head, width = sizes(config), usual["head_dim"], usual["rotary_dim"]
    hidden_key = next(k for k in ("embed_dim", "n_embd", "d_model", "hidden_size") if k in vars(config) or k == "hidden_size")
    wider = vary("wider", {hidden_key: 2 * size["hidden_size"]}, True)
    is_fixed = "head_dim" not in needs and (wider["head_dim"] == head if wider else head != size["hidden_size"] // size["heads"])
    if not is_latent:
        other = vary("head_dim", {"head_dim": 2 * head})
        if other and other["head_dim"] == head or not other and not sections and not is_fixed and "head_dim" not in needs:
            traits.append("IgnoresHeadDim")
            cases[:] = [case for case in cases if case[0] != "head_dim" or other == usual]
        share = 0.25 if width * 2 == head else 0.5
        other = vary("fraction", within(rope_type="default", partial_rotary_factor=share), True) if filled and not is_grid else usual
        if not other or other["rotary_dim"] != width:  # A run that fails has read the key too.
            traits.append("Partial")
            vary("outer fraction", {"partial_rotary_factor": share})
    vary("base", {"rope_theta": 12345.0})
    yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512, "mscale": 1.0, "mscale_all_dim": 0.5}
    scaled_keys = within(**yarn)
    for given in per_type(scaled_keys["rope_parameters"]).values():
        if given:
            given.pop("partial_rotary_factor", None)
    scaled = None
    if filled and not is_grid:  # Some scaling code fails on a head_dim of None.
        scaled = vary("yarn", scaled_keys) or vary("yarn", {**scaled_keys, "head_dim": head})
    if scaled and "rope_parameters" not in needs:
        vary("older yarn", {"rope_scaling": yarn})
    if period_key:
        vary("period", {period_key: 7})
    kinds = getattr(load(cls, needs), "layer_types", None) or []
    sliding_only = "sliding_attention" in kinds and all((k == "sliding_attention") == bool(r) for k, r in zip(kinds, layers))
    found = {"Adjacent": usual["pairing"] == "interleaved", "Latent": is_latent, "Reversed": usual["frequencies"][0] < 0,
             "Unscaled": not scaled or scaled["frequencies"] == lead(plain)["frequencies"],
             "ScalesSoftmax": is_latent and scaled and scaled["softmax_factor"] != 1,
             "SlidingOnly": sliding_only and bool({"full_attention", "indexed_attention"} & set(kinds))}
    flat = {} if per_type(parameters) else parameters
    bare = attempt(lambda: load(cls, {"rope_parameters": {"rope_type": "default"}}).rope_parameters) or flat
    found["LosesBase"] = flat and bare.get("rope_theta") != flat["rope_theta"]
    found["LosesFraction"] = flat and not is_latent and bare.get("partial_rotary_factor", 1) != flat.get("partial_rotary_factor", 1)
    row = {**size, "head_dim": head if is_fixed else 0, "layers": layer_count(config),
           "context": first(config, "max_position_embeddings") if not is_grid else 0,
           "base": flat.get("rope_theta") or getattr(config, "rope_theta", None) or 1e4,
           "traits": sorted(traits + [trait for trait, is_so in found.items() if is_so]),
           "fraction": 1 if is_latent else flat.get("partial_rotary_factor") or 1, "latent_width": width if is_latent else 0,
           "pattern": pattern, "period_key": period_key, "layout": layout, "sections": sections}
    return {"row": row, "types": per_type(parameters), "preset": flat if flat.get("rope_type") in ("yarn", "llama3") else None}, cases
