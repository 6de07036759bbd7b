"""A live sync beside the two other ways to do it, on the same tensors in one run.

Two FSDP2 trainers hold a Qwen3-MoE in bfloat16, and two processes vLLM's TP2 model of it.
Usage: live_speed.py [LAYERS]
"""

import live_harness  # noqa: F401

# isort: split
import vllm_models

# isort: split
import statistics
import sys
import tempfile
import time
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard

import restitch
from harness import Targets, print_table
from ranks import Ranks, free_address
from restitch.command import call
from restitch_replay import Program
from vllm_support import CONFIGS, trainer_model

CONFIG = CONFIGS["qwen3-moe"] | {"hidden_size": 512, "num_hidden_layers": 8, "head_dim": 64}
CONFIG |= {"num_experts": 64, "moe_intermediate_size": 128, "vocab_size": 2048}
CONFIG |= {"num_hidden_layers": int(sys.argv[1])} if sys.argv[1:] else {}
SAMPLES = 5
OURS, GATHER, REPLAY = (
    "`sync.run()`",
    "`full_tensor()`, broadcast, `load_weights`",
    "`restitch_replay`",
)


def main() -> None:
    with torch.device("meta"):
        trainer = trainer_model(CONFIG).bfloat16()
    shapes = {name: tensor.shape for name, tensor in trainer.state_dict().items()}
    config, address = vllm_models.engine_config(CONFIG, tp=2), free_address()

    def work(rank: int) -> dict[str, float]:
        model: Any = trainer
        if rank >= 2:
            vllm_models.become_rank(config, rank - 2)
            model = vllm_models.build(config)
            dist.destroy_process_group()
        dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=4)
        mesh, receivers = DeviceMesh("cpu", [0, 1]), dist.new_group([0, 2, 3])
        if rank < 2:
            fully_shard(model, mesh=mesh)
            model.to_empty(device="cpu")
            for parameter in model.parameters():
                parameter.to_local().data.normal_()
        side: dict[str, Any] = {"source" if rank < 2 else "target": model}
        sync = restitch.connect(address, rank=rank, world_size=4, **side)
        sync.save(folder)
        dist.barrier()
        call("export", f"{folder}/live.json", f"--rank={rank}", "-o", f"{folder}/{rank}.json")
        program = Program.load(f"{folder}/{rank}.json", rank)
        held = {name: p.data for name, p in model.named_parameters()}
        local = {name: t.to_local() if rank < 2 else t for name, t in held.items()}
        replayed: dict[str, Any] = dict.fromkeys(side, local)

        def gather_and_load() -> None:
            for name, shape in shapes.items():
                whole = (
                    held[name].full_tensor()
                    if rank < 2
                    else torch.empty(shape, dtype=torch.bfloat16)
                )
                if rank != 1:
                    dist.broadcast(whole, 0, receivers)
                if rank >= 2:
                    model.load_weights([(name, whole)])

        ways: dict[str, Any] = {OURS: sync.run, GATHER: gather_and_load}
        ways[REPLAY] = lambda: program.run(**replayed)
        samples: dict[str, list[float]] = {name: [] for name in ways}
        for sample in range(1 + SAMPLES):
            for name, way in ways.items():
                for tensor in local.values() if rank >= 2 and sample == 0 else ():
                    tensor.zero_()
                dist.barrier()
                began = time.perf_counter()
                way()
                dist.barrier()
                samples[name].append(time.perf_counter() - began)
                if sample == 0:
                    sync.check()
        return {name: statistics.median(times[1:]) for name, times in samples.items()}

    with tempfile.TemporaryDirectory() as folder:
        seconds = Ranks(4, work).results(limit=900)[0]
    parameters = sum(shape.numel() for shape in shapes.values())
    print(f"{parameters / 1e6:.0f} M parameters in {len(shapes)} tensors; medians of {SAMPLES}\n")
    rows = [[name, f"{s:.3f} s", f"{s / seconds[OURS]:.1f}"] for name, s in seconds.items()]
    print_table(["Way", "Measured", "Against the sync"], rows)
    targets = Targets()
    targets.at_most("the sync against gathering", seconds[OURS] / seconds[GATHER], 1 / 5)
    targets.at_most("the sync against restitch_replay", seconds[OURS] / seconds[REPLAY], 1 / 1.5)
    targets.finish()


if __name__ == "__main__":
    main()
