"""Downloads a Llama-style model with a byte-level tokenizer, and converts it for llama-server.

python tests/llm/to_gguf.py HuggingFaceTB/SmolLM2-360M-Instruct model.gguf
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def read_tensors(path):
    with path.open("rb") as stream:
        size = int.from_bytes(stream.read(8), "little")
        entries = json.loads(stream.read(size))
    entries.pop("__metadata__", None)
    data = np.memmap(path, mode="r", offset=8 + size)
    for name, entry in entries.items():
        assert entry["dtype"] == "BF16"
        bfloat16_bits = data[slice(*entry["data_offsets"])].view(np.uint16)
        yield name, (bfloat16_bits.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def add_tokenizer(writer, directory):
    tokenizer = json.loads((directory / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType["CONTROL" if t in special else "NORMAL"] for t in tokens]
    )
    gguf.SpecialVocab(directory, load_merges=True).add_to_gguf(writer)


def convert_model(name, output_path):
    directory = [Path(hf_hub_download(name, file)) for file in FILES][-1].parent
    config = json.loads((directory / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    temporary_path = output_path.with_suffix(".draft")
    writer = gguf.GGUFWriter(temporary_path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    add_tokenizer(writer, directory)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, tensor in read_tensors(directory / "model.safetensors"):
        if count := heads.get(key.split(".")[-2]):  # llama.cpp interleaves the rotary halves.
            tensor = (
                tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            )
        # float32, which a build without SIMD kernels passes directly to BLAS.
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight"]), tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    temporary_path.rename(output_path)


if __name__ == "__main__":
    convert_model(sys.argv[1], Path(sys.argv[2]))
