"""Megatron-Core's layouts: `sharded_state_dict()` says which box of Megatron's own tensor a rank
holds, and the model's family says which checkpoint tensors make up that tensor."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from restitch.command import Json, unsharded_layout
from restitch.errors import Error
from restitch.pieces import Checkpoint, Piece, Strided, carry, dtype_name, strides_of, transfers

# A norm's key differs between Megatron's layer specs. The families have Transformer Engine's names.
_SAME = [
    ("input_layernorm.", "self_attention.linear_qkv.layer_norm_"),
    ("pre_mlp_layernorm.", "mlp.linear_fc1.layer_norm_"),
    ("self_attention.q_layernorm.", "self_attention.linear_q_up_proj.layer_norm_"),
    ("self_attention.kv_layernorm.", "self_attention.linear_kv_up_proj.layer_norm_"),
]


class MegatronWeights(dict[str, torch.Tensor]):
    """One rank's share of a Megatron model, as a `source` or `target` of `connect`.

    `model` is a module, or the list of its virtual stages. `config` is the model's Hugging Face
    config: a dict, a path or a built-in name. `family` is a family file, if none built in fits.
    """

    def __init__(
        self,
        model: Any,
        config: Mapping[str, Any] | str | os.PathLike[str],
        family: str | os.PathLike[str] | None = None,
    ) -> None:
        whole = unsharded_layout("megatron", config, family)
        buffers = {buffer["name"]: buffer for buffer in whole["ranks"][0]["buffers"]}
        self.checkpoint: Checkpoint = {}
        self.pieces: dict[str, list[Piece]] = {}
        for stage, chunk in enumerate(model if isinstance(model, Sequence) else [model]):
            for key, entry in chunk.sharded_state_dict().items():
                if not isinstance(entry.data, torch.Tensor) or "_extra_state" in key:
                    continue
                # Parameters, unlike the detached entries, follow a reallocation.
                name = f"{stage}.{key}"
                self[name] = _parameter_of(chunk, key, entry.data)
                shards = entry.build() if hasattr(entry, "build") else [entry]
                self.pieces[name] = [
                    piece for shard in shards for piece in _pieces(shard, entry.data, buffers)
                ]
                for piece in self.pieces[name]:
                    shape = tuple(whole["tensors"][piece.tensor]["shape"])
                    self.checkpoint[piece.tensor] = (shape, dtype_name(entry.data.dtype))


def _parameter_of(module: Any, key: str, data: torch.Tensor) -> torch.Tensor:
    while isinstance(getattr(module, "module", None), torch.nn.Module):  # DDP and Float16Module
        module = module.module
    try:
        parameter: torch.Tensor = module.get_parameter(key)
    except AttributeError:
        return data
    same = (parameter.data_ptr(), parameter.shape) == (data.data_ptr(), data.shape)
    return parameter if same else data


def _names(shard: Any) -> Iterator[str]:
    """Megatron may stack layers and experts along leading axes, which the key then leaves out."""
    key, indices = shard.key, list(shard.global_offset[: shard.prepend_axis_num])
    if indices and re.search(r"\.layers\.\D", key):
        key = key.replace(".layers.", f".layers.{indices.pop(0)}.", 1)
    if indices:
        key = key.replace(".experts.experts.", ".experts.") + str(indices[0])
    yield key
    for local, fused in _SAME:
        yield key.replace(local, fused)
        yield key.replace(fused, local)
    if key == "output_layer.weight":  # tied
        yield "embedding.word_embeddings.weight"


def _pieces(shard: Any, parameter: torch.Tensor, buffers: Mapping[str, Json]) -> Iterator[Piece]:
    buffer = next((buffers[name] for name in _names(shard) if name in buffers), None)
    if buffer is None or getattr(shard, "flattened_range", None) is not None:
        raise Error(f"the model's family has no Megatron tensor '{shard.key}'; give a `family`")
    shape, start = (
        tuple(s[shard.prepend_axis_num :]) for s in (shard.global_shape, shard.global_offset)
    )
    padded = "word_embeddings" in buffer["name"] or "output_layer" in buffer["name"]
    if list(shape[padded:]) != buffer["shape"][padded:]:
        raise Error(
            f"Megatron's '{shard.key}' is {list(shape)}, but by the config {buffer['shape']}"
        )
    steps = strides_of(shape)
    of_whole = Strided(shape, sum(i * step for i, step in zip(start, steps, strict=True)), steps)
    first = shard.data.storage_offset() - parameter.storage_offset()
    local = Strided(tuple(parameter.shape), first, shard.data.stride())
    for part in transfers(tuple(shard.data.shape), of_whole, local):
        for given in buffer["pieces"]:
            axes = given.get("axes", range(len(shape)))
            box = tuple((begin, end) for begin, end in given["box"])
            if held := carry(Piece(given["tensor"], box, given["offset"], tuple(axes)), part):
                yield held
