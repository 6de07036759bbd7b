"""A live sync against its prediction, over the shaped links of network.py. Needs root."""

import live_harness  # noqa: F401

# isort: split
import contextlib
import ctypes
import os
import shutil
import statistics
import sys
from typing import Any

import torch

import restitch
from harness import Targets, print_table
from network import MBIT, NODES, PREFIX, shaped_network
from ranks import Ranks

NIC = {"per_node": 1, "bandwidth": f"{MBIT} Mb/s", "latency": "200 us"}
CLUSTER = {"preset": "ideal", "nic": NIC, "nvlink": {"bandwidth": "2 GB/s"}}
TENSORS, SIZE = 8, 1024


def measure(trainers: int, tp: int, strategy: str, port: int) -> tuple[float, float]:
    """Eight ranks, two on a node. Trainers hold whole tensors in turn, and engines columns."""

    def work(rank: int) -> tuple[float, float]:
        node = NODES[rank // 2]
        with open(f"/run/netns/{PREFIX}{node}") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        names = [f"w{index}" for index in range(TENSORS)]
        held = {name: torch.zeros(SIZE, SIZE // tp, dtype=torch.bfloat16) for name in names}

        def load(weights: Any) -> None:
            for name, weight in weights:
                held[name].copy_(weight.chunk(tp, 1)[rank % tp])

        side: dict[str, Any] = {"target": held, "load": load}
        if rank < trainers:
            side = {
                "source": {n: torch.randn(SIZE, SIZE).bfloat16() for n in names[rank::trainers]}
            }
        side |= {"host": node, "cluster": CLUSTER, "strategy": strategy}
        with restitch.connect(f"{NODES[0]}:{port}", rank=rank, world_size=8, **side) as sync:
            sync.run(check=True)
            with contextlib.suppress(PermissionError):  # the links count, not the wait for a core
                for thread in os.listdir("/proc/self/task"):
                    os.sched_setscheduler(int(thread), os.SCHED_RR, os.sched_param(1))
            times = [sync.run()["measured_s"] for _ in range(3)]
        return sync.report["time_s"], statistics.median(times)

    predicted, measured = Ranks(8, work).results()[0]
    return predicted, measured


def main() -> None:
    if os.geteuid() != 0 or not all(map(shutil.which, ["ip", "tc"])):
        sys.exit("This benchmark needs root and iproute2.")
    targets, rows = Targets(), list[list[str]]()
    with shaped_network():
        for trainers, tp, strategy in [(4, 1, "auto"), (4, 1, "direct"), (2, 2, "auto")]:
            name = f"{trainers} trainers to {(8 - trainers) // tp} replicas of TP{tp}"
            predicted, measured = measure(trainers, tp, strategy, 29600 + len(rows))
            error = predicted / measured - 1
            targets.at_most(f"error of {strategy} on {name}", abs(error), 0.15)
            times = [f"{predicted:.3f} s", f"{measured:.3f} s"]
            rows.append([name, f"`{strategy}`", *times, f"{error:+.1%}"])
    print_table(["Job", "Strategy", "Predicted", "Measured", "Error"], rows)
    targets.finish()


if __name__ == "__main__":
    main()
