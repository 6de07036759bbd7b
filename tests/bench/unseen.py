"""`auto` on freshly drawn scenarios: against a bound, under a cap, and against the baselines."""

import random
import statistics
import sys

from flow_bound import least_seconds
from harness import Json, Targets, print_table, restitch

MESHES = {
    8: [[8], [2, 4]],
    16: [[16], [2, 8], [4, 4], [8, 2], [2, 2, 4]],
    24: [[24], [3, 8]],
    32: [[32], [4, 8], [2, 2, 8]],
}
SHAPES = [[8192, 28672], [7168, 18432], [50257, 5120], [151936, 4096], [4099, 65537], [12, 4194304]]


def draw(seed: int, partial: bool = False) -> Json:
    """A scenario of the kind that floors.jsonl holds."""
    dice = random.Random(seed)

    def side(first: int, placements: list[str]) -> Json:
        size = dice.choice(list(MESHES))
        mesh = dice.choice(MESHES[size])
        chosen = [dice.choice(placements) for _ in mesh]
        return {"mesh": mesh, "ranks": f"{first}-{first + size - 1}", "placements": chosen}

    source = side(0, ["R", "S(0)", "S(0)", "S(1)"] + ["Partial()"] * 3 * partial)
    after = int(source["ranks"].split("-")[1]) + 1
    target = side(0 if dice.random() < 0.25 else after, ["R", "R", "S(0)", "S(1)"])
    nic = {"per_node": dice.choice([1, 2, 4, 8, 8, 8]), "latency": "5 us"}
    return {
        "name": f"seed {seed}",
        "cluster": {
            "preset": "ideal",
            "nvlink": {"bandwidth": f"{dice.choice([200, 300, 450])} GB/s", "latency": "2 us"},
            "nic": nic | {"bandwidth": f"{dice.choice([25, 50])} GB/s"},
        },
        "redistribute": {
            "source": source,
            "target": target,
            "tensors": [
                {"shape": shape, "dtype": "bfloat16", "count": dice.choice([24, 32, 61])}
                for shape in dice.sample(SHAPES, dice.randint(1, 3))
            ],
        },
    }


def against_floor(count: int, targets: Targets) -> None:
    ratios, caps = [], []
    for seed in range(count):
        run = restitch("run", draw(seed)).json
        if run["floor_s"] > 0:
            capped = restitch("run", draw(seed), "--set", "options.extra_memory=256 MiB").json
            bound = run["floor_s"]
            if run["ratio_to_floor"] > 1.05:  # the floor may be out of any plan's reach
                bound = max(bound, least_seconds(draw(seed)))
            ratios.append(run["time_s"] / bound)
            targets.at_most(f"seed {seed}: bound / time", 1 / ratios[-1], 1)
            caps.append(capped["time_s"] / run["time_s"])
            targets.at_most(f"seed {seed}: time / bound", ratios[-1], 1.10)
            targets.at_most(f"seed {seed}: cost of the cap", caps[-1], 1.10)
    mean = statistics.geometric_mean(ratios)
    targets.at_most("time / bound, mean", mean, 1.03)
    print_table(
        ["Drawn scenarios", "Time / bound, mean", "Worst", "Cost of a 256 MiB cap, worst"],
        [[len(ratios), f"{mean:.3f}", f"{max(ratios):.3f}", f"{max(caps) - 1:.1%}"]],
    )


def against_baselines(count: int, targets: Targets) -> None:
    rows = []
    for label, side in [("1 KB", 22), ("1 MB", 700), ("1 GB", 22_000), ("1 TB", 700_000)]:
        speedups = []
        for seed in range(count):
            scenario = draw(seed, partial=seed % 2 == 1)
            scenario["redistribute"]["tensors"] = [{"shape": [side, side], "dtype": "bfloat16"}]
            scenario["cluster"]["preset"] = "h100" if seed % 3 == 0 else "ideal"
            scenario["options"] = {"bucket": "8 GiB" if label == "1 TB" else "256 MiB"}
            auto, *others = restitch("compare", scenario).json["results"]
            best = min(row["time_s"] for row in others if row.get("timed_as_library") is False)
            speedups.append(best / auto["time_s"] if auto["time_s"] > 0 else 1)
            targets.at_most(f"{label}, seed {seed}: auto / best baseline", 1 / speedups[-1], 1.01)
        mean = statistics.geometric_mean(speedups)
        rows.append([label, count, f"{min(speedups):.2f}", f"{mean:.2f}", f"{max(speedups):.2f}"])
    print_table(["Speed-up over the best baseline", "Scenarios", "Least", "Mean", "Most"], rows)


if __name__ == "__main__":
    drawn = int(sys.argv[1]) if len(sys.argv) > 1 else 60
    missed = Targets()
    against_floor(drawn, missed)
    against_baselines(drawn // 6, missed)
    missed.finish()
