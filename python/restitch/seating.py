"""Seats the ranks of a sync on a cluster, a host to a node."""

import json
import os
import socket
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from restitch.command import Json, call, to_json

ClusterKeys = Mapping[str, Any] | str | os.PathLike[str]
"""The `cluster` of a scenario, the name of a preset, or a cluster file."""

# Round figures for gloo between the processes of a host, and over Ethernet between hosts.
_CPUS = {
    "preset": "ideal",
    "nvlink": {"bandwidth": "2 GB/s", "latency": "50 us"},
    "nic": {"per_node": 1, "bandwidth": "10 Gb/s", "latency": "100 us"},
    "gpu": {"memory_bandwidth": "10 GB/s"},
    "host": {"per_message": "60 us", "per_bucket": "200 us"},
}
_PRESETS = ("a100", "h800", "h200", "h20", "b200", "b300")  # the first that is in a GPU's name


def this_host() -> str:
    """Machines that are set up alike may share a name, but not a boot."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return f"{socket.gethostname()} {boot.read_text().strip() if boot.exists() else ''}"


def cluster_keys(cluster: ClusterKeys) -> Json:
    if not isinstance(cluster, Mapping):
        cluster = {"from" if os.path.isfile(cluster) else "preset": cluster}
    keys: Json = json.loads(to_json(cluster))
    return keys | ({"from": os.path.abspath(keys["from"])} if "from" in keys else {})


def default_cluster(device: str, model: str) -> Json:
    if device == "cpu":
        return _CPUS
    return {"preset": next((name for name in _PRESETS if name in model.lower()), "h100")}


def _written_out(cluster: Json, last_rank: int = 0) -> Json:
    with tempfile.TemporaryDirectory(prefix="restitch-") as folder:
        plan = Path(folder, "plan.json")
        call(
            "plan",
            {"cluster": cluster, "collective": {"op": "barrier", "ranks": last_rank}},
            "-o",
            plan,
        )
        keys: Json = json.loads(plan.read_text())["scenario"]["cluster"]
        return keys


@dataclass
class Seating:
    cluster: Json  # with every key
    seats: list[int]  # by rank of the sync, its rank in the plan; a host with few leaves gaps

    def domain_of(self, rank: int) -> int:
        """The first seat of the rank's NVLink domain."""
        first, seat = 0, self.seats[rank]
        for pool in self.cluster.get("pools", [self.cluster]):
            width, size = int(pool["gpus_per_node"]), int(pool["nodes"])
            if seat < first + width * size:
                return seat - (seat - first) % (width * int(pool["nodes_per_domain"]))
            first += width * size
        raise AssertionError("every seat is in a pool")


def seat(hosts: list[str], cluster: Json) -> Seating:
    """A host with more ranks than the cluster's own `gpus_per_node` counts as several nodes."""
    if "pools" in cluster or ("from" in cluster and "pools" in _written_out(cluster)):
        return Seating(_written_out(cluster, len(hosts) - 1), list(range(len(hosts))))
    by_host: dict[str, list[int]] = {}
    for rank, host in enumerate(hosts):
        by_host.setdefault(host, []).append(rank)
    width = max(map(len, by_host.values()))
    if "gpus_per_node" in cluster or "from" in cluster:
        width = int(_written_out(cluster)["gpus_per_node"])
    seats, nodes = [0] * len(hosts), 0
    for ranks in by_host.values():
        for place, rank in enumerate(ranks):
            seats[rank] = nodes * width + place
        nodes += -(-len(ranks) // width)
    return Seating(_written_out(cluster | {"gpus_per_node": width, "nodes": nodes}), seats)
