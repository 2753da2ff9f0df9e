"""usage: write_files.py OUT_DIR   GGUF files of conformance cases, with the keys that llama.cpp's converter writes."""
import json
import math
import os
import sys
from pathlib import Path

import gguf
import numpy as np

CASES = Path(__file__).resolve().parents[2] / "conformance" / "hf"
YARN, LINEAR = gguf.RopeScalingType.YARN, gguf.RopeScalingType.LINEAR


def case(name):
    return json.loads((CASES / f"{name}.json").read_text())


def write(name, architecture, hidden, heads, context, tensors=None, split=0, **keys):
    writer = gguf.GGUFWriter(Path(sys.argv[1]) / f"{name}.gguf", architecture, split_max_tensors=split)
    sizes = {"block_count": 6, "embedding_length": hidden, "head_count": heads, "context_length": context}
    for key, value in {**sizes, **keys}.items():
        getattr(writer, "add_" + key)(value)
    for tensor, values in (tensors or {}).items():
        writer.add_tensor(tensor + ".weight", np.asarray(values, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def yarn(factor, trained):
    return {"rope_scaling_type": YARN, "rope_scaling_factor": factor, "rope_scaling_orig_ctx_len": trained}


plain = 5e5 ** (-np.arange(64) / 64)
write("llama31_8b", "llama", 4096, 32, 131072, {"rope_freqs": plain / case("llama31_8b")["expect"]["inv_freq"]},
      rope_freq_base=5e5, rope_dimension_count=128)
write("phi2", "phi2", 2560, 32, 2048, rope_dimension_count=32)
write("qwen25_7b_yarn", "qwen2", 3584, 28, 32768, rope_freq_base=1e6, **yarn(4, 32768))
write("deepseek_v2_lite", "deepseek2", 2048, 16, 163840, key_length=576, key_length_mla=192, rope_dimension_count=64,
      rope_scaling_yarn_log_mul=0.0707, **yarn(40, 4096))
write("ministral3_8b", "mistral3", 4096, 32, 262144, rope_freq_base=1e6, rope_scaling_yarn_log_mul=1.0,
      **yarn(16, 16384))
write("olmo3_32b_full", "olmo2", 5120, 40, 65536, rope_freq_base=5e5, sliding_window=4096,
      sliding_window_pattern=[True, True, True, False, True, True], rope_scaling_yarn_attn_factor=1.2079441541679836,
      **yarn(8, 8192))
write("qwen3_vl_8b", "qwen3vl", 4096, 32, 262144, rope_freq_base=5e6, rope_dimension_sections=[24, 20, 20, 0])

phi = case("phi4_mini_long")["config"]["rope_scaling"]
write("phi4_mini_long", "phi3", 3072, 24, 131072,
      {"rope_factors_long": phi["long_factor"], "rope_factors_short": phi["short_factor"]}, rope_dimension_count=96,
      rope_scaling_orig_ctx_len=4096, rope_scaling_attn_factors=math.sqrt(1 + math.log(32) / math.log(4096)))

for name, hidden, heads, head in (("gemma3_4b_full", 2560, 8, 256), ("gemma3_27b_sliding", 5376, 32, 128)):
    write(name, "gemma3", hidden, heads, 131072, key_length=head, rope_freq_base=1e6, sliding_window=1024,
          rope_scaling_type=LINEAR, rope_scaling_factor=8)
for name in ("gemma4_31b_full", "gemma4_31b_sliding"):
    write(name, "gemma4", 5376, 32, 262144, {"rope_freqs": [1] * 64 + [1e30] * 192}, key_length=512, key_length_swa=256,
          rope_dimension_count=512, rope_dimension_count_swa=256, rope_freq_base=1e6, rope_freq_base_swa=1e4,
          sliding_window_pattern=[True] * 5 + [False])

write("split", "llama", 32, 4, 64, {"output_norm": [1] * 32, "rope_freqs": [2] * 4}, split=1)
write("oversized", "llama", 32, 4, 64, {"rope_freqs": [2] * 4096})
write("cut_short", "llama", 32, 4, 64, {"rope_freqs": [2] * 4})
cut_short = Path(sys.argv[1]) / "cut_short.gguf"
os.truncate(cut_short, cut_short.stat().st_size - 24)  # Its last 32 bytes are the tensor's 16, then padding.
