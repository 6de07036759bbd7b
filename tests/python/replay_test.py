"""Replays exported plans on gloo. PyTorch's own DTensors say what each rank must end up with."""

import json
import math
import os
import sys
import tempfile
import unittest
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from support import ROOT, Json, restitch, skip_without

skip_without("torch")
sys.path.insert(0, str(ROOT / "python"))

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor import distribute_tensor as distribute
from torch.distributed.tensor.placement_types import Placement, _StridedShard
from torch.multiprocessing.spawn import start_processes

from restitch_replay import Program

WORLD = 6
CLUSTER = {"preset": "ideal", "gpus_per_node": 2}
EVERY = ("auto", "etha", "direct", "gather-broadcast", "stripe-gather", "nccl-m2n")


@dataclass
class Side:
    ranks: list[int] | list[list[int]]
    placements: tuple[Placement, ...]

    def section(self) -> Json:
        mesh = torch.tensor(self.ranks)
        return {
            "mesh": repr(mesh.shape),
            "ranks": mesh.flatten().tolist(),
            "placements": repr(self.placements),
        }


@dataclass
class Case:
    name: str
    shape: tuple[int, ...]
    source: Side
    target: Side
    strategies: tuple[str, ...] = ("auto", "direct")
    dtypes: tuple[torch.dtype, torch.dtype] = (torch.float32, torch.float32)
    options: Json = field(default_factory=dict)
    count: int = 2

    def scenario(self) -> Json:
        tensor = {"name": "w", "shape": self.shape, "count": self.count}
        tensor |= {"dtype": str(self.dtypes[0]), "target_dtype": str(self.dtypes[1])}
        sides = {"source": self.source.section(), "target": self.target.section()}
        return {
            "cluster": CLUSTER,
            "redistribute": sides | {"tensors": [tensor]},
            "options": self.options,
        }


LOW, HIGH = [[0, 1], [2, 3]], [[2, 3], [4, 5]]
STRIDED = (_StridedShard(0, split_factor=2), Shard(0))
CASES = [
    Case("replicas", (8, 6), Side([0, 1], (Shard(0),)), Side(HIGH, (Replicate(), Shard(1))), EVERY),
    Case("uneven", (5, 7), Side([0, 1, 2, 3], (Shard(0),)), Side([3, 4, 5], (Shard(1),))),
    Case("from-strided", (16, 3), Side(LOW, STRIDED), Side([4, 5], (Shard(1),))),
    Case("to-strided", (11, 2, 3), Side([0, 1], (Shard(2),)), Side(HIGH, STRIDED)),
    Case("sum", (7, 5), Side(LOW, (Partial(), Shard(1))), Side(HIGH, (Shard(0), Replicate()))),
    Case("avg", (9,), Side([0, 1, 2, 3], (Partial("avg"),)), Side([5, 4], (Shard(0),))),
    Case("max", (4, 3), Side([0, 1], (Partial("max"),)), Side([1, 2], (Replicate(),))),
    Case("same-mesh", (6, 6), Side(LOW, (Shard(0), Shard(1))), Side(LOW, (Shard(1), Replicate())),
         ("auto", "dtensor")),
    Case("capped-cast", (600, 301), Side([0, 1], (Shard(1),)), Side(HIGH, (Shard(0), Shard(0))),
         ("auto",), (torch.float32, torch.bfloat16), {"extra_memory": "256 KiB"}),
    Case("sliced-chain", (300, 400), Side([0], (Replicate(),)),
         Side([1, 2, 3, 4, 5], (Replicate(),)), ("etha",)),
    Case("fp8", (6, 4), Side([0, 1], (Shard(1),)), Side([2, 3], (Shard(0),)), ("auto",),
         (torch.bfloat16, torch.float8_e4m3fn)),
]  # fmt: skip
COLLECTIVES = [("all_reduce", "ring"), ("all_reduce", "tree"), ("barrier", "auto")]

MODEL = {
    "cluster": CLUSTER,
    "weight_sync": {
        "model": {"model_type": "llama", "num_hidden_layers": 1, "hidden_size": 8, "vocab_size": 9,
                  "num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 6},
        "dtype": "float32",
        "source": {"framework": "megatron", "gpus": 2, "tp": 2},
        "target": {"framework": "vllm", "gpus": 2, "tp": 2},
    },
}  # fmt: skip
LAYER = ["input_layernorm", "post_attention_layernorm"]
LAYER += [f"mlp.{part}_proj" for part in ("gate", "up", "down")]
LAYER += [f"self_attn.{letter}_proj" for letter in "qkvo"]
WEIGHTS = ["model.embed_tokens", "model.norm", "lm_head", *(f"model.layers.0.{w}" for w in LAYER)]


FP8_MODEL = {
    "cluster": CLUSTER,
    "weight_sync": {
        "model": {"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 256,
                  "vocab_size": 9, "num_attention_heads": 2, "intermediate_size": 256},
        "quantize": "source",
        "source": {"framework": "fsdp2", "gpus": 3},
        "target": {"framework": "vllm", "gpus": 1, "dtype": "float8_e4m3fn"},
    },
    "options": {"extra_memory": "1 MB"},
}  # fmt: skip


def source_of(case: Case, mesh: DeviceMesh, copy: int) -> tuple[torch.Tensor, torch.Tensor]:
    """This rank's local tensor, and the whole value. Each term of a Partial is different."""
    whole = torch.arange(math.prod(case.shape)).reshape(case.shape).float() + 100 * copy
    placements = case.source.placements
    split = [Replicate() if p.is_partial() else p for p in placements]
    whole = whole.to(case.dtypes[0])
    local = distribute(whole, mesh, split, src_data_rank=None).to_local().contiguous()
    if not isinstance(placements[0], Partial):
        return local, whole
    terms = torch.stack([whole * (term + 1) for term in range(mesh.size(0))])
    value = {"sum": terms.sum(0), "avg": terms.mean(0), "max": terms.amax(0)}
    term = (mesh.get_coordinate() or [0])[0]
    return local * (term + 1), value[placements[0].reduce_op]


def replay_case(case: Case, folder: Path) -> None:
    old, new = (DeviceMesh("cpu", side.ranks) for side in (case.source, case.target))
    sources, wholes = zip(*(source_of(case, old, c) for c in range(case.count)), strict=True)
    wanted = [distribute(w, new, case.target.placements, src_data_rank=None) for w in wholes]
    before = [source.clone() for source in sources]
    for strategy in case.strategies:
        program = Program.load(folder / f"{case.name}.{strategy}.json", dist.get_rank())
        targets = [torch.full(w.to_local().shape, -1.0).to(case.dtypes[1]) for w in wanted]
        program.run({"w": sources}, {"w": targets})
        for got, want in zip(targets, wanted, strict=True):
            expected = want.to_local().to(case.dtypes[1])
            assert torch.equal(got.float(), expected.float()), (case.name, strategy, got, expected)
        assert all(map(torch.equal, sources, before)), (case.name, strategy, "changed its source")


def replay_collectives(folder: Path) -> None:
    for op, strategy in COLLECTIVES:
        given = torch.arange(50.0) * (dist.get_rank() + 1)
        got, expected = torch.zeros(50), given.clone()
        program = Program.load(folder / f"{op}.{strategy}.json", dist.get_rank())
        program.run({"input": given}, {"output": got})
        dist.all_reduce(expected)
        assert op == "barrier" or torch.equal(got, expected), (op, strategy)


def replay_model(folder: Path) -> None:
    """Fused and padded buffers, on a group whose ranks are not the world's."""
    group = dist.new_group([1, 2, 3, 4, 5])
    if dist.get_rank() == 0:
        return
    program = Program.load(folder / "model.auto.json", dist.get_rank(group))
    laid_out = {(b.space, b.name): torch.zeros(b.elements) for b in program.buffers}
    for number, layout in enumerate(json.loads((folder / "layouts.json").read_text())):
        whole = torch.arange(math.prod(layout["shape"])).reshape(layout["shape"]) + 100 * number + 1
        for side in ("source", "target"):
            for tile in layout[side].get(str(program.rank), []):
                part = whole[tuple(slice(*run) for run in tile["box"])]
                buffer = laid_out[side, tile["buffer"]]
                buffer.as_strided(part.shape, tile["strides"], tile["offset"]).copy_(part)
    sources = {name: t for (side, name), t in laid_out.items() if side == "source"}
    targets = {name: t * math.nan for (side, name), t in laid_out.items() if side == "target"}
    program.run(sources, targets, group)
    assert bool(targets) == (program.rank in (2, 3))
    for name, got in targets.items():
        assert torch.equal(got, laid_out["target", name]), name


def replay_waves(folder: Path) -> None:
    """Three trainers split the blocks of each weight, so they gather them before they quantise."""
    program = Program.load(folder / "waves.auto.json", dist.get_rank())
    name = "model.layers.1.self_attn.o_proj.weight"
    weight = torch.randn(256, 256, generator=torch.Generator().manual_seed(0)).bfloat16()
    held: dict[str, dict[str, torch.Tensor]] = {"source": {}, "target": {}}
    for buffer in program.buffers:
        held[buffer.space][buffer.name] = torch.zeros(buffer.elements, dtype=buffer.dtype)
    if program.rank < 3:
        held["source"][name] = weight.chunk(3)[program.rank].contiguous()
    program.run(held["source"], held["target"])
    if program.rank == 3:
        blocks = weight.float().reshape(2, 128, 2, 128)
        scales = blocks.abs().amax((1, 3), keepdim=True) / 448
        codes = (blocks / scales).to(torch.float8_e4m3fn)
        assert torch.equal(held["target"][f"{name}_scale_inv"], scales.flatten())
        assert torch.equal(held["target"][name].float(), codes.float().flatten())


def refuse_wrong_tensors(folder: Path) -> None:
    program = Program.load(folder / "all_reduce.ring.json", dist.get_rank())
    spread = DTensor.from_local(torch.zeros(50), DeviceMesh("cpu", list(range(WORLD))))
    wrong: list[tuple[torch.Tensor | list[torch.Tensor], str]] = [
        ([], "needs 1 tensor"),
        (torch.zeros(49), "needs 50 elements of torch.float32, but has 49"),
        (torch.zeros(50).double(), "but has 50 of torch.float64"),
        (torch.zeros(100)[::2], "must be contiguous"),
        (spread, "is a DTensor"),
    ]
    for tensor, message in wrong:
        with unittest.TestCase().assertRaisesRegex(ValueError, message):
            program.run({"input": tensor}, {"output": torch.zeros(50)})


def be_a_rank(rank: int, folder: Path) -> None:
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", store, timedelta(minutes=3), WORLD, rank)
    for case in CASES:
        replay_case(case, folder)
    replay_collectives(folder)
    replay_model(folder)
    replay_waves(folder)
    refuse_wrong_tensors(folder)
    dist.barrier()
    dist.destroy_process_group()


def export(scenario: Json, name: str, strategy: str, folder: Path) -> None:
    (folder / "scenario.json").write_text(json.dumps(scenario))
    restitch("plan", folder / "scenario.json", "--strategy", strategy, "-o", folder / "plan")
    restitch("export", folder / "plan", "-o", folder / f"{name}.{strategy}.json")


def refuse_another_ranks_export(folder: Path) -> None:
    restitch("export", folder / "plan", "--rank", "2", "-o", folder / "rank2")
    assert (
        Program.load(folder / "rank2", 2).buffers
        == Program.load(folder / "model.auto.json", 2).buffers
    )
    with unittest.TestCase().assertRaisesRegex(ValueError, "only the program of rank 2, not of"):
        Program.load(folder / "rank2", 3)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case in CASES:
            for strategy in case.strategies:
                export(case.scenario(), case.name, strategy, folder)
        for op, strategy in COLLECTIVES:
            collective = {"op": op, "ranks": f"0-{WORLD - 1}", "size": 200}
            export({"cluster": CLUSTER, "collective": collective}, op, strategy, folder)
        export(FP8_MODEL, "waves", "auto", folder)
        export(MODEL, "model", "auto", folder)
        refuse_another_ranks_export(folder)
        layouts = [
            restitch("layout", folder / "plan", "--json", "--tensor", f"{weight}.weight").stdout
            for weight in WEIGHTS
        ]
        (folder / "layouts.json").write_text(f"[{','.join(layouts)}]")
        start_processes(be_a_rank, (folder,), WORLD, start_method="fork")
        print(f"Replayed {len(list(folder.glob('*.*.json')))} plans on {WORLD} ranks")


if __name__ == "__main__":
    main()
