"""usage: gen_diffusers.py OUT.json   The queries that reach attention in FLUX, Wan and Qwen-Image, from diffusers.

Each model has one block of one head, and its default RoPE settings. The sizes are those of docs/images.md.
"""
import json
import random
import sys
from unittest import mock

import diffusers
import torch

HEAD = torch.tensor([(i * 37 % 33 - 16) / 16 for i in range(128)])
SMALL = {"num_layers": 1, "num_attention_heads": 1}


class ReachedAttention(Exception):
    pass


def flux(text=512, height=64, width=48):
    model = diffusers.FluxTransformer2DModel(**SMALL, num_single_layers=0)
    return model, text, {
        "hidden_states": torch.zeros(1, height * width, 64), "encoder_hidden_states": torch.zeros(1, text, 4096),
        "pooled_projections": torch.zeros(1, 768), "txt_ids": torch.zeros(text, 3),
        "img_ids": diffusers.FluxPipeline._prepare_latent_image_ids(1, height, width, "cpu", torch.float32)}


def wan(frames=5, height=30, width=52):
    model = diffusers.WanTransformer3DModel(**SMALL, ffn_dim=8)
    return model, height * width, {"hidden_states": torch.zeros(1, 16, frames, 2 * height, 2 * width),
                                   "encoder_hidden_states": torch.zeros(1, 8, 4096)}


def qwen_image(text=40, height=71, width=92):
    model = diffusers.QwenImageTransformer2DModel(**SMALL)
    return model, text, {"hidden_states": torch.zeros(1, height * width, 64),
                         "encoder_hidden_states": torch.zeros(1, text, 3584), "img_shapes": [[(1, height, width)]]}


def case(model, boundary, inputs):
    """Puts HEAD in every token just before RoPE, and samples what attention is then given."""
    for name, module in model.named_modules():
        if name.endswith(("norm_q", "norm_added_q")):
            module.register_forward_hook(lambda _module, _inputs, output: HEAD.expand_as(output).clone())
    with mock.patch(type(model).__module__ + ".dispatch_attention_fn", side_effect=ReachedAttention) as attention:
        try:
            model(**inputs, timestep=torch.zeros(1))
        except ReachedAttention:
            pass
    queries = attention.call_args.args[0][0, :, 0]
    seq = len(queries)
    tokens = sorted({0, boundary - 1, boundary, boundary + 1, seq - 1, *random.Random(0).sample(range(seq), 5)})
    return {"source": f"diffusers {diffusers.__version__}: {type(model).__name__}", "seq": seq, "input": HEAD.tolist(),
            "tokens": tokens, "output": [[round(value, 6) for value in row] for row in queries[tokens].tolist()]}


if __name__ == "__main__":
    with torch.no_grad():
        cases = {build.__name__: case(*build()) for build in (flux, wan, qwen_image)}
    with open(sys.argv[1], "w") as out:
        json.dump(cases, out, separators=(",", ":"))
        out.write("\n")
