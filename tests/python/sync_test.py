"""`connect` and `run` between processes, on gloo."""

import json
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

from support import Json, main, skip_without

skip_without("torch", "pytest", "restitch._native")

import pytest
import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate, Shard, distribute_tensor

import restitch
import restitch.sglang
import toys
from ranks import Ranks, free_address, same_bits

TWO_HOSTS = {"preset": "ideal", "gpus_per_node": 4, "nic": {"per_node": 1}}
TWO_POOLS = {"pools": [TWO_HOSTS | {"name": name, "nodes": 1} for name in "ab"]}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster": TWO_HOSTS, "extra_memory": 1200},
        {"cluster": TWO_POOLS, "strategy": "gather-broadcast", "bucket": "256 B"},
    ],
)
def test_three_trainers_fill_two_replicas(options: Json) -> None:
    address = free_address()

    def work(rank: int) -> Json:
        if rank < 3:
            source = toys.sharded(toys.checkpoint(), 3)
            sync = restitch.connect(address, rank=rank, world_size=7, source=source, **options)
            for seed in (1, 2):
                for name, tensor in toys.sharded(toys.checkpoint(seed), 3).items():
                    source[name].copy_(tensor)
                sync.run(check=True)
            return sync.report
        engine = toys.Engine((rank - 3) % 2, 2)
        addresses = [p.data_ptr() for p in engine.parameters()]
        sync = restitch.connect(address, rank=rank, world_size=7, target=engine)
        for seed in (1, 2):
            result = sync.run()
            assert engine.holds(toys.checkpoint(seed))
        assert addresses == [p.data_ptr() for p in engine.parameters()]
        assert result["checked_bytes"] == sync.report["needed_bytes"]
        assert result["measured_s"] > 0 and result["predicted_s"] == sync.report["time_s"]
        scratch = sum(tensor.nbytes for tensor in sync._transfer._scratch.values())
        assert scratch <= sync.report["peak_extra_bytes"] <= options.get("extra_memory", 1e9)
        return sync.report

    reports = Ranks(7, work, [[0, 1, 2]]).results()
    assert all(report == reports[0] for report in reports)
    # A replica needs 30 + 16 + 8 + 16 + 4 * 8 rows of 12, and the norm on both of its ranks.
    assert reports[0]["needed_bytes"] == 2 * (102 + 2) * 12 * 2
    assert reports[0]["verified"] and not reports[0]["whole"] and not reports[0]["unfilled"]


def test_ranks_give_both_sides_on_a_mesh() -> None:
    address = free_address()

    def work(rank: int) -> None:
        mesh, full = init_device_mesh("cpu", (2, 2)), torch.arange(35.0).view(5, 7)
        old = distribute_tensor(full, mesh, [Shard(0), Shard(1)])
        new = distribute_tensor(torch.zeros(5, 7).half(), mesh, [Shard(1), Replicate()])
        sliced = torch.zeros(7, 9)
        source, target = {"w": old, "v": full}, {"w": new, "v": sliced[:, 2:7].T}
        restitch.connect(address, rank=rank, world_size=4, source=source, target=target).run(True)
        assert torch.equal(new.full_tensor(), full.half())
        assert torch.equal(sliced, torch.nn.functional.pad(full.T, (2, 2)))

    Ranks(4, work, [range(4)]).results()


def test_hosts_of_unequal_size_and_a_saved_job(tmp_path: Path) -> None:
    address, hosts = free_address(), "abbb"
    slow = {"preset": "ideal", "nic": {"per_node": 1, "bandwidth": "1 MB/s"}}

    def work(rank: int) -> Json:
        side: Json = {"source": toys.checkpoint()} if rank == 0 else {"target": toys.Engine(0, 1)}
        sync = restitch.connect(
            address, rank=rank, world_size=4, host=hosts[rank], cluster=slow, **side
        )
        sync.run(trace=tmp_path / "trace.json" if rank == 2 else None)
        sync.save(tmp_path / "job")
        assert list(sync.layout) == list(side)
        return sync.report

    report = Ranks(4, work).results()[0]
    # All 103 rows reach the other host once, and not once for each replica.
    assert (report["network_bytes"], report["nvlink_bytes"]) == (103 * 24, 2 * 103 * 24)
    again = restitch.run(tmp_path / "job" / "live.json")
    assert all(again[key] == report[key] for key in again)
    trace = json.loads((tmp_path / "trace.json").read_text())
    assert trace["origin"] == "measured on CPUs with gloo"
    assert len(trace["spans"]) == report["operations"]
    assert restitch.run(tmp_path / "trace.json")["time_s"] == report["time_s"]


def alone(source: Any, target: Any, **options: Any) -> restitch.Sync:
    return restitch.connect(
        free_address(), rank=0, world_size=1, source=source, target=target, **options
    )


def test_the_cache_serves_only_the_same_job(tmp_path: Path) -> None:
    def cached(rank: int, **options: Any) -> bool:
        engine = toys.Engine(rank, 2)
        with alone(toys.checkpoint(), engine, cache=tmp_path, **options) as sync:
            sync.run()
        assert engine.holds(toys.checkpoint())
        return bool(sync.report["cached"])

    assert [cached(0), cached(0), cached(1), cached(0, cluster="a100")] == [0, 1, 0, 0]
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:-100])
    assert [cached(0), cached(0)] == [False, True]


def test_a_cached_trace_is_tried_before_it_is_trusted(tmp_path: Path) -> None:
    source = {f"layers.{i}.w": torch.tensor([i, -i]) for i in range(2000)}

    def calls_of_loader(column: int) -> int:
        stack, calls = torch.zeros(2000, dtype=torch.int64), []

        def load(weights: Any) -> None:
            for name, weight in weights:
                calls.append(name)
                stack[int(name.split(".")[1])] = weight[column]

        alone(source, {"stack": stack}, load=load, cache=tmp_path).run()
        assert stack.tolist() == [-i if column else i for i in range(2000)]
        return len(calls)

    assert [calls_of_loader(0), calls_of_loader(0), calls_of_loader(1)] == [2000, 1, 2001]


def test_check_names_the_tensor_with_one_flipped_bit() -> None:
    address = free_address()

    def work(rank: int) -> None:
        source, engine = toys.checkpoint(), toys.Engine(0, 1)
        side: Json = {"source": source} if rank < 2 else {"target": engine}
        sync = restitch.connect(address, rank=rank, world_size=3, **side)
        sync.run(check=True)
        engine.experts.view(torch.int16)[2, 5, 3] ^= 1
        with pytest.raises(restitch.Error, match=r"'experts\.2' .* target of rank 2"):
            sync.check()
        sync.run(check=True)
        source["k"].view(torch.int32)[3, 3] ^= (rank == 1) << 20
        with pytest.raises(restitch.Error, match="'k' .* source of rank 1"):
            sync.run(check=True)

    Ranks(3, work).results()


@pytest.mark.parametrize("quantize", ["target", "source"])
def test_fp8_gets_its_scales_on_the_way(quantize: str) -> None:
    address, weight = free_address(), (torch.randn(512, 200) * torch.rand(512, 1)).bfloat16()

    def work(rank: int) -> None:
        if rank < 2:
            source = toys.sharded({"w": weight}, 2)
            sync = restitch.connect(
                address, rank=rank, world_size=3, source=source, quantize=quantize
            )
        else:
            held = {"w": torch.zeros(384, 200, dtype=torch.float8_e4m3fn)}
            held["w_scale_inv"] = torch.zeros(3, 2)

            def load(weights: Any) -> None:
                for name, tensor in weights:
                    held[name].copy_(tensor[-len(held[name]) :])

            sync = restitch.connect(address, rank=rank, world_size=3, target=held, load=load)
        sync.run(check=True)
        for row, column in [(r, c) for r in range(3) for c in range(2)] if rank == 2 else ():
            at = (slice(128 * row, 128 * row + 128), slice(128 * column, 128 * column + 128))
            block = weight[128:][at].float()
            scale = block.abs().max() / 448
            assert held["w_scale_inv"][row, column] == scale
            assert same_bits(held["w"][at], (block / scale).to(torch.float8_e4m3fn))
        if rank == 2:
            held["w_scale_inv"].view(torch.int32)[1, 1] ^= 1
        with pytest.raises(restitch.Error, match="'w_scale_inv'"):
            sync.check()

    Ranks(3, work, [[0, 1]]).results()


class Computing(toys.Engine):
    def load_one(self, name: str, weight: torch.Tensor) -> None:
        if name == "norm":
            weight = weight + 1
        elif name == "k" and weight.abs().max().item() > 0:
            weight = weight.flip(0)
        super().load_one(name, weight)


def test_what_cannot_be_traced_goes_whole_through_the_loader() -> None:
    engine = Computing(1, 2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sync = alone(toys.checkpoint(), engine)
    assert engine.norm.isnan().all() and sync.report["whole"] == ["k", "norm"]
    sync.run(check=True)
    assert engine.holds(toys.checkpoint())
    with pytest.raises(restitch.Error, match="needs 432 bytes"):
        alone(toys.checkpoint(), engine, extra_memory="400 B")


def test_parameters_that_nothing_fills_are_reported() -> None:
    source = {name: t for name, t in toys.checkpoint().items() if name not in ("k", "norm")}
    with pytest.warns(UserWarning, match="'qk' of rank 0"):
        assert alone(source, toys.Engine(0, 1)).report["unfilled"] == {"qk": [0], "norm": [0]}
    with pytest.warns(UserWarning, match="'bias'"):
        alone({"weight": torch.ones(2, 2)}, torch.nn.Linear(2, 2))


def test_reallocated_parameters_are_followed_or_refused() -> None:
    source, target = torch.nn.Sequential(torch.nn.Linear(3, 2)), {"0.weight": torch.zeros(2, 3)}
    sync = alone(source, target)
    changes: tuple[Any, ...] = (
        lambda: setattr(source[0].weight, "data", torch.randn(2, 3)),
        lambda: setattr(source[0], "weight", torch.nn.Parameter(torch.randn(2, 3))),
        lambda: source.__setitem__(0, torch.nn.Linear(3, 2)),
        lambda: target.update({"0.weight": torch.zeros(2, 3)}),
    )
    for change in changes:
        change()
        sync.run()
        assert torch.equal(target["0.weight"], source.get_parameter("0.weight"))
    source.half()
    with pytest.raises(restitch.Error, match="'0.weight' was reallocated"):
        sync.run()
    sync = alone(source, target)
    source.get_parameter("0.weight").untyped_storage().resize_(0)
    with pytest.raises(restitch.Error, match="'0.weight' is freed"):
        sync.run()


def test_fsdp2_is_read_from_its_shards_after_a_forward_pass() -> None:
    address = free_address()

    def work(rank: int) -> None:
        torch.manual_seed(0)
        model, copy = torch.nn.Linear(4, 5), torch.nn.Linear(4, 5)
        fully_shard(model, mesh=init_device_mesh("cpu", (2,)), reshard_after_forward=False)
        optimizer, x = torch.optim.SGD(model.parameters(), 0.1), torch.randn(3, 4)
        model(x)
        sync = restitch.connect(address, rank=rank, world_size=2, source=model, target=copy)
        model(x).sum().backward()
        optimizer.step()
        expected = model(x)
        sync.run(check=True)
        assert torch.equal(copy(x), expected)

    Ranks(2, work, [[0, 1]]).results()


def test_a_run_has_no_python_for_each_tensor() -> None:
    def calls_in_a_run(tensors: int) -> int:
        sides = [{str(i): torch.zeros(4) for i in range(tensors)} for _ in range(2)]
        sync, events = alone(*sides), list[str]()
        sys.setprofile(lambda _frame, event, _argument: events.append(event))
        sync.run()
        sys.setprofile(None)
        return len(events)

    assert calls_in_a_run(1000) < calls_in_a_run(1) + 200


def test_a_new_engine_is_filled_from_a_running_one() -> None:
    first, second = free_address(), free_address()

    def work(rank: int) -> None:
        engine = toys.Engine(rank, 2) if rank < 2 else toys.Engine(rank - 2, 4)
        if rank < 3:
            side: Json = {"target": engine} if rank < 2 else {"source": toys.checkpoint()}
            restitch.connect(first, rank=rank, world_size=3, **side).run()
        side = {"source": engine} if rank < 2 else {"target": engine}
        restitch.connect(second, rank=rank, world_size=6, **side).run(check=True)
        assert engine.holds(toys.checkpoint())

    Ranks(6, work).results()


def test_the_demonstration_runs() -> None:
    printed = subprocess.check_output([sys.executable, "-m", "restitch.demo"], text=True)
    losses = [float(line.split()[-1]) for line in printed.splitlines() if line.startswith("step")]
    assert len(losses) == 3 and losses[0] > losses[1] > losses[2]


def test_the_sglang_loader_takes_its_requests() -> None:
    address = free_address()

    def work(rank: int) -> None:
        if rank == 0:
            restitch.connect(address, rank=0, world_size=3, source=toys.checkpoint()).run()
            return
        engine = toys.Engine(rank - 1, 2)
        restitch.sglang.load(engine, restitch.sglang.connect_request(address, 1, 3))
        restitch.sglang.load(engine, restitch.sglang.receive_request(check=True))
        assert engine.holds(toys.checkpoint())

    Ranks(3, work, [[1, 2]]).results()


if __name__ == "__main__":
    main(__file__)
