"""Drives one transformers model's rotary module and apply function. Allocates no weights."""
import contextlib
import copy
import importlib
import inspect
import re

import numpy as np
import torch
from case_io import pair_indices
from transformers import CONFIG_MAPPING

torch.set_num_threads(1)
NOT_TEXT = re.compile("Vision|SaProt|DiT|Cross|Flash(Attention)?2|Audio(?!V2)")


def load_config(config):
    cfg = CONFIG_MAPPING[config["model_type"]].from_dict(copy.deepcopy(config))
    return getattr(cfg, "text_config", None) or cfg


class Peer:
    def __init__(self, cfg, layer_type=None, seq_len=None, grid=None):
        self.cfg, self.layer_type, self.seq_len, self.grid = cfg, layer_type, seq_len, grid
        self.mod = mod = importlib.import_module(type(cfg).__module__.replace(".configuration_", ".modeling_"))
        own = {n: c for n, c in vars(mod).items() if inspect.isclass(c) and c.__module__ == mod.__name__}
        self.vision = grid is not None or cfg.default_rope_type == "axial"
        self.table = hasattr(mod, "create_sinusoidal_positions")

        def takes(c):
            return getattr(inspect.signature(c.__init__).parameters.get("config"), "annotation", 0) is type(cfg)

        def best(classes):
            wanted = [c for c in classes if bool(NOT_TEXT.search(c.__name__)) == self.vision] or classes
            return ([c for c in wanted if takes(c)] or wanted or [None])[0]

        rotary = [c for n, c in own.items() if re.search("RotaryEmbedding$|RopePosition", n)]
        built = {name for c in own.values() if takes(c) for name in inspect.unwrap(c.__init__).__code__.co_names}
        self.rotary_cls = best([c for c in rotary if c.__name__ in built] or rotary)
        attn_cls = best([c for n, c in own.items() if re.search("(Attention|MLA)$", n)
                         and any(s.startswith("apply_rot") for s in inspect.unwrap(c.forward).__code__.co_names)])
        self.attn = self._attention(attn_cls)
        self.latent = hasattr(cfg, "qk_nope_head_dim")
        if self.latent:
            self.head_dim = cfg.qk_nope_head_dim + cfg.qk_rope_head_dim
        else:
            found = [getattr(self.attn, k, None) for k in ("head_dim", "head_size", "attention_head_size")]
            self.head_dim = next((v for v in found if v), None) or getattr(cfg, "head_dim", None) \
                or cfg.hidden_size // cfg.num_attention_heads

        if hasattr(mod, "apply_rotary_pos_emb_interleave") and getattr(cfg, "rope_interleave", True):
            self.apply_name = "apply_rotary_pos_emb_interleave"
        elif self.vision and hasattr(mod, "apply_rotary_pos_emb_vision"):
            self.apply_name = "apply_rotary_pos_emb_vision"
        else:
            self.apply_name = "apply_rotary_emb" if hasattr(mod, "apply_rotary_emb") else "apply_rotary_pos_emb"
        self.permutes = self.apply_name.endswith("interleave")

        self.axes, self.rotary_dim = 1, getattr(cfg, "rotary_dim", None)
        if not self.table:
            rot = self.rotary_cls(cfg)
            section = getattr(rot, "mrope_section", None)
            section = section[layer_type] if isinstance(section, dict) else section
            self.axes = len(section) if section else 2 if self.vision else 1
            self.rotary_dim = self.head_dim if self.vision else 2 * len(self._attr(rot, "inv_freq"))
        at_end = self.latent or cfg.model_type == "deepseek_v4"
        self.offset = self.head_dim - self.rotary_dim if at_end else 0

    def _attention(self, cls):
        if cls is None:
            return None
        kinds = list(getattr(self.cfg, "layer_types", None) or [])
        index = kinds.index(self.layer_type) if self.layer_type in kinds else 0
        for extra in ({"layer_idx": index}, {}):
            with contextlib.suppress(TypeError), torch.device("meta"):
                return cls(self.cfg, **extra)
        return None

    def _attr(self, rot, name, default=None):
        return getattr(rot, f"{self.layer_type}_{name}", getattr(rot, name, default))

    def source(self):
        maker = "create_sinusoidal_positions" if self.table else self.rotary_cls.__name__
        return f"{maker} + {self.mod.__name__.split('.')[-2]}.{self.apply_name}"

    def __call__(self, x, positions):
        """x: [rows, head_dim]. A fresh module each time, so nothing is left from an earlier length."""
        rows, fn = len(x), getattr(self.mod, self.apply_name)
        if isinstance(fn, torch.nn.Module):  # A wrapper that lets a kernel stand in for the function.
            fn = inspect.getclosurevars(type(fn).forward).nonlocals["func"]
        x = torch.as_tensor(np.asarray(x), dtype=torch.float32)
        pos = torch.as_tensor(np.atleast_2d(np.asarray(positions)))
        if self.seq_len:  # the modules take the length from the largest position they see
            assert pos.max() < self.seq_len
            x = torch.cat([x, x[:1]])
            pos = torch.cat([pos, torch.full((self.axes, 1), self.seq_len - 1)], 1)
        lo, hi = self.offset, self.offset + self.rotary_dim
        if self.cfg.model_type == "deepseek_v4" or "rotary_dim = cos" in inspect.getsource(fn):
            lo, hi = 0, self.head_dim  # these cut the head themselves; elsewhere the attention layer does
        q = x[None, None, :, lo:hi].contiguous()
        if self.table:
            sin, cos = self.mod.create_sinusoidal_positions(int(pos.max()) + 1, self.rotary_dim)[pos].chunk(2, -1)
            out, self.freq, self.gain = fn(q.transpose(1, 2), sin, cos), None, 1.0
        else:
            rot = self.rotary_cls(self.cfg).eval()
            if self.grid:
                h, w = self.grid
                cells = [((pos[k] + 1) * n / 2 - 0.5).round().long() for k, n in enumerate(self.grid)]
                emb = rot(torch.empty(1, 0, h * self.cfg.patch_size, w * self.cfg.patch_size))
                emb = [t[cells[0] * w + cells[1]] for t in emb]
            elif self.vision:
                emb = rot(x, pos.T)
            else:
                extra = {"layer_type": self.layer_type} if self.layer_type else {}
                emb = rot(x, pos if self.axes == 1 else pos[:, None], **extra)
            self.freq = self._attr(rot, "inv_freq").double().numpy()
            self.gain = float(self._attr(rot, "attention_scaling", 1.0))
            if self.apply_name == "apply_rotary_emb":
                q = q.transpose(1, 2) if "llama4" in self.cfg.model_type else q
                out = fn(q, q, emb)[0]
            elif self.apply_name.endswith("vision"):
                q = q[0].transpose(0, 1)
                out = fn(q, q, *emb)[0]
            elif self.cfg.model_type == "pixtral":
                out = fn(q, q, *emb, unsqueeze_dim=0)[0]
            elif "k" in inspect.signature(fn).parameters:
                out = fn(q, q, *emb)[0]
            else:
                out = fn(q, *emb)
        out = out.reshape(len(x), hi - lo)
        if self.permutes:  # first members of all pairs, then second members: put them back
            out = torch.stack(out.chunk(2, -1), -1).flatten(-2)
        y = x.clone()
        y[:, lo:hi] = out
        return y[:rows].numpy()

    def measure(self):
        """Pairing, axis and signed frequency of every pair, read off rotated basis vectors."""
        d, pairs = self.head_dim, self.rotary_dim // 2
        base = [1 / n for n in self.grid] if self.grid else [0] * self.axes
        step = [2 / n for n in self.grid] if self.grid else [1] * self.axes
        at = lambda p: self(np.eye(d), [[v] * d for v in p]).astype(np.float64)
        origin = at(base)
        moved = [at([v + step[k] * (k == j) for j, v in enumerate(base)]) for k in range(self.axes)]
        coupled = (sum(np.abs(m) for m in moved) > 0) & ~np.eye(d, dtype=bool)
        assert coupled.any()
        for kind in ("split_half", "interleaved"):
            a, b = pair_indices(kind, self.rotary_dim, self.offset)
            rest = coupled.copy()
            rest[a, b] = rest[b, a] = False
            if not rest.any():
                break
        else:
            raise ValueError("neither pairing")
        turn = lambda m: np.arctan2(m[a, b], m[a, a])
        angle = np.array([(turn(m) - turn(origin)) / s for m, s in zip(moved, step)])
        if not all(np.allclose(m[a, b], -m[b, a], rtol=1e-6, atol=0) for m in moved):
            raise ValueError("the two members of a pair turn by different angles")
        axis = np.abs(angle).argmax(0)
        freq = angle[axis, np.arange(pairs)]
        if self.freq is not None:  # replace each measured value by the module's stored one
            stored = self.freq * (2 * np.pi if self.grid else 1)
            near = stored[np.abs(np.abs(freq)[:, None] - stored).argmin(1)]
            assert np.allclose(near, np.abs(freq), rtol=1e-4 if self.grid else 2e-6, atol=0)
            freq = np.where(freq < 0, -near, near)
        expect = {"head_dim": d, "rotary_dim": self.rotary_dim, "rotary_offset": self.offset, "kind": kind,
                  "inv_freq": freq, "attention_factor": self.gain}
        if self.axes > 1:
            expect["axis_of_pair"] = axis.tolist()
        return expect
