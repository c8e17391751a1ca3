"""Convert a Hugging Face checkpoint to a GGUF file for Ollama and llama.cpp.

Ollama's own importer is not used: releases from 0.34.1 do not convert safetensors, and earlier ones
give SmolLM2 the wrong pre-tokenizer, so that it reads ` =` as tokens that it never saw in training.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray
from tqdm.auto import tqdm

from harness_lab.models.base import Json

# `model_type` in config.json -> the GGUF architecture and the name of the pre-tokenizer.
ARCHITECTURES = {
    "bert": (gguf.MODEL_ARCH.BERT, "default"),
    "granitemoehybrid": (gguf.MODEL_ARCH.GRANITE, "dbrx"),  # only without experts and Mamba layers
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
}
UNUSED_TENSOR_PREFIXES = ("pooler.", "embeddings.position_ids")
CHUNK_ROW_COUNT = 1024  # rows held as float32 at a time
# SmolLM3's Jinja template prints today's date, which defeats the cache, and omits tool calls, so
# that llama-server neither renders nor parses them. Each key is replaced with its value.
_CONTENT_STATEMENT = '{%- set content = message.content if message.content is string else "" -%}'
JINJA_PATCHES = {
    'strftime_now("%d %B %Y")': '"08 July 2025"',
    _CONTENT_STATEMENT: _CONTENT_STATEMENT
    + r"""
    {%- set turn = namespace(text=content) -%}
    {%- for call in message.tool_calls or [] -%}
        {%- set turn.text = turn.text ~ '\n<tool_call>\n{"name": "' ~ call.function.name
            ~ '", "arguments": ' ~ (call.function.arguments | tojson) ~ '}\n</tool_call>' -%}
    {%- endfor -%}
    {%- set content = turn.text -%}""",
}


@dataclass(frozen=True)
class Tensor:
    """A GGUF tensor, made of the rows `row_indices` of a checkpoint tensor that is read lazily."""

    name: str
    source: LocalTensor
    row_indices: NDArray[np.int_]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.row_indices), *self.source.shape[1:])

    def select_type(self, quantization: TensorType) -> TensorType:
        """Return `quantization`, or a more precise type for a tensor that is sensitive to it."""
        if len(self.shape) == 1 or self.name.startswith(("position_embd", "token_types")):
            return TensorType.F32
        is_sensitive = self.name.endswith(("token_embd.weight", "attn_k.weight", "attn_v.weight"))
        if is_sensitive and quantization == TensorType.Q4_0:
            return TensorType.Q8_0
        return quantization

    def encode(self, tensor_type: TensorType) -> NDArray[np.generic]:
        """Read the tensor and quantize it to `tensor_type`."""
        rows = self.source.mmap_bytes().reshape(self.source.shape[0], -1)
        chunks = []
        for start in range(0, len(self.row_indices), CHUNK_ROW_COUNT):
            chunk = rows[self.row_indices[start : start + CHUNK_ROW_COUNT]]
            weights = gguf.dequantize(chunk, TensorType[self.source.dtype])
            chunks.append(gguf.quantize(weights, tensor_type))
        return np.concatenate(chunks)


def write_gguf(checkpoint: Path, output_path: Path, quantization: str) -> None:
    """Convert a checkpoint, with one tensor in memory at a time.

    Args:
        checkpoint: A directory with config.json, tokenizer.json and safetensors files.
        output_path: The GGUF file to write.
        quantization: The type of the weight matrices: "F16", "Q8_0" or "Q4_0".
    """
    config = json.loads((checkpoint / "config.json").read_bytes())
    architecture, pre_tokenizer = ARCHITECTURES[config["model_type"]]
    writer = gguf.GGUFWriter(output_path, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    if architecture == gguf.MODEL_ARCH.BERT:
        _add_encoder_metadata(writer, config)
    else:
        _add_decoder_metadata(writer, config)
    _add_tokenizer(writer, checkpoint, pre_tokenizer)

    tensors = [
        (tensor, tensor.select_type(TensorType[quantization]))
        for tensor in _map_tensors(checkpoint, config, architecture)
    ]
    for tensor, tensor_type in tensors:
        byte_count = int(np.prod(gguf.quant_shape_to_byte_shape(tensor.shape, tensor_type)))
        writer.add_tensor_info(tensor.name, tensor.shape, np.dtype("f4"), byte_count, tensor_type)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor, tensor_type in tqdm(tensors, desc="converting", unit="tensor", leave=False):
            writer.write_tensor_data(tensor.encode(tensor_type))
    finally:
        writer.close()


def _add_encoder_metadata(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_bool("bert.normalize_embeddings", True)
    writer.add_token_type_count(config["type_vocab_size"])


def _add_decoder_metadata(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    if config["model_type"] == "granitemoehybrid":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path, pre_tokenizer: str) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    token_ids, added_types = tokenizer["model"]["vocab"], {}
    for token in tokenizer["added_tokens"]:
        token_ids[token["content"]] = token["id"]
        # The server removes CONTROL tokens from replies; tags such as <tool_call> must remain.
        added_types[token["content"]] = (
            gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        )
    tokens = sorted(token_ids, key=token_ids.get)
    token_types = [added_types.get(token, gguf.TokenType.NORMAL) for token in tokens]
    is_wordpiece = tokenizer["model"]["type"] == "WordPiece"
    writer.add_tokenizer_model("bert" if is_wordpiece else "gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    if is_wordpiece:
        writer.add_token_list([t if t in added_types else _mark_word_start(t) for t in tokens])
        writer.add_token_types(token_types)
        writer.add_bos_token_id(token_ids["[CLS]"])
        writer.add_eos_token_id(token_ids["[SEP]"])
        writer.add_sep_token_id(token_ids["[SEP]"])
        writer.add_unk_token_id(token_ids["[UNK]"])
        return
    writer.add_token_list(tokens)
    writer.add_token_types(token_types)
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_add_bos_token(False)
    # Without a template llama-server uses ChatML, which is SmolLM2's format.
    if (template_path := checkpoint / "chat_template.jinja").exists():
        template = template_path.read_text(encoding="utf-8")
        for original, replacement in JINJA_PATCHES.items():
            template = template.replace(original, replacement)
        writer.add_chat_template(template)


def _mark_word_start(token: str) -> str:
    """WordPiece prefixes a continuation with `##`; GGUF prefixes a word's start with U+2581."""
    return token.removeprefix("##") if token.startswith("##") else f"\u2581{token}"


def _map_tensors(checkpoint: Path, config: Json, architecture: gguf.MODEL_ARCH) -> Iterator[Tensor]:
    """Yield the checkpoint's tensors with their GGUF names and row order."""
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    sources: dict[str, LocalTensor] = {}
    for path in checkpoint.glob("*.safetensors"):
        sources |= SafetensorsLocal(path).tensors
    for source_name, source in sorted(sources.items()):
        if source_name.startswith(UNUSED_TENSOR_PREFIXES):
            continue
        module, _, parameter = source_name.rpartition(".")
        layer, _, shared_projection = module.partition(".shared_mlp.")
        rows = np.arange(source.shape[0])
        if module.endswith("q_proj"):
            parts = {module: _interleave_heads(rows, config["num_attention_heads"])}
        elif module.endswith("k_proj"):
            parts = {module: _interleave_heads(rows, config["num_key_value_heads"])}
        elif shared_projection == "input_linear":  # Granite stacks two projections in one matrix
            gate_rows, up_rows = np.split(rows, 2)
            parts = {f"{layer}.mlp.gate_proj": gate_rows, f"{layer}.mlp.up_proj": up_rows}
        elif shared_projection == "output_linear":
            parts = {f"{layer}.mlp.down_proj": rows}
        else:
            parts = {module: rows}
        for part_name, row_indices in parts.items():
            yield Tensor(f"{names[part_name]}.{parameter}", source, row_indices)


def _interleave_heads(rows: NDArray[np.int_], head_count: int) -> NDArray[np.int_]:
    """Reorder for RoPE: Hugging Face rotates the halves of each head, and GGUF adjacent pairs."""
    return rows.reshape(head_count, 2, -1).swapaxes(1, 2).ravel()
