"""Writes a Llama, and what transformers computes with it, to a folder that tiny_llama_check reads."""

import argparse
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import save_file
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

GREEDY_TOKENS = 64
SEEDED_TOKENS = 512

# Small enough to commit. It has grouped queries, a head size that is not hidden_size / heads, and Llama 3 scaling whose
# trained length the text passes.
SEEDED_CONFIG = {
    "vocab_size": 32,
    "hidden_size": 24,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 1024,
    "rope_parameters": {
        "rope_type": "llama3",
        "rope_theta": 5000.0,
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 128,
    },
}


def write_seeded_model(folder: Path) -> list[int]:
    """Returns random tokens to run it on."""
    torch.manual_seed(0)
    config = LlamaConfig.from_dict(SEEDED_CONFIG)
    model = LlamaForCausalLM(config)  # type: ignore[no-untyped-call]
    # The usual small initial weights make attention nearly uniform, which would hide a wrong rotation.
    for weight in model.parameters():
        torch.nn.init.normal_(weight, mean=1.0 if weight.dim() == 1 else 0.0, std=0.25)
    config.save_pretrained(folder)
    save_file({name: weight.bfloat16() for name, weight in model.state_dict().items()}, folder / "model.safetensors")
    return torch.randint(config.vocab_size, (SEEDED_TOKENS,)).tolist()


def download_model(name: str, folder: Path, text: Path) -> list[int]:
    """Returns the tokens of `text`."""
    snapshot_download(name, local_dir=folder, allow_patterns=["*.json", "model.safetensors"])
    return list(AutoTokenizer.from_pretrained(folder).encode(text.read_text(encoding="utf-8").rstrip()))


@torch.inference_mode()
def write_reference(folder: Path, text: list[int]) -> None:
    model = LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    output = model(torch.tensor([text]))
    logits = output.logits[0]
    greedy: list[int] = []
    for _ in range(GREEDY_TOKENS):  # Not generate(), which stops at the end-of-text token.
        greedy.append(int(output.logits[0, -1].argmax()))
        output = model(torch.tensor([greedy[-1:]]), cache=output.cache)
    tensors = {"text": torch.tensor(text).int(), "logits": logits, "greedy": torch.tensor(greedy).int()}
    save_file(tensors, folder / "reference.safetensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", help="a Hugging Face model's name; without it, a tiny Llama with seeded weights")
    parser.add_argument("--text", type=Path, default=Path(__file__).with_name("sample.txt"), help="text for --model")
    args = parser.parse_args()
    text = download_model(args.model, args.folder, args.text) if args.model else write_seeded_model(args.folder)
    write_reference(args.folder, text)


if __name__ == "__main__":
    main()
