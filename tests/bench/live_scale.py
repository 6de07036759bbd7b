"""The host work of a live sync at full size. Usage: live_scale.py [TRAINERS ENGINE_TP]"""

import live_harness  # noqa: F401

# isort: split
import vllm_models

# isort: split
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard
from torch.testing._internal.distributed.fake_pg import FakeStore

import restitch
import restitch.gloo
import restitch.vllm
from harness import Targets, print_table
from ranks import Ranks, free_address
from restitch import _native
from restitch.command import call, unsharded_layout
from vllm_support import CONFIGS

DEEPSEEK_V3 = CONFIGS["deepseek-v3"] | {"hidden_size": 7168, "intermediate_size": 18432}
DEEPSEEK_V3 |= {"moe_intermediate_size": 2048, "num_hidden_layers": 61, "vocab_size": 129280}
DEEPSEEK_V3 |= {"num_attention_heads": 128, "num_key_value_heads": 128, "n_routed_experts": 256}
DEEPSEEK_V3 |= {"first_k_dense_replace": 3, "q_lora_rank": 1536, "kv_lora_rank": 512}
DEEPSEEK_V3 |= {"qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}


def issue_seconds(folder: str) -> tuple[float, int]:
    """CPU time of an engine rank whose messages end at once, and whose kernels are dropped."""
    source, target = {"framework": "fsdp2", "gpus": 16}, {"framework": "vllm", "gpus": 16, "tp": 4}
    job = {"weight_sync": {"model": "Qwen3-30B-A3B", "source": source, "target": target}}
    call("lower", job, "-o", folder)
    program = _native.Program(Path(folder, "16.program").read_bytes())
    program.drop_kernels()
    ended = SimpleNamespace(wait=lambda: None)
    group = SimpleNamespace(send=lambda *_: ended, recv=lambda *_: ended)
    team: Any = SimpleNamespace(patience=60)
    with mock.patch.object(restitch.gloo, "make_group", lambda _: (group, None)):
        runner = restitch.gloo.GlooRun(team, program, list(range(32)))
    sizes = [size for _, _, size in program.buffers()]
    untouched = torch.empty(max(sizes), dtype=torch.uint8)
    runner.bind([untouched[:size] for size in sizes])
    times = []
    for _ in range(9):
        began = time.process_time()
        runner.run()
        times.append(time.process_time() - began)
    return statistics.median(times), sum(len(messages) for _, messages in program.steps())


def connect_seconds(trainers: int, tp: int) -> list[list[float]]:
    """For each rank, the CPU time of a first `connect` and of a second, its planner's included."""
    tensors = unsharded_layout("fsdp2", DEEPSEEK_V3)["tensors"]
    config = vllm_models.engine_config(DEEPSEEK_V3, tp)
    addresses = [free_address(), free_address()]

    def work(rank: int) -> list[float]:
        given: dict[str, Any] = {"rank": rank, "world_size": trainers + tp, "timeout": 3000}
        if rank < trainers:
            dist.init_process_group("fake", store=FakeStore(), rank=rank, world_size=trainers)
            mesh, given["source"] = init_device_mesh("cpu", (trainers,)), {}
            for name, tensor in tensors.items():
                rows, *rest = tensor["shape"]
                local = torch.empty(rows // trainers, *rest, dtype=torch.bfloat16, device="meta")
                given["source"][name] = DTensor.from_local(local, mesh, [Shard(0)])
        else:
            vllm_models.become_rank(config, rank - trainers)
            given["target"] = restitch.vllm.make_twin(config)
        times = []
        for address in addresses:
            began = sum(os.times()[:4])
            with restitch.connect(address, cluster={"gpus_per_node": 8}, **given) as sync:
                times.append(sum(os.times()[:4]) - began)
            assert not sync.report["unfilled"] and sync.report["cached"] == (len(times) == 2)
        return times

    return Ranks(trainers + tp, work).results(limit=3000)


def main() -> None:
    trainers, tp = map(int, sys.argv[1:] or (16, 8))
    with tempfile.TemporaryDirectory() as folder:
        issue, messages = issue_seconds(folder)
        print(f"Qwen3-30B-A3B, 16 to 16: {messages} messages issued in {issue * 1e3:.1f} ms\n")
    times = connect_seconds(trainers, tp)
    print(f"CPU time of `connect` for DeepSeek-V3, {trainers} trainers to TP{tp}\n")
    kinds = {"Rank 0": times[:1], "Other trainers": times[1:trainers], "Engine": times[trainers:]}
    rows = [
        [kind, *(f"{max(t[k] for t in of):.1f} s" for k in (0, 1))] for kind, of in kinds.items()
    ]
    print_table(["Slowest of", "First", "From the cache"], rows)
    targets = Targets()
    targets.at_most("seconds to issue", issue, 0.030)
    targets.at_most("seconds to connect", max(first for first, _ in times), 30)
    targets.at_most("seconds to connect from the cache", max(again for _, again in times), 3)
    targets.finish()


if __name__ == "__main__":
    main()
