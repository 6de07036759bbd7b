"""Measures syncs between processes on this machine's CPUs: the plain loop, and the Python runtime.

`measure` starts this file once, as a launcher that forks each rank.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import ROOT, Json

REPEATS = 5


def llama(layers: int, hidden: int, vocabulary: int) -> Json:
    return {
        "name": f"llama-{layers}x{hidden}",
        "model_type": "llama",
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "num_attention_heads": 8,
        "num_key_value_heads": 8,
        "intermediate_size": 4 * hidden,
        "vocab_size": vocabulary,
    }


def scenario(model: Json, trainers: int, engines: int, tp: int) -> Json:
    source = {"framework": "fsdp2", "gpus": trainers}
    target = {"framework": "vllm", "gpus": engines, "tp": tp}
    return {"weight_sync": {"model": model, "source": source, "target": target}}


def tensors_of(model: Json) -> dict[str, tuple[tuple[int, ...], int | None]]:
    """Each tensor's shape, and the dim that the engines cut."""
    hidden, inner = model["hidden_size"], model["intermediate_size"]
    layer = {f"self_attn.{part}_proj": ((hidden, hidden), int(part == "o")) for part in "qkvo"}
    layer |= {"mlp.gate_proj": ((inner, hidden), 0), "mlp.up_proj": ((inner, hidden), 0)}
    layer |= {"mlp.down_proj": ((hidden, inner), 1)}
    norms = dict.fromkeys(("input_layernorm", "post_attention_layernorm"), ((hidden,), None))
    return {
        f"model.layers.{number}.{name}": form
        for number in range(model["num_hidden_layers"])
        for name, form in (layer | norms).items()
    } | {
        "model.embed_tokens": ((model["vocab_size"], hidden), 0),
        "lm_head": ((model["vocab_size"], hidden), 0),
        "model.norm": ((hidden,), None),
    }


def measure(jobs: list[Json], method: str) -> list[Json]:
    """The least `seconds`, `cpu_s` of all ranks, and `host_s` outside the transfer, of each job.

    Jobs take turns, so that other load meets them alike.
    """
    python = os.environ.get("RESTITCH_PYTHON", sys.executable)
    env = {"PYTHONPATH": str(ROOT / "build" / "python")} | dict(os.environ)
    env["PYTHONPATH"] += os.pathsep + str(ROOT / "tests" / "python")
    env |= {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    words = [python, "-B", __file__, method, json.dumps(jobs * 2)]
    runs = json.loads(subprocess.run(words, env=env, check=True, stdout=subprocess.PIPE).stdout)
    both = [first + second for first, second in zip(runs, runs[len(jobs) :], strict=False)]
    return [{key: min(run[key] for run in own) for key in own[0]} for own in both]


def run_rank(rank: int, job: Json, method: str, folder: str, address: str) -> None:
    import torch
    import torch.distributed as dist
    from torch.distributed.device_mesh import DeviceMesh
    from torch.distributed.tensor import DTensor, Shard

    sync = job["weight_sync"]
    trainers, tp = sync["source"]["gpus"], sync["target"]["tp"]
    size, tensors = trainers + sync["target"]["gpus"], tensors_of(sync["model"])
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=size)
    training = dist.new_group(list(range(trainers)))
    receiving = dist.new_group([0, *range(trainers, size)])
    mesh = DeviceMesh.from_group(training, "cpu") if rank < trainers else None

    def own_part(name: str, whole: Any) -> Any:
        dim = tensors[name][1]
        return whole if dim is None else whole.chunk(tp, dim)[(rank - trainers) % tp]

    held = {}
    for name, (shape, _) in tensors.items():
        whole = torch.ones(shape, dtype=torch.bfloat16)
        if mesh is None:
            held[name] = own_part(name, whole).clone()
        else:
            held[name] = DTensor.from_local(whole.chunk(trainers)[rank].clone(), mesh, [Shard(0)])

    def load(weights: Any) -> None:
        for name, whole in weights:
            held[name].copy_(own_part(name, whole))

    def plain() -> Json:
        for name, (shape, _) in tensors.items():
            whole = held[name].full_tensor() if mesh else torch.empty(shape, dtype=torch.bfloat16)
            if rank == 0 or mesh is None:
                dist.broadcast(whole, 0, group=receiving)
            if mesh is None:
                load([(name, whole)])
        return {}

    once: Callable[[], Json] = plain
    if method == "restitch":
        import restitch

        side: Json = {"source": held} if mesh else {"target": held, "load": load}
        link = restitch.connect(address, rank=rank, world_size=size, cache=False, **side)
        once = link.run
    runs = []
    for _ in range(REPEATS):
        dist.barrier()
        start, cpu = time.monotonic(), time.process_time()
        result = once()
        if method == "plain":
            dist.barrier()
        seconds, spent = time.monotonic() - start, torch.tensor(time.process_time() - cpu)
        dist.all_reduce(spent)
        host = seconds - result["phases_s"]["transfer"] if result else 0
        runs.append({"seconds": seconds, "cpu_s": float(spent), "host_s": host})
    if rank == 0:
        Path(folder, "runs.json").write_text(json.dumps(runs[1:]))


def launch(method: str, jobs: list[Json]) -> None:
    import torch.distributed.tensor  # noqa: F401  (once, for all ranks)

    from ranks import free_address

    results = []
    for job in jobs:
        size = job["weight_sync"]["source"]["gpus"] + job["weight_sync"]["target"]["gpus"]
        address = free_address()
        with tempfile.TemporaryDirectory() as folder:
            fork = multiprocessing.get_context("fork").Process
            ranks = [
                fork(target=run_rank, args=(r, job, method, folder, address)) for r in range(size)
            ]
            for process in ranks:
                process.start()
            for process in ranks:
                process.join()
            runs = json.loads(Path(folder, "runs.json").read_text())
        results.append(runs)
    print(json.dumps(results))


if __name__ == "__main__":
    launch(sys.argv[1], json.loads(sys.argv[2]))
