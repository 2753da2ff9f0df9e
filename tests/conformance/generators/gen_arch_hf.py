"""usage: gen_arch_hf.py OUT.tsv   Pairing of every transformers text model_type that uses RoPE."""
import copy
import glob
import importlib
import inspect
import os
import re
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from hf_peer import Peer
from transformers import CONFIG_MAPPING, PreTrainedConfig

transformers.logging.set_verbosity_error()

# Folders with no text stack of their own that rotates, and sub-configs that are not text.
SKIP_DIRS = set("""canary clvp cohere_asr dinov3_vit edgetam_video efficientloftr eomt_dinov3 esmfold2 glmasr jamba
kimi_linear glm5_next lasr lightglue mimi mlcd musicflamingo nemotron_asr_streaming nemotron_h neucodec parakeet pe_audio
pe_audio_video pe_video pixtral pp_doclayout_v2 sam2_video sam3 sam3_tracker_video sapiens2 seamless_m4t timesfm2_5
vjepa2 wav2vec2_bert wav2vec2_conformer xcodec2""".split())  # noqa: SIM905
SKIP_TYPES = re.compile("vision|_dit$|code2wav|realtime_encoder|ocr2_encoder|moshi_depth|^blt$")
# The class defaults of these do not describe a working model, or leave RoPE out.
OVERRIDES = {
    "glm4v_text": {"rope_parameters": {"partial_rotary_factor": 0.5}},
    "glm_image_text": {"rope_parameters": {"partial_rotary_factor": 0.5}},
    "glm4_moe": {"head_dim": 128}, "glm4v_moe_text": {"head_dim": 128},
    "qwen3_omni_moe_text": {"head_dim": 128}, "qwen3_omni_moe_talker_text": {"head_dim": 128},
    "qwen4_exp_text": {"rope_parameters": {"partial_rotary_factor": 0.25}},
    "hunyuan_v1_dense": {"head_dim": 128}, "hunyuan_v1_moe": {"head_dim": 128},
    "hunyuan_vl_text": {"head_dim": 128, "rope_parameters": {"mrope_section": [16, 16, 16, 16]}},
    "cohere_compass_text": {"rope_parameters": {"full_attention": {"rope_theta": 10000.0}}},
}
# Not measured by this script: read from the model code or seen in one-off runs.
READ = {
    "afmoe cohere2": "only sliding layers rotate",
    "cohere2_moe": "only sliding layers and layers with force_rope rotate",
    "exaone4 exaone_moe": "with a sliding window set, only sliding layers rotate",
    "llama4_text smollm3": "no_rope_layers[i] == 1 means layer i DOES rotate; by default every 4th does not",
    "llama4_text": "non-rotating layers scale queries by position",
    "falcon": "no RoPE when alibi is true",
    "granitemoehybrid": "RoPE only when position_embedding_type is rope",
    "esm": "RoPE only when position_embedding_type is rotary; no scaling types",
    "zamba2": "RoPE only when use_mem_rope is true",
    "olmo_hybrid": "no RoPE when rope_theta is null",
    "granite_swa granitemoe_swa": "layer_rope_theta gives a base per layer, 0 = no RoPE",
    "muse_glimmer_text": "layers whose layer_rope_theta is 0 do not rotate (by default every 4th, counted from the last)",
    "minimax_m3_vl_text": "has a rotary_dim key that the rotary module does not read",
    "qwen3_vl_text qwen3_vl_moe_text qwen3_5_text qwen3_5_moe_text": "axes always alternate; mrope_interleaved is not read",
    "cohere_compass_text": "a null entry in rope_parameters means no RoPE; frequencies are reordered (even ones, odd ones, tail)",
    "gptj codegen": "key rotary_dim; base fixed at 10000; sizes under n_embd and n_head; no scaling types",
    "gpt_neox gpt_neox_japanese": "legacy keys rotary_emb_base and rotary_pct; top-level rope_theta is not read",
    "gemma3_text gemma3n_text t5gemma2_text t5gemma2_decoder":
        "legacy rope_theta and rope_scaling reach full_attention only; sliding layers use rope_local_base_freq",
    "gemma3_text": "this version ignores a rope_scaling that says type instead of rope_type",
    "gemma4_text gemma4_unified_text diffusion_gemma_text": "full_attention head size is global_head_dim (or per_layer_config)",
    "modernbert modernbert-decoder": "legacy keys global_rope_theta and local_rope_theta; rope_scaling reaches both layer types",
    "olmo3": "legacy rope_theta and rope_scaling reach full_attention only; sliding layers keep the default base",
    "step3p5": "rope_theta and partial_rotary_factors may be per-layer lists; rope_scaling reaches full_attention only",
    "phi3 phi4_multimodal": "types su and yarn mean longrope; top-level original_max_position_embeddings wins",
    "phimoe": "short_mscale/long_mscale replace the attention factor; this version never applies long_factor",
    "hunyuan_v1_dense hunyuan_v1_moe hunyuan_vl_text":
        "dynamic with alpha means base * alpha^(d/(d-2)); this version drops alpha past max_position_embeddings",
    "hunyuan_vl_text": "sections (xdrope_section) count elements, so the two halves of a pair follow different axes: not a rotation unless all axes agree",
    "minimax_m2": "checkpoints say rotary_dim=64, which this version does not read (needs partial_rotary_factor)",
    "ministral3 mistral4": "llama_4_scaling_beta scales queries by 1 + beta*ln(1 + floor(pos/original length))",
    "deepseek_v32 axk2": "the indexer rotates the FIRST elements of its own heads, split_half",
    "glm_moe_dsa": "the indexer rotates the FIRST elements of its own heads, interleaved",
    "deepseek_v4": "sliding layers use main, the rest compress (compress_rope_theta; yarn with attention factor 1); attention output is rotated back",
    "qwen2_vl_text qwen2_5_vl_text": "type mrope means default",
    "ernie4_5_vl_moe_text": "mrope_section is ordered height, width, time; default type only",
    "recurrent_gemma": "default type only",
    "roformer": "base fixed at 10000; rotary_value also rotates values",
}
COLUMNS = "model_type pairing how default_theta default_head_dim default_rotary_dim rotary_offset reads_partial axes wrappers quirks".split()  # noqa: SIM905


def defaults(cls, **extra):
    return cls(**copy.deepcopy(OVERRIDES.get(cls.model_type, {})), **extra)


def layer_types(cfg):
    params = getattr(cfg, "rope_parameters", None) or {}
    nested = [k for k, v in params.items() if isinstance(v, dict)]
    used = getattr(cfg, "_rope_type_labels", None) or getattr(cfg, "layer_types", None) or nested
    return sorted(k for k in nested if k in used) or [None]


def runs(axis):
    text = "".join(map(str, axis))
    for period in (3, 2):
        text = re.sub(rf"((?!(.)\2).{{{period}}})\1{{2,}}", lambda m: f"({m[1]})x{len(m[0]) // len(m[1])},", text, count=1) \
            if "(" not in text else text
    head, _, tail = text.rpartition(",")
    parts = [f"{m[1]}x{len(m[0])}" for m in re.finditer(r"(.)\1*", tail)]
    return ",".join(([head] if head else []) + parts)


def reads_partial(cls, kind):
    """Whether the unscaled frequencies shrink when partial_rotary_factor does."""
    sizes = []
    for share in (1.0, 0.5):
        cfg = defaults(cls)
        params = getattr(cfg, "rope_parameters", None)
        if not params:
            return "no"
        (params[kind] if kind else params).update(rope_type="default", partial_rotary_factor=share)
        sizes.append(Peer(cfg, kind).rotary_dim)
    return "yes" if sizes[0] != sizes[1] else "no"


def roformer_row(cls):
    mod = importlib.import_module(cls.__module__.replace("configuration", "modeling"))
    table = mod.RoFormerSinusoidalPositionalEmbedding(2, 64).create_weight()
    eye = torch.eye(64)[None, None]
    out = mod.RoFormerSelfAttention.apply_rotary_position_embeddings(table[1].expand(1, 1, 64, 64), eye, eye)[0]
    assert out[0, 0, 0].nonzero().flatten().tolist() == [0, 1] and out[0, 0, 0, 1] > 0
    return {"pairing": "interleaved", "how": "measured: apply_rotary_position_embeddings", "default_theta": "10000",
                "default_head_dim": "64", "default_rotary_dim": "64", "rotary_offset": "0", "reads_partial": "no", "axes": "-"}, []


def row(cls):
    if cls.model_type == "roformer":
        return roformer_row(cls)
    cfg, cells, quirks = defaults(cls), [], []
    kinds = layer_types(cfg)
    for kind in kinds:
        peer = Peer(cfg, kind)
        if cls.model_type == "hunyuan_vl_text":  # measurable only with all axes equal
            n, call, peer.axes = peer.axes, Peer(cfg, kind), 1
            peer.__class__ = type("SameOnAllAxes", (Peer,), {"__call__": lambda s, x, p, call=call, n=n: call(x, list(p) * n)})
            peer.freq, peer.gain = None, 1.0
        e = peer.measure()
        params = getattr(cfg, "rope_parameters", None) or {"rope_theta": getattr(cfg, "rope_theta", 10000)}
        params = params[kind] if kind else params
        cells.append({"pairing": e["kind"], "default_theta": f"{params['rope_theta']:.0f}", "default_head_dim": e["head_dim"],
                          "default_rotary_dim": e["rotary_dim"], "rotary_offset": e["rotary_offset"],
                          "reads_partial": reads_partial(cls, kind),
                          "axes": runs(e["axis_of_pair"]) if "axis_of_pair" in e else "-"})
        label = f" ({kind})" if kind else ""
        if params.get("rope_type", "default") != "default":
            quirks.append(f"default rope_type {params['rope_type']}{label}")
        if params.get("partial_rotary_factor", 1) != 1 and "rope_parameters" not in OVERRIDES.get(cls.model_type, {}):
            quirks.append(f"default partial_rotary_factor {params['partial_rotary_factor']:g}{label}")
        if np.all(e["inv_freq"] < 0):
            quirks.append("reversed sign")
    if peer.latent:
        quirks.append("head is qk_nope_head_dim + qk_rope_head_dim, rotated part last; mscale_all_dim also scales the softmax")
    elif isinstance(getattr(cls.__dataclass_fields__.get("head_dim"), "default", None), int):
        quirks.append("an absent head_dim means default_head_dim, not hidden_size/heads")
    if peer.permutes:
        quirks.append("apply returns even elements, then odd")
        if hasattr(cfg, "rope_interleave"):
            assert Peer(defaults(cls, rope_interleave=False)).measure()["kind"] == "split_half"
            quirks.append("rope_interleave=false gives split_half (so does null; absent means true)")
    out = {k: str(cells[0][k]) if len({c[k] for c in cells}) == 1 else
           ";".join(f"{t}={c[k]}" for t, c in zip(kinds, cells)) for k in cells[0]}
    if kinds != [None]:
        quirks.insert(0, "parameters per layer type")
        quirks += [f"{k} layers (none by default) have theta {v['rope_theta']:.0f} and partial_rotary_factor "
                   f"{v.get('partial_rotary_factor', 1):g}" for k, v in cfg.rope_parameters.items()
                   if isinstance(v, dict) and k not in kinds]
    given = OVERRIDES.get(cls.model_type)
    out["how"] = f"measured: {peer.apply_name}" + (" (with " + ", ".join(
        f"{k}={v}" for key, val in given.items() for k, v in (val.items() if isinstance(val, dict) else [(key, val)])
    ).replace("'", "") + ")" if given else "")
    return out, quirks


wrappers = {}
for name in CONFIG_MAPPING.keys():  # noqa: SIM118 (a lazy mapping)
    try:
        if "text_config" in CONFIG_MAPPING[name].sub_configs:
            wrappers.setdefault(CONFIG_MAPPING[name]().text_config.model_type, []).append(name)
    except Exception:  # noqa: BLE001 (some wrappers have no defaults)
        print("no default text_config:", name)

rows = {}
for path in sorted(glob.glob(os.path.join(os.path.dirname(transformers.__file__), "models", "*", "modeling_*.py"))):
    folder = os.path.basename(os.path.dirname(path))
    if folder in SKIP_DIRS or "apply_rotary" not in Path(path).read_text():
        continue
    mod = importlib.import_module(f"transformers.models.{folder}.configuration_{folder}")
    for cls in vars(mod).values():
        if not (inspect.isclass(cls) and issubclass(cls, PreTrainedConfig) and cls.__module__ == mod.__name__):
            continue
        has_rope = "rope_parameters" in cls.__dataclass_fields__ or cls.model_type in ("gptj", "codegen", "roformer", "esm", "cohere2_moe")
        if not has_rope or not cls.model_type or cls.default_rope_type == "axial" or SKIP_TYPES.search(cls.model_type):
            continue
        try:
            cells, quirks = row(cls)
        except Exception as e:  # noqa: BLE001 (report it, and go on to the next type)
            print("FAILED", cls.model_type, type(e).__name__, str(e)[:200])
            continue
        quirks += [text for names, text in READ.items() if cls.model_type in names.split()]
        rows[cls.model_type] = {"model_type": cls.model_type, **cells, "quirks": "; ".join(quirks) or "-",
                                "wrappers": ",".join(sorted(wrappers.get(cls.model_type, []))) or "-"}
print(len(rows), "rows; notes without a row:", {n for names in READ for n in names.split()} - set(rows))
with open(sys.argv[1], "w") as f:
    f.write(f"# transformers {transformers.__version__}\n" + "\t".join(COLUMNS) + "\n")
    f.writelines("\t".join(rows[k][c] for c in COLUMNS) + "\n" for k in sorted(rows))
