"""Runs a whole transformers model without weights, and reports how each of its layers rotates its queries.

Large tensors are one zero with strides of 0, and products with them are skipped. The model's own apply function is
caught where attention calls it, and given basis vectors. It then returns ones in place of the rotated elements, so the
query that reaches the attention function shows where in the head they lie.
"""
import contextlib
import functools
import importlib.util
import inspect
import math
import re
import sys
from unittest import mock

import numpy as np
import torch
import transformers
from torch.overrides import TorchFunctionMode

TOKENS = 6
APPLY = re.compile(r"_?apply_\w*(rot|rope)\w*")
ROTARY = re.compile("Rotary|Rope|RoPE")
# Types whose stack of layers is not found by its signature.
STACKS = {"t5_gemma_module": "T5GemmaEncoder", "roformer": "RoFormerModel", "moonshine": "MoonshineDecoder",
          "gemma4_vision": "Gemma4VisionModel"}
# Types whose forward needs inputs that are not guessed here. Their attention layers are called one by one.
ALONE = {"blt_local_decoder", "blt_local_encoder", "deepseek_ocr2_encoder", "dia_decoder", "dots3_note_audio_encoder",
         "jetmoe", "liquid_codec_encoder", "mimi_decoder", "muse_glimmer_assistant", "pe_audio_video_encoder",
         "pe_video_encoder", "pocket_tts_audio_tokenizer_decoder", "voxtral_realtime_text", "t5gemma2_decoder"}
# Types that cannot be run here, or whose run would hide that no one Config fits.
# docs/models.md has the reasons.
NOT_RUN = {"blt", "edgetam_video", "sam2_video", "sam3_tracker_video",
           "clvp_encoder", "efficientloftr", "lightglue", "qwen2_5_omni_dit", "sam3_vit_model", "seamless_m4t", "vjepa2",
           "wav2vec2-bert", "wav2vec2-conformer"}
MAKERS = {torch.empty, torch.zeros, torch.ones, torch.randn, torch.rand}


class NoConfig(Exception):
    """The model rotates, but in a way that no Config describes."""


def is_hollow(value):
    return isinstance(value, torch.Tensor) and value.dim() > 0 and value.numel() > 1 and not any(value.stride())


class Weightless(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if func in MAKERS and args:
            shape = tuple(args if isinstance(args[0], int) else args[0])
            if math.prod(shape) > 1 << 15:
                return torch.zeros((), dtype=kwargs.get("dtype")).expand(shape)
            func = torch.ones if func is torch.ones else torch.zeros
        elif name.endswith("_") and not name.endswith("__") and is_hollow(target := kwargs.get("tensor", args and args[0])):
            return target
        elif name == "linear":
            return torch.zeros(*args[0].shape[:-1], args[1].shape[0])
        elif name in ("float", "to", "type", "contiguous") and is_hollow(args[0]) and args[0].numel() > 1 << 20:
            return args[0]
        elif re.fullmatch(r"conv\w*|matmul|bmm|addmm|mul|__matmul__", name) and any(map(is_hollow, args)):
            shaped = func(*(a.to("meta") if isinstance(a, torch.Tensor) else a for a in args), **kwargs)
            return torch.zeros(shaped.shape) if shaped.numel() < 1 << 22 else torch.zeros(()).expand(shaped.shape)
        return func(*args, **kwargs)


def modeling(config_class):
    name = config_class.__module__.replace(".configuration_", ".modeling_")
    if importlib.util.find_spec(name) is None and config_class in transformers.MODEL_MAPPING:  # It borrows a model.
        name = transformers.MODEL_MAPPING[config_class].__module__
    return importlib.import_module(name)


def mentions(function, pattern):
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is not None and any(pattern.search(name) for name in code.co_names)


def model_classes(config_class):
    """The classes that take this config, those that build a rotary module first."""
    module, found = modeling(config_class), []
    for cls in vars(module).values():
        if not (inspect.isclass(cls) and issubclass(cls, torch.nn.Module) and cls.__module__ == module.__name__):
            continue
        hint = getattr(inspect.signature(cls.__init__).parameters.get("config"), "annotation", None)
        declared = getattr(cls, "config_class", None)
        takes = hint if inspect.isclass(hint) and issubclass(hint, transformers.PreTrainedConfig) else declared
        builds = mentions(cls.__init__, ROTARY) and not ROTARY.search(cls.__name__)
        if takes is config_class and "forward" in vars(cls) and (builds or declared and "For" not in cls.__name__):
            found.append((not builds or cls.__name__.endswith("Attention"), len(cls.__name__), cls))
    if config_class.model_type in STACKS:
        return [getattr(module, STACKS[config_class.model_type])]
    if not found and config_class in transformers.MODEL_MAPPING:
        return [transformers.MODEL_MAPPING[config_class]]
    return [cls for *_, cls in sorted(found, key=lambda entry: entry[:2])]


def inputs(model, config):
    """Guesses at the arguments of forward, each with whether it is a grid of patches."""
    takes = inspect.signature(model.forward).parameters
    size = lambda *keys, default=1: next((v for k in keys if (v := getattr(config, k, None))), default)
    first = next(iter(takes))
    if patch := size("patch_size", "spatial_patch_size", default=0):
        patch = patch if isinstance(patch, int) else patch[-1]
        frames, side = size("temporal_patch_size"), 4 * patch
        depth = 2 if config.model_type == "minimax_m3_vl_vision" else 1  # Its frames have an axis.
        grid = {key: torch.tensor([[depth, 4, 4]]) for key in takes if "grid_thw" in key}
        grid |= {key: torch.tensor([value]) for key, value in
                 (("merge_sizes", 1), ("image_sizes", [side, side]), ("spatial_shapes", [4, 4])) if key in takes}
        if "pixel_position_ids" in takes:
            grid["pixel_position_ids"] = torch.tensor([[[i % 4, i // 4] for i in range(16)]])
        if "pixel_attention_mask" in takes:
            grid["pixel_attention_mask"] = torch.ones(1, 16, dtype=torch.long)
        whole, flat = size("image_size", default=side), 3 * frames * patch * patch
        whole = whole if isinstance(whole, int) else whole[0]
        if hasattr(config, "num_register_tokens"):
            side *= 2
        n = 16 * depth
        for shape in ((n, flat), (1, n, flat), (n, 3, patch, patch), (1, n, 3, patch, patch), (1, 3, side, side),
                      (1, 3, whole, whole), (n, size("hidden_size")), (n, 2 * patch, 2 * patch, 3)):
            if re.search("pixel|image|hidden", first):
                yield {first: torch.zeros(shape), **grid}, True
    width = size("hidden_size", "d_model")
    extra = {"use_cache": False} if "use_cache" in takes else {}
    if "encoder_hidden_states" in takes and "Decoder" in type(model).__name__:
        extra["encoder_hidden_states"] = torch.zeros(1, TOKENS, size("cross_hidden_size", default=width))
    if "image_encoder_embeddings" in takes:
        extra["image_encoder_embeddings"] = torch.zeros(1, 1, 1, config.vision_config.embed_dim)
        extra["image_attention_mask"] = torch.ones(1, TOKENS, 1)
    if "input_ids" in takes:
        yield {"input_ids": torch.full((1, TOKENS), 3), **extra}, False
    for key in ("inputs_embeds", "hidden_states", "input_embeds"):
        if key in takes:
            yield {key: torch.zeros(1, TOKENS, width), **extra}, False
    bins = size("num_mel_bins", "feature_size", default=128)
    for shape in ((1, bins, 64), (1, 64, bins), (1, 8192), (1, 1, 16384), (1, TOKENS, width)):
        yield {first: torch.zeros(shape)}, False


def unit_positions(module, args, kwargs):
    """Token 0 is at the origin, and token k is one step along axis k - 1."""
    old = kwargs.get("position_ids", args[1] if len(args) > 1 else None)
    if not isinstance(old, torch.Tensor) or old.shape[-1:] != (TOKENS,):
        return None
    axes = old.shape[0] if old.dim() == 3 else 3 if getattr(module, "mrope_section", None) else 0
    if not axes:
        return None
    new = torch.eye(TOKENS, dtype=old.dtype)[1:axes + 1, None]
    return (args, {**kwargs, "position_ids": new}) if "position_ids" in kwargs else ((args[0], new, *args[2:]), kwargs)


def matrices(apply, arguments, query):
    """[token, input element, output element] of the function that `apply` is in its argument `query`."""
    like, rows = arguments[query], []
    for basis in torch.eye(like.shape[-1]):
        out = apply(**{**arguments, query: basis.expand(like.shape).contiguous()})
        rows.append((out[0] if isinstance(out, tuple) else out).float())
    stack = torch.stack(rows, -2)
    varies = [d for d in range(like.dim() - 1) if not torch.equal(stack.select(d, 0), stack.select(d, -1))
              or stack.shape[d] > 1 and not torch.equal(stack.select(d, 0), stack.select(d, 1))]
    if len(varies) != 1:
        return None
    return stack[tuple(slice(None) if d in varies else 0 for d in range(like.dim() - 1))].double().numpy()


def describe(turns, is_grid, config):
    """Span, pairing, gain, and each pair's frequency and axis."""
    unit = 1
    if hasattr(config, "num_register_tokens"):  # DINOv3: other tokens come first, and 8 patches span -1 to 1.
        turns, unit = turns[-64:], 2 / 8
    elif config.model_type in ("mlcd_vision_model", "inkling2_vision"):  # A class token comes first.
        turns = turns[1:]
    steps = turns[1:200] @ np.linalg.inv(turns[0])
    width = turns.shape[-1]
    coupled = (np.abs(steps) > (1e-6 if np.count_nonzero(turns[0]) > width else 0)).any(0) & ~np.eye(width, dtype=bool)
    first, second = np.nonzero(np.triu(coupled | coupled.T))
    offset, gap = int(first[0]), int(second[0] - first[0])
    adjacent = gap == 1 and len(first) > 1
    a = offset + (2 * np.arange(len(first)) if adjacent else np.arange(gap))
    if not set(first) <= set(a) or (second - first != gap).any():
        raise NoConfig("its pairs are neither interleaved nor split-half")
    b = a + gap
    if not np.allclose(steps[:, a, b], -steps[:, b, a], atol=1e-5):
        raise NoConfig("the two elements of a pair turn by different angles")
    angles = np.arctan2(steps[:, a, b], steps[:, a, a])
    moves = np.abs(angles) > (1e-7 if is_grid else 0)
    step = moves.argmax(0)  # The first token at which each pair has moved. In a grid, token 1 is in the next column.
    axes = step
    if is_grid:  # Columns change first, then rows, then frames. The slowest is axis 0.
        steps_seen = sorted(set(step), reverse=True)
        axes = np.array([steps_seen.index(s) for s in step])
    return {"rotary_dim": 2 * len(a), "rotary_offset": offset, "pairing": "interleaved" if adjacent else "split_half",
            "gain": float(f"{np.linalg.norm(turns[0][offset]):.6g}"),
            "frequencies": [float(f"{v:.7g}") for v in angles[step, np.arange(len(a))] / unit],
            "axis_of_pair": axes.tolist() if axes.any() else None}


class Recorder:
    def __init__(self, model, config, is_grid):
        self.names = {id(module): name for name, module in model.named_modules()}
        self.config, self.is_grid, self.layers, self.known = config, is_grid, {}, {}
        self.open = self.owner = self.width = None  # The latest rotation, until its query reaches attention.
        self.busy = False
        self.sections = next((s for m in model.modules() if (s := getattr(m, "mrope_section", None))), None)

    def caller(self):
        frame = sys._getframe()
        while id(frame.f_locals.get("self")) not in self.names:
            frame = frame.f_back
        return frame.f_locals["self"], frame.f_locals.get("layer_idx")

    def watch_apply(self, apply):
        def outermost(*args, **kwargs):
            if self.busy:
                return apply(*args, **kwargs)
            with mock.patch.object(self, "busy", True):
                return watched(*args, **kwargs)

        def watched(*args, **kwargs):
            (owner, passed), result = self.caller(), apply(*args, **kwargs)
            number = re.search(r"\.(\d+)", self.names[id(owner)])
            layer = getattr(owner, "layer_idx", None) if passed is None else passed
            layer = layer if isinstance(layer, int) else int(number[1]) if number else 0
            if re.search("Indexer|Compressor", type(owner).__name__) or layer in self.layers:
                return result
            arguments = inspect.signature(apply).bind(*args, **kwargs).arguments
            arguments.pop("kwargs", None)
            query = next(key for key in arguments if not re.search("sin|cos", key))
            tensors = [v for v in arguments.values() if isinstance(v, torch.Tensor)]
            with torch._C.DisableTorchFunction():
                mark = tuple((v.shape, complex(v.sum())) for v in tensors)
                if mark not in self.known:
                    turns = matrices(apply, arguments, query)
                    self.known[mark] = None if turns is None else describe(turns, self.is_grid, self.config)
            if self.known[mark] is None:  # Given rows that turn nothing.
                return result
            width = arguments[query].shape[-1]
            head = next((v for k in ("qk_head_dim", "head_dim", "head_size") if (v := getattr(owner, k, 0))), width)
            self.open = self.layers[layer] = {"head_dim": head, **self.known[mark]}
            self.owner = owner
            self.open["sections"] = self.sections
            if scale := hasattr(owner, "qk_nope_head_dim") and getattr(owner, "scaling", 0):
                self.open["rotary_offset"] += head - width
                self.open["softmax_factor"] = float(f"{scale * head ** 0.5:.6g}")
            self.width = width
            if isinstance(result, tuple):
                return torch.ones_like(result[0]), *result[1:]
            return torch.ones_like(result)
        return outermost

    def watch_attention(self, attend):
        def watched(module, query, *args, **kwargs):
            if self.open and module is self.owner and "softmax_factor" not in self.open:
                marked = query.reshape(-1, query.shape[-1])[-1].nonzero().flatten()
                self.open["head_dim"] = query.shape[-1]
                if len(marked) == self.width:
                    self.open["rotary_offset"] += int(marked[0])
            self.open = None
            return attend(module, query, *args, **kwargs)
        return watched


def skip_mixers(model):
    """State-space layers and experts are slow, and nothing in them rotates."""
    for module in model.modules():
        is_slow = re.search("(Mixer|MambaLayer|DeltaNet|DeltaAttention|TextLinearAttention|(?<!Parallel)Experts)$", type(module).__name__)
        if is_slow and not mentions(module.forward, APPLY):
            module.forward = lambda hidden_states, *args, **kwargs: torch.zeros_like(hidden_states)


def run(model, config, is_grid, forward):
    recorder, module = Recorder(model, config, is_grid), sys.modules[type(model).__module__]
    with contextlib.ExitStack() as stack:
        for owner in (module, *{type(m) for m in model.modules() if type(m).__module__ == module.__name__}):
            for name, value in list(vars(owner).items()):
                if APPLY.fullmatch(name) and isinstance(value, staticmethod):
                    watched = staticmethod(recorder.watch_apply(value.__func__))
                elif APPLY.fullmatch(name) and owner is module or name == "vision_apply_rotary_emb":
                    watched = recorder.watch_apply(value.forward if isinstance(value, torch.nn.Module) else value)
                elif name.endswith("eager_attention_forward"):
                    watched = recorder.watch_attention(value)
                else:
                    continue
                stack.enter_context(mock.patch.object(owner, name, watched))
        for part in model.modules():
            if ROTARY.search(type(part).__name__) and not is_grid:
                stack.enter_context(part.register_forward_pre_hook(unit_positions, with_kwargs=True))
        forward()
    return recorder.layers


def attend_alone(model, config):
    """For a model whose inputs cannot be guessed: calls each of its attention layers with the model's own rows."""
    parts = [m for m in model.modules() if getattr(m, "config", config) is config and type(m).__module__ == type(model).__module__]
    rotary = next(m for m in parts if ROTARY.search(type(m).__name__))
    x, positions = torch.zeros(1, TOKENS, config.hidden_size), torch.arange(TOKENS)[None]
    for part in parts:
        if type(part).__name__.endswith("Attention") and mentions(part.forward, APPLY):
            is_typed = "layer_type" in inspect.signature(rotary.forward).parameters
            is_drafting = "context_hidden_states" in inspect.signature(part.forward).parameters  # Its rows cover both.
            rows = rotary(x, torch.arange(2 * TOKENS)[None] if is_drafting else positions, *([config.layer_types[part.layer_idx]] if is_typed else []))
            given = {"hidden_states": x, "context_hidden_states": x, "encoder_hidden_states": x,
                     "position_embeddings": rows, "position_ids": positions}
            takes = inspect.signature(part.forward).parameters
            with contextlib.suppress(RuntimeError):  # What follows the rotation does not matter.
                part(**{k: given.get(k) for k, p in takes.items() if k in given or p.default is p.empty and k != "kwargs"})


def measure(config):
    """The rotation of each layer that has one, by layer number. Raises if the model cannot be run."""
    config._attn_implementation = config._experts_implementation = "eager"
    errors, ran = [], False
    if config.model_type in NOT_RUN:
        raise NoConfig("it is in NOT_RUN")
    with torch.no_grad(), Weightless(), mock.patch.object(transformers.PreTrainedModel, "post_init", lambda self: None):
        for cls in model_classes(type(config))[:2]:
            model = cls(config).eval()
            skip_mixers(model)
            for part in model.modules():
                if hasattr(part, "create_weight"):  # RoFormer keeps its rows as a weight.
                    part.weight.data = part.create_weight()
            tries = [(is_grid, functools.partial(model, **given)) for given, is_grid in inputs(model, config)]
            if config.model_type in ALONE:
                tries = [(False, functools.partial(attend_alone, model, config))]
            for is_grid, forward in tries:
                try:
                    if layers := run(model, config, is_grid, forward):
                        return layers
                    if not is_grid:
                        return {}
                    ran = True
                except NoConfig:
                    raise
                except Exception as error:  # noqa: BLE001 (a wrong guess at the inputs; try the next)
                    errors.append(f"{cls.__name__}: {type(error).__name__}: {str(error)[:120]}")
    raise RuntimeError("no patch was rotated" if ran else "; ".join(dict.fromkeys(errors)) if errors else "no model class takes this config")
