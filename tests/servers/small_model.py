"""Fetches SmolLM2-135M-Instruct, and saves it in llama.cpp's format.

small_model.py OUT.gguf
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 - it teaches numpy bfloat16
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

# By name, since not every mirror lists a model's files.
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def describe(writer: gguf.GGUFWriter, config: dict, folder: Path) -> None:
    for add, key in {
        writer.add_context_length: "max_position_embeddings",
        writer.add_embedding_length: "hidden_size",
        writer.add_feed_forward_length: "intermediate_size",
        writer.add_block_count: "num_hidden_layers",
        writer.add_head_count: "num_attention_heads",
        writer.add_head_count_kv: "num_key_value_heads",
        writer.add_rope_freq_base: "rope_theta",
        writer.add_layer_norm_rms_eps: "rms_norm_eps",
    }.items():
        add(config[key])
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    special = {token["content"] for token in tokenizer["added_tokens"]}
    numbered = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    tokens = [numbered[number] for number in range(len(numbered))]
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [kinds.CONTROL if text in special else kinds.NORMAL for text in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def interleaved(weights: np.ndarray, head_size: int) -> np.ndarray:
    """llama.cpp rotates neighbouring rows, where the original pairs a head's two halves."""
    within = np.arange(head_size).reshape(2, -1).T.ravel()
    starts = np.arange(0, len(weights), head_size)
    return weights[(starts[:, None] + within).ravel()]


def main(out: Path) -> None:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    (folder,) = {Path(hf_hub_download(name, file)).parent for file in FILES}
    config = json.loads((folder / "config.json").read_text())
    draft = out.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, "llama")
    describe(writer, config, folder)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, weights in load_file(folder / "model.safetensors").items():
        if ".q_proj." in key or ".k_proj." in key:
            head_size = config["hidden_size"] // config["num_attention_heads"]
            weights = interleaved(weights, head_size)
        stored = weights.astype(np.float32 if weights.ndim == 1 else np.float16)
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight"]), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.rename(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
