"""`connect`, `run` and `restitch_replay` on CUDA tensors, over real NCCL. One GPU is enough.

A process that has started CUDA cannot fork, so only the ranks ever touch the GPU.
"""

import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from support import SKIPPED, Json, main, skip_without
from support import restitch as command

skip_without("torch", "pytest", "restitch._native")

import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import restitch
import restitch.nccl
import toys
from ranks import Ranks, free_address, same_bits
from restitch_replay import Program

GPUS = torch.cuda.device_count()
if GPUS == 0:
    print("Skipped: PyTorch finds no GPU")
    sys.exit(SKIPPED)

os.environ["NCCL_SOCKET_IFNAME"] = "lo"
FP8 = torch.float8_e4m3fn
TWO_HOSTS = {"preset": "h100", "gpus_per_node": 2, "nic": {"per_node": 1}}


def on_gpus(count: int, work: Callable[[int], Any], groups: Sequence[Sequence[int]] = ()) -> Ranks:
    """With too few GPUs, NCCL is told that each rank is a host, and joins them by sockets."""

    def seated(rank: int) -> Any:
        if count > GPUS:
            os.environ["NCCL_HOSTID"] = f"rank-{rank}"
        torch.cuda.set_device(rank % GPUS)
        return work(rank)

    return Ranks(count, seated, groups)


def on_gpu(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: tensor.cuda() for name, tensor in tensors.items()}


def alone(source: Any, target: Any, **options: Any) -> restitch.Sync:
    return restitch.connect(
        free_address(), rank=0, world_size=1, source=source, target=target, **options
    )


def test_casts_and_transpositions_equal_those_of_pytorch() -> None:
    def work(_: int) -> None:
        codes = torch.arange(-(2**15), 2**15).to(torch.int16)
        values = {
            "bfloat16": codes.view(torch.bfloat16),
            "float16": codes.view(torch.float16),
            "float32": torch.randn(2**16) * torch.randn(2**16).mul(4).exp(),
        }
        source, target = {}, {}
        for name, given in values.items():
            for dtype in (torch.float32, torch.bfloat16, torch.float16, FP8, torch.float8_e5m2):
                # Versions of PyTorch differ in what they make of a value out of range.
                fits = given.float().abs() <= torch.finfo(dtype).max
                matrix = torch.where(fits, given, 0).view(128, 512).cuda()
                source[f"{name} {dtype}"] = source[f"{name} {dtype} transposed"] = matrix
                target[f"{name} {dtype}"] = torch.zeros_like(matrix, dtype=dtype)
                target[f"{name} {dtype} transposed"] = matrix.new_zeros(512, 128, dtype=dtype).T
        alone(source, target).run(check=True)
        assert not [n for n, t in target.items() if not same_bits(t, source[n].to(t.dtype))]

    on_gpus(1, work).results()


def test_a_run_follows_the_current_stream_and_moved_memory() -> None:
    def work(_: int) -> None:
        source, target = on_gpu({"w": torch.zeros(1000)}), on_gpu({"w": torch.zeros(1000)})
        sync = alone(source, target)
        for value, stream in enumerate((torch.cuda.default_stream(), torch.cuda.Stream()), 1):
            with torch.cuda.stream(stream):
                target["w"] = torch.empty_like(target["w"])
                sync.run()
                torch.cuda._sleep(200_000_000)
                source["w"].fill_(value)
                sync.run()
            assert target["w"].tolist() == [value] * 1000

    on_gpus(1, work).results()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster": TWO_HOSTS, "extra_memory": 1300},
        {"cluster": TWO_HOSTS, "strategy": "gather-broadcast", "bucket": "256 B"},
    ],
)
def test_two_trainers_fill_two_replicas(options: Json, tmp_path: Path) -> None:
    address = free_address()

    def work(rank: int) -> None:
        source = toys.sharded(on_gpu(toys.checkpoint()), 2) if rank < 2 else {}
        engine = toys.Engine(rank % 2, 2).cuda()
        side: Json = {"source": source} if rank < 2 else {"target": engine}
        with restitch.connect(address, rank=rank, world_size=6, **side, **options) as sync:
            for seed in (1, 2):
                if rank < 2:
                    source.update(toys.sharded(on_gpu(toys.checkpoint(seed)), 2))
                sync.run(check=True, trace=tmp_path / "trace.json" if rank == 0 else None)
                assert rank < 2 or engine.holds(toys.checkpoint(seed))

    on_gpus(6, work, [[0, 1]]).results()
    assert json.loads((tmp_path / "trace.json").read_text())["origin"].endswith("with NCCL")


@pytest.mark.parametrize("quantize", ["target", "source"])
def test_fp8_gets_its_scales_on_the_way(quantize: str) -> None:
    address, weight = free_address(), (torch.randn(384, 640) * torch.rand(384, 1)).bfloat16()

    def work(rank: int) -> None:
        held = on_gpu({"w": torch.zeros(384, 640, dtype=FP8), "w_scale_inv": torch.zeros(3, 5)})

        def load(weights: Any) -> None:
            for name, tensor in weights:
                held[name].copy_(tensor)

        side: Json = {"target": held, "load": load}
        if rank < 2:
            side = {"source": toys.sharded(on_gpu({"w": weight}), 2)}
        with restitch.connect(address, rank=rank, world_size=3, quantize=quantize, **side) as sync:
            sync.run(check=True)
        if rank == 2:
            blocks = weight.float().view(3, 128, 5, 128)
            scales = blocks.abs().amax((1, 3), keepdim=True) / 448
            assert torch.equal(held["w_scale_inv"].cpu(), scales.view(3, 5))
            assert same_bits(held["w"].cpu(), (blocks / scales).to(FP8).view(384, 640))

    on_gpus(3, work, [[0, 1]]).results()


def test_a_model_that_fsdp2_trains_reaches_a_copy_on_each_rank() -> None:
    address = free_address()

    def network() -> torch.nn.Module:
        layers = torch.nn.Linear(256, 1001), torch.nn.GELU(), torch.nn.Linear(1001, 256)
        return torch.nn.Sequential(*layers).cuda()

    def work(rank: int) -> None:
        torch.manual_seed(0)
        model, copy, x = network(), network(), torch.randn(8, 256, device="cuda")
        fully_shard(model, mesh=init_device_mesh("cuda", (2,)))
        optimizer = torch.optim.Adam(model.parameters())
        with restitch.connect(address, rank=rank, world_size=2, source=model, target=copy) as sync:
            for _ in range(3):
                model(x).square().mean().backward()
                optimizer.step()
                sync.run()
                with torch.no_grad():
                    assert torch.equal(copy(x), model(x))

    on_gpus(2, work, [[0, 1]]).results()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_the_others_name_a_rank_lost_midway_and_recover(fault: signal.Signals) -> None:
    address = free_address()

    def work(rank: int) -> None:
        source, target = on_gpu({"w": torch.ones(2**24)}), on_gpu({"w": torch.zeros(2**24)})
        side: Json = {"source": source} if rank == 0 else {"target": target}
        sync = restitch.connect(address, rank=rank, world_size=3, timeout=10, **side)
        sync.run()
        if rank == 1:
            restitch.nccl.NcclRun.run = lambda _: os.kill(os.getpid(), fault)  # type: ignore[assignment,method-assign,return-value]
        with pytest.raises(restitch.Error, match="rank 1 ") as caught:
            sync.run()
        assert caught.value.ranks == (1,) and caught.value.half_written
        torch.cuda.synchronize()  # no kernel is left spinning
        source["w"].fill_(2)
        restitch.connect(address, rank=rank // 2, world_size=2, **side).run()
        assert rank == 0 or bool(target["w"].eq(2).all())

    on_gpus(3, work).results(lost=[1], limit=45)


def test_two_ranks_of_one_host_may_not_share_a_gpu() -> None:
    address = free_address()

    def work(rank: int) -> None:
        side: Json = {("source", "target")[rank]: on_gpu({"w": torch.ones(4)})}
        with pytest.raises(restitch.Error, match="shares its GPU with rank"):
            restitch.connect(address, rank=rank, world_size=2, **side)

    Ranks(2, work).results()


def test_an_export_replays_on_nccl(tmp_path: Path) -> None:
    job = {
        "source": {"mesh": [2], "ranks": "0-1", "placements": ["Shard(0)"]},
        "target": {"mesh": [2], "ranks": "1-2", "placements": ["Shard(1)"]},
        "tensors": [{"name": "w", "shape": [64, 96], "dtype": "float32"}],
    }
    (tmp_path / "job.json").write_text(json.dumps({"redistribute": job}))
    command("export", tmp_path / "job.json", "-o", tmp_path / "export.json")

    def work(rank: int) -> None:
        dist.init_process_group("nccl", f"file://{tmp_path}/store", rank=rank, world_size=3)
        full = torch.arange(64.0 * 96, device="cuda").view(64, 96)
        source = {"w": full.chunk(2)[rank]} if rank < 2 else {}
        target = {"w": full.new_zeros(64, 48)} if rank > 0 else {}
        Program.load(tmp_path / "export.json", rank).run(source, target)
        assert rank == 0 or torch.equal(target["w"], full.chunk(2, 1)[rank - 1])
        torch.cuda.synchronize()

    on_gpus(3, work).results(limit=45)


if __name__ == "__main__":
    main(__file__)
