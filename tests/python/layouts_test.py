"""Layouts from live objects, against PyTorch's own answers and against really loading."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support import ROOT, Json, main, skip_without

skip_without("torch", "pytest", "restitch._native")

import pytest
import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Partial, Replicate, Shard
from torch.distributed.tensor.placement_types import _StridedShard

import restitch
from ranks import Ranks, free_address
from restitch.sharding import local_runs


def placement_of(text: str) -> Any:
    numbers = [int(number) for number in re.findall(r"-?\d+", text)]
    if text.startswith("_Strided"):
        return _StridedShard(numbers[0], split_factor=numbers[1])
    return Shard(numbers[0]) if numbers else Replicate()


def indices_of(runs: Any) -> list[list[int]]:
    return [[index for begin, end in dim for index in range(begin, end)] for dim in runs]


def test_dtensor_shards_are_pytorchs() -> None:
    lines = (ROOT / "tests/data/dtensor_layouts.jsonl").read_text().splitlines()
    assert len(lines) > 100
    for case in map(json.loads, lines):
        placements = [placement_of(text) for text in case["placements"]]
        coordinates = torch.ones(case["mesh"]).nonzero().tolist()
        for rank, coordinate in zip(case["ranks"], coordinates, strict=True):
            found = indices_of(local_runs(case["shape"], placements, case["mesh"], coordinate))
            expected = indices_of(case["shards"][str(rank)])
            assert found == expected or ([] in found and [] in expected), case
    with pytest.raises(restitch.Error, match="no finished values"):
        local_runs((4,), [Partial()], [2], [0])


Loader = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], object]
TRACED: dict[str, Loader] = {
    "transposed": lambda p, a, b: p.copy_(torch.cat([a, b], 1).T.reshape(8, 6)),
    "rotary": lambda p, a, b: p.copy_(
        torch.cat([a, b]).view(2, 2, 2, 6).transpose(1, 2).reshape(8, 6)
    ),
    "interleaved": lambda p, a, b: (p[::2].copy_(a), p[1::2].copy_(b.to("cpu", torch.float64))),
    "stacked": lambda p, a, b: p.view(4, 2, 6).copy_(torch.stack([a, b], 1)),
    "flat": lambda p, a, b: p.view(-1).copy_(torch.cat([b.flatten()[5:], a.flatten(), b[0, :5]])),
    "broadcast": lambda p, a, b: (p[:5].copy_(a[1]), p[5:].copy_(b[2, 3])),
    "overwritten": lambda p, a, b: (p.fill_(7), p[:4].copy_(a), p[:4].copy_(b)),
    "zeroed": lambda p, a, b: (p[:4].copy_(a.zero_()), p[4:].copy_(b)),
    "constant": lambda p, a, b: (p[:4].copy_(torch.ones(4, 6)), p[4:].copy_(b)),
}
COMPUTED: dict[str, Loader] = {
    "rounded": lambda p, a, b: p.copy_(torch.cat([a.bfloat16().float(), b])),
    "scaled after": lambda p, a, b: p.copy_(torch.cat([a, b])).mul_(2),
    "read back": lambda p, a, b: p.copy_(p.copy_(torch.cat([a, b])).exp()),
    "overlapping": lambda p, a, b: (p.zero_(), p[:4].copy_(a), p[2:6].copy_(b)),
    "indexed": lambda p, a, b: p.copy_(torch.cat([a, b])[torch.tensor([7, 0, 1, 2, 3, 4, 5, 6])]),
    "padded": lambda p, a, b: p.copy_(torch.cat([a[:3], b, torch.zeros(1, 6)])),
    "by way of a temporary": lambda p, a, b: p.copy_(torch.zeros(8, 6).copy_(torch.cat([a, b]))),
    "reinterpreted": lambda p, a, b: p.view(torch.int32).copy_(torch.cat([a, b]).view(torch.int32)),
}


@pytest.mark.parametrize("name", [*TRACED, *COMPUTED])
@pytest.mark.parametrize("inference", [False, True])
def test_a_sync_does_what_the_loader_does(name: str, inference: bool) -> None:
    source, loader = {"a": torch.randn(4, 6), "b": torch.randn(4, 6)}, (TRACED | COMPUTED)[name]
    with torch.inference_mode(inference):
        expected, found = torch.full((8, 6), 3.0), torch.full((8, 6), 3.0)
        loader(expected, source["a"].clone(), source["b"].clone())
        sync = restitch.connect(
            free_address(),
            rank=0,
            world_size=1,
            source=source,
            target={"p": found},
            load=lambda weights: loader(found, *dict(weights).values()),
        )
        assert found.eq(3).all()
        sync.run(check=True)
    assert torch.equal(found, expected)
    assert sync.report["whole"] == (["a", "b"] if name in COMPUTED else [])


def test_capture_gives_a_layout_file(tmp_path: Path) -> None:
    held = {"w": torch.zeros(2, 4, device="meta")}
    layout = restitch.capture(
        held,
        checkpoint={"a": ((4, 6), "float32")},
        load=lambda weights: [held["w"].copy_(a[:, 3:5].T) for _, a in weights],
    )
    piece = {"tensor": "a", "box": [[0, 4], [3, 5]], "offset": [0, 0], "axes": [1, 0]}
    assert layout["ranks"][0]["buffers"][0]["pieces"] == [piece]
    sides: Json = {"source": restitch.capture({"a": torch.zeros(4, 6)}), "target": layout}
    for side, file in sides.items():
        (tmp_path / side).write_text(json.dumps(file))
    job = {side: {"layout": tmp_path / side} for side in sides}
    assert restitch.run({"weight_sync": job})["needed_bytes"] == 4 * 2 * 4


@pytest.mark.parametrize("name", ["mixtral", "qwen3-moe", "qwen2.5-vl"])
def test_transformers_gives_what_it_would_save(name: str, tmp_path: Path) -> None:
    transformers = pytest.importorskip("transformers")
    config = json.loads((ROOT / "tests/data/tiny_configs.json").read_text())[name]
    kind = getattr(transformers, config["architectures"][0])
    model = kind(transformers.AutoConfig.for_model(**config))
    model.save_pretrained(tmp_path)
    saved = pytest.importorskip("safetensors.torch").load_file(tmp_path / "model.safetensors")

    def work(rank: int) -> None:
        fully_shard(model, mesh=init_device_mesh("cpu", (3,)))
        for address in addresses:  # the second time, from the cache
            target = {key: torch.zeros_like(tensor) for key, tensor in saved.items()}
            restitch.connect(address, rank=rank, world_size=3, source=model, target=target).run()
            assert [key for key in saved if not torch.equal(target[key], saved[key])] == []

    addresses = [free_address(), free_address()]
    Ranks(3, work, [range(3)]).results()


if __name__ == "__main__":
    main(__file__)
