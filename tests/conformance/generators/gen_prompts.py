"""usage: gen_prompts.py OUT.json   Positions of a few prompts, from Qwen2-VL's and Qwen2.5-VL's get_rope_index."""
import json
import sys

import torch
import transformers

MERGE = 2
# A number is a run of text; [frames, height, width] is an image or a video, in tokens. Then the time step.
PROMPTS = [
    ([20, [1, 32, 32]], 1),
    ([7], 1),
    ([[1, 3, 5], 4, [1, 6, 2], 2], 1),
    ([3, [2, 4, 3], 5, [1, 2, 2], 1], 1),
    ([2, [9, 2, 3], 2], 1),
    ([4, [3, 2, 5], 6], 2),
    ([2, [4, 2, 2], 3, [1, 2, 3], 1], 2),
    ([1, [4, 1, 2], 2, [7, 2, 1]], 1.5),
    ([[9, 2, 2], 2], 0.75),
    # In double, some of these frames would fall just short of a whole number.
    ([[101, 1, 1], 1], 0.29),
    ([[91, 1, 1], 1], 0.7),
    ([[50, 1, 1], 1], 4 / 3),
]


def case(parts, step):
    family = "Qwen2VL" if step == 1 else "Qwen2_5_VL"
    config = getattr(transformers, family + "Config")(
        text_config={"num_hidden_layers": 1},
        vision_config={"depth": 1, "spatial_merge_size": MERGE, "tokens_per_second": 2})
    with torch.device("meta"):
        model = getattr(transformers, family + "Model")(config)
    kinds, grids = [], {1: [], 2: []}
    for part in parts:
        if isinstance(part, int):
            kinds += [0] * part
            continue
        frames, height, width = part
        kind = 1 if frames == 1 else 2
        kinds += [kind] * (frames * height * width)
        grids[kind].append([frames, height * MERGE, width * MERGE])
    images, videos = (torch.tensor(grids[kind]) if grids[kind] else None for kind in (1, 2))
    timing = {} if step == 1 else {"second_per_grid_ts": torch.tensor([step / 2] * len(grids[2]))}
    ids, delta = model.get_rope_index(torch.zeros(1, len(kinds), dtype=torch.long), torch.tensor([kinds]),
                                      image_grid_thw=images, video_grid_thw=videos, **timing)
    return {"source": f"transformers {transformers.__version__}: {family}Model.get_rope_index", "parts": parts,
            "time_step": step, "ids": ids.flatten().tolist(), "next": len(kinds) + delta.item()}


if __name__ == "__main__":
    with open(sys.argv[1], "w") as out:
        json.dump([case(*prompt) for prompt in PROMPTS], out, separators=(",", ":"))
        out.write("\n")
