"""`auto` against the effective floor on drawn jobs for real GPUs, and with a link 5% slower.

Arguments: how many jobs, and the first seed. The planner was tuned on the seeds below 100.
"""

import copy
import math
import random
import statistics
import sys

from harness import Json, Targets, print_table, restitch

# The nominal GB/s of NVLink and of a NIC, and the GPUs of a node.
PRESETS = {"h100": (450, 50, 8), "gb200-nvl72": (900, 50, 4), "b200": (900, 50, 8)}
MESHES = [[4], [8], [2, 4], [12], [16], [2, 8], [4, 4], [4, 5], [3, 8], [32], [4, 8], [2, 2, 8]]
MESHES += [[64], [8, 8], [4, 16]]
SHAPES = [[8192, 28672], [7168, 18432], [50257, 5120], [151936, 4096], [4099, 65537], [12, 4194304]]
KINDS = ["plain", "Partial source", "256 MiB cap"]


def draw(seed: int) -> Json:
    dice = random.Random(seed)
    kind = KINDS[seed % 3]
    preset = dice.choice(list(PRESETS))

    def side(first: int) -> Json:
        mesh = dice.choice(MESHES)
        ranks = list(range(first, first + math.prod(mesh)))
        if dice.random() < 0.15:
            dice.shuffle(ranks)
        placements = [dice.choice(["R", "S(0)", "S(0)", "S(1)"]) for _ in mesh]
        return {"mesh": mesh, "ranks": ranks, "placements": placements}

    source = side(0)
    if kind == "Partial source":
        source["placements"][dice.randrange(len(source["mesh"]))] = "Partial()"
    target = side(0 if dice.random() < 0.25 else len(source["ranks"]))
    cluster: Json = {"preset": preset, "nic": {}, "nvlink": {}}
    if dice.random() < 0.25:
        cluster["nic"]["per_node"] = PRESETS[preset][2] // dice.choice([2, 4])
    if dice.random() < 0.15:
        cluster["fabric"] = {"nodes_per_leaf": 2, "oversubscription": dice.choice([2, 4])}
    if preset == "gb200-nvl72":
        cluster["nodes_per_domain"] = dice.choice([2, 4, 18])
    tensors = [
        {"shape": shape, "dtype": "bfloat16", "count": dice.choice([24, 32, 61])}
        for shape in dice.sample(SHAPES, dice.randint(1, 3))
    ]
    return {
        "name": f"seed {seed}",
        "cluster": cluster,
        "redistribute": {"source": source, "target": target, "tensors": tensors},
        "options": {"extra_memory": "256 MiB"} if kind == "256 MiB cap" else {},
    }


def with_slower_link(scenario: Json, seed: int) -> Json:
    slower = copy.deepcopy(scenario)
    link = seed // 3 % 2
    nominal = PRESETS[scenario["cluster"]["preset"]][link]
    slower["cluster"][("nvlink", "nic")[link]]["bandwidth"] = f"{0.95 * nominal} GB/s"
    return slower


def main(count: int = 100, seed: int = 1000) -> None:
    targets = Targets()
    ratios: dict[str, list[float]] = {kind: [] for kind in [*KINDS, "all"]}
    seconds: dict[str, list[float]] = {kind: [] for kind in ratios}
    gains: dict[str, list[float]] = {kind: [] for kind in ratios}
    while len(ratios["all"]) < count:
        kind = KINDS[seed % 3]
        if len(ratios[kind]) < count / 3:
            run = restitch("run", draw(seed))
            if run.json["floor_s"] > 0.01:
                slower = restitch("run", with_slower_link(draw(seed), seed)).json
                for group in (kind, "all"):
                    ratios[group].append(run.json["time_s"] / run.json["effective_floor_s"])
                    seconds[group].append(run.cpu_s)
                    gains[group].append(1 - slower["time_s"] / run.json["time_s"])
                targets.at_most(f"seed {seed}: effective floor / time", 1 / ratios[kind][-1], 1)
                targets.at_most(f"seed {seed}: gain from a slower link", gains[kind][-1], 0.02)
        seed += 1

    def ninth_decile(values: list[float]) -> float:
        return statistics.quantiles(values, n=10, method="inclusive")[-1]

    print_table(
        ["Drawn jobs", "Count", "Time / effective floor, median", "90th percentile", "Worst",
         "Most gained from a link 5% slower", "CPU time, median", "Worst"],
        [
            [kind, len(each), f"{statistics.median(each):.3f}", f"{ninth_decile(each):.3f}",
             f"{max(each):.3f}", f"{max(gains[kind]):.1%}",
             f"{statistics.median(seconds[kind]):.1f} s", f"{max(seconds[kind]):.1f} s"]
            for kind, each in ratios.items()
        ],
    )  # fmt: skip
    targets.at_most("time / effective floor, median", statistics.median(ratios["all"]), 1.05)
    targets.at_most("time / effective floor, 90th percentile", ninth_decile(ratios["all"]), 1.20)
    targets.finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
