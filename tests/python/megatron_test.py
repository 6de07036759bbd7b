"""Layouts from `sharded_state_dict()`, against those that were traced from running Megatron.

Megatron itself is not installed. A stand-in gives each traced parameter the key and offsets that
Megatron's local layer spec gives it.
"""

import json
import re
import tarfile
from types import SimpleNamespace
from typing import Any

from support import ROOT, Json, main, skip_without

skip_without("torch", "pytest", "restitch._native")

import pytest
import torch

import restitch
from ranks import free_address
from restitch.megatron import MegatronWeights

COLUMNS = ("linear_qkv", "linear_fc1", "word_embeddings", "output_layer")
ROWS = ("linear_proj", "linear_fc2")


def traced(name: str) -> Json:
    with tarfile.open(ROOT / "tests/data/traced_layouts.tar.xz") as archive:
        member = next(m for m in archive if m.name.endswith(f"megatron-{name}.json"))
        layout: Json = json.load(archive.extractfile(member))  # type: ignore[arg-type]
    return layout


def entry_of(name: str, data: torch.Tensor, flags: Json, config: Json, rank: int) -> Any:
    tp, stage = flags.get("tp", 1), rank // (flags["gpus"] // flags.get("pp", 1))
    key, leading = name, []
    if layer := re.search(r"layers\.(\d+)\.", name):
        leading.append(int(layer[1]) + stage * config["num_hidden_layers"] // flags.get("pp", 1))
        key = key.replace(layer[0], "layers.")
    if expert := re.search(r"local_experts\.(\d+)", name):
        leading.append(int(expert[1]) + rank // tp % flags["ep"] * 8 // flags["ep"])
        key = key.replace(expert[0], "experts")
    key = key.replace("input_layernorm.", "self_attention.linear_qkv.layer_norm_")
    key = key.replace("pre_mlp_layernorm.", "mlp.linear_fc1.layer_norm_")

    def shard(part: torch.Tensor, index: int, parts: int) -> Any:
        shape, offset = list(part.shape), [0] * part.dim()
        for axis, kinds in enumerate((COLUMNS, ROWS)):
            if any(kind in name for kind in kinds):
                offset[axis], shape[axis] = index * shape[axis], parts * shape[axis]
        return SimpleNamespace(
            key=key,
            data=part,
            global_shape=[99] * len(leading) + shape,
            global_offset=leading + offset,
            prepend_axis_num=len(leading),
        )

    if "linear_fc1" not in name:
        return shard(data, rank % tp, tp)
    halves = [shard(half, k * tp + rank % tp, 2 * tp) for k, half in enumerate(data.chunk(2))]
    return SimpleNamespace(data=data, build=lambda: halves)


@pytest.mark.parametrize(
    "name", ["llama-gpus4-tp2-pp2", "qwen2-gpus2-tp2", "qwen3-gpus4-tp4", "qwen3-moe-gpus4-tp2-ep2"]
)
def test_a_rank_gets_what_megatron_holds(name: str) -> None:
    layout = traced(name)
    config, flags = layout["origin"]["config"], layout["origin"]["flags"]
    source = {key: torch.randn(tensor["shape"]) for key, tensor in layout["tensors"].items()}
    for rank in layout["ranks"][1:4:2]:
        held = {buffer["name"]: torch.zeros(buffer["shape"]) for buffer in rank["buffers"]}
        model: Any = torch.nn.Module()
        model.sharded_state_dict = {
            key: entry_of(key, data, flags, config, rank["rank"]) for key, data in held.items()
        }.copy
        target = MegatronWeights(model, config)
        restitch.connect(free_address(), rank=0, world_size=1, source=source, target=target).run()
        for buffer in rank["buffers"]:
            expected = torch.zeros(buffer["shape"])
            for piece in buffer["pieces"]:
                part = source[piece["tensor"]][tuple(slice(*edges) for edges in piece["box"])]
                at = zip(piece["offset"], part.shape, strict=True)
                expected[tuple(slice(first, first + size) for first, size in at)] = part
            assert torch.equal(held[buffer["name"]], expected), buffer["name"]
    with pytest.raises(restitch.Error, match="but by the config"):
        MegatronWeights(model, config | {"hidden_size": 512})


if __name__ == "__main__":
    main(__file__)
