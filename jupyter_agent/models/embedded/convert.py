"""Convert a SmolLM2 or SmolLM3 checkpoint to GGUF, one tensor at a time and without torch.

Run as `python -m ... FOLDER TARGET`, so that the kernel keeps none of its memory.
It prints the fraction done after each tensor.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Quantization = gguf.GGMLQuantizationType
TokenType = gguf.TokenType

# By the checkpoint's `model_type`: llama.cpp's architecture, and its rules for splitting text.
FAMILIES = {
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
}


def convert(folder: Path, target: Path) -> None:
    config = _read_json(folder / "config.json")
    architecture, pre_tokenizer = FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    _add_shape(writer, config)
    _add_tokenizer(writer, folder, config, pre_tokenizer)

    tensors: dict[str, Any] = {}
    for shard in sorted(folder.glob("*.safetensors")):
        tensors |= _list_tensors(shard)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, entry in tensors.items():
        kind = _quantization(name, entry["shape"])
        shape = gguf.quant_shape_to_byte_shape(entry["shape"], kind)
        new_name = names.get_name(name, try_suffixes=(".weight",))
        if new_name is None:
            raise ValueError(f"its tensor {name} is unknown")
        writer.add_tensor_info(new_name, shape, np.dtype(np.uint8), math.prod(shape), kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()

    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for done, (name, entry) in enumerate(tensors.items(), 1):
        values = _read_tensor(entry)
        if count := heads.get(name.split(".")[-2]):
            values = _interleave_rotary_halves(values, count)
        writer.write_tensor_data(gguf.quantize(values, _quantization(name, entry["shape"])))
        print(done / len(tensors), flush=True)
    writer.close()


def _read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _quantization(name: str, shape: list[int]) -> Quantization:
    if len(shape) == 1:
        return Quantization.F32
    return Quantization.Q8_0 if "embed_tokens" in name else Quantization.Q4_0


def _list_tensors(shard: Path) -> dict[str, Any]:
    """The entries of the shard's header, each with the file and the place where its data starts."""
    with shard.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
    header.pop("__metadata__", None)
    return {
        name: entry | {"file": shard, "offset": 8 + header_size + entry["data_offsets"][0]}
        for name, entry in header.items()
    }


def _read_tensor(entry: dict[str, Any]) -> NDArray[np.float32]:
    stored = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}[entry["dtype"]]
    values = np.fromfile(entry["file"], stored, math.prod(entry["shape"]), offset=entry["offset"])
    if entry["dtype"] == "BF16":  # The upper half of a float32.
        values = (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32, copy=False).reshape(entry["shape"])


def _interleave_rotary_halves(values: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Hugging Face rotates a head's first half against its second; llama.cpp, neighbours."""
    halves = values.reshape(heads, 2, -1, values.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(values.shape)


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)


def _add_tokenizer(
    writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], pre_tokenizer: str
) -> None:
    tokenizer = _read_json(folder / "tokenizer.json")
    added, merges = tokenizer["added_tokens"], tokenizer["model"]["merges"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    types = {
        token["content"]: TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
        for token in added
    }
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([types.get(token, TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_chat_template(folder))


def _chat_template(folder: Path) -> str:
    own_file = folder / "chat_template.jinja"
    if own_file.exists():
        return own_file.read_text(encoding="utf-8")
    return str(_read_json(folder / "tokenizer_config.json")["chat_template"])


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
