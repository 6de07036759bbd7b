"""`auto` on drawn fleets, against the optimum of a linear program that shares no code with it.

A fleet has one to four sites, pools with their own NICs, some slow or dead NICs, and links that
connect the sites. The first pool trains, and every other GPU belongs to an engine. Needs SciPy.
"""

import itertools
import random
import statistics
import sys
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from harness import Json, Targets, print_table, restitch

try:
    from scipy.optimize import linprog
    from scipy.sparse import coo_matrix
except ImportError:
    sys.exit("This benchmark needs SciPy, whose HiGHS solves the linear programs.")

FLEETS = 40
GBIT = 1e9 / 8
ENGINE_GPUS = 4


@dataclass
class Node:
    site: str
    rate: float  # of all its NICs, in each direction


@dataclass
class Fleet:
    scenario: Json
    nodes: list[Node]
    links: dict[tuple[str, str], float]  # both directions are listed
    shards: list[tuple[list[int], float]]  # the nodes that hold each, and its bytes
    engines: range  # nodes, each of which needs every shard


def draw_pool(rng: random.Random, site: str, count: int, nodes: list[Node]) -> Json:
    gpus = rng.choice([4, 8, 8])
    nics, gbit = rng.choice([gpus, gpus, gpus // 2]), rng.choice([100, 200, 400])
    pool: Json = {"nodes": count, "site": site, "gpus_per_node": gpus}
    pool["nic"] = {"per_node": nics, "bandwidth": f"{gbit} Gb/s", "latency": "5 us"}
    faulty, left = (rng.randint(1, count) if rng.random() < 0.25 else 0), rng.choice([0, gbit // 2])
    if faulty:
        bandwidth = f"{left} Gb/s" if left else "dead"
        pool["faults"] = [{"node": f"0-{faulty - 1}", "nic": 1, "bandwidth": bandwidth}]
    for node in range(count):
        nodes.append(Node(site, (nics * gbit - (gbit - left) * (node < faulty)) * GBIT))
    return pool


def draw_fleet(seed: int) -> Fleet:
    rng = random.Random(seed)
    sites = "abcd"[: rng.choice([1, 2, 2, 3, 3, 3, 4, 4])]
    nodes: list[Node] = []
    trainers = rng.choice([1, 2, 4])
    pools = [draw_pool(rng, "a", trainers, nodes)]
    for site in sites[1:] + rng.choice(sites) * (len(sites) == 1 or rng.random() < 0.4):
        pools.append(draw_pool(rng, site, rng.randint(1, 3), nodes))

    pairs = {(rng.choice(sites[:i]), sites[i]) for i in range(1, len(sites))}
    pairs |= {pair for pair in itertools.combinations(sites, 2) if rng.random() < 0.5}
    links, listed = {}, []
    for near, far in sorted(pairs):
        gbit, ms = rng.choice([25, 40, 100, 100, 200, 400, 800]), rng.choice([1, 5, 10, 30])
        links[near, far] = links[far, near] = gbit * GBIT
        listed.append({"between": [near, far], "bandwidth": f"{gbit} Gb/s", "latency": f"{ms} ms"})

    replicas = rng.choice([1, 2]) if trainers > 1 else 1
    cut = trainers // replicas
    layers = rng.choice([65, 220, 620])  # of 2 GiB: models of 70, 235 and 671 B parameters
    gpus = [pool["nodes"] * pool["gpus_per_node"] for pool in pools]
    scenario = {
        "cluster": {"preset": "ideal", "pools": pools, "links": listed},
        "redistribute": {
            "source": {"mesh": [replicas, gpus[0] // replicas], "placements": ["R", "S(0)"]},
            "target": {
                "mesh": [sum(gpus[1:]) // ENGINE_GPUS, ENGINE_GPUS],
                "placements": ["R", f"S({rng.randint(0, 1)})"],
            },
            "tensors": [{"shape": [32768, 32768], "dtype": "bfloat16", "count": layers}],
        },
    }
    shards = [(list(range(i, trainers, cut)), layers * 2**31 / cut) for i in range(cut)]
    return Fleet(scenario, nodes, links, shards, range(trainers, len(nodes)))


def optimum_s(fleet: Fleet) -> float:
    """The least time in which the NICs and links can carry a flow of each shard to each engine.

    Only nodes copy, so what one node sends another of a shard is the largest of that shard's flows
    between them. Latency and NVLink cost nothing, so no plan can be faster.
    """
    arcs = [
        (u, v)
        for (u, near), (v, far) in itertools.permutations(enumerate(fleet.nodes), 2)
        if near.site == far.site or (near.site, far.site) in fleet.links
    ]
    rows: dict[Hashable, dict[Hashable, float]] = defaultdict(lambda: {"time": 0})
    at_most: dict[Hashable, float] = defaultdict(float)
    for shard, (holders, size) in enumerate(fleet.shards):
        for u, v in arcs:
            near, far = fleet.nodes[u], fleet.nodes[v]
            loads: dict[Hashable, float] = {("out", u): near.rate, ("in", v): far.rate}
            if near.site != far.site:
                loads[near.site, far.site] = fleet.links[near.site, far.site]
            for link, rate in loads.items():
                rows[link] |= {(shard, u, v): size / rate, "time": -1}
            for engine in fleet.engines:
                flow = (shard, engine, u, v)
                rows[flow] |= {flow: 1, (shard, u, v): -1}
                # A node that is no holder puts out no more than it takes in.
                for node, sign in ((u, 1), (v, -1)):
                    if node not in holders:
                        rows["kept", shard, engine, node][flow] = sign
                at_most["kept", shard, engine, engine] = -1

    columns: dict[Hashable, int] = {"time": 0}
    cells = [
        (value, number, columns.setdefault(name, len(columns)))
        for number, row in enumerate(rows.values())
        for name, value in row.items()
    ]
    values, in_rows, in_columns = zip(*cells, strict=True)
    matrix = coo_matrix((values, (in_rows, in_columns)))
    result = linprog([1] + [0] * (len(columns) - 1), matrix, [at_most[name] for name in rows])
    assert result.success, result.message
    return float(result.fun)


def main() -> None:
    targets = Targets()
    ratios: dict[int, list[float]] = defaultdict(list)
    for seed in range(FLEETS):
        fleet = draw_fleet(seed)
        optimum, report = optimum_s(fleet), restitch("run", fleet.scenario).json
        ratios[len({node.site for node in fleet.nodes})].append(report["time_s"] / optimum)
        targets.at_most(f"fleet {seed}: time / optimum", report["time_s"] / optimum, 1.15)
        targets.at_most(f"fleet {seed}: optimum / time", optimum / report["time_s"], 1 + 1e-6)
    groups = {str(sites): ratios[sites] for sites in sorted(ratios)}
    groups["all"] = [ratio for group in ratios.values() for ratio in group]
    print_table(
        ["Sites", "Fleets", "Time / optimum, mean", "Worst"],
        [
            [name, len(group), f"{statistics.mean(group):.3f}", f"{max(group):.3f}"]
            for name, group in groups.items()
        ],
    )
    targets.at_most("time / optimum, mean", statistics.mean(groups["all"]), 1.05)
    targets.finish()


if __name__ == "__main__":
    main()
