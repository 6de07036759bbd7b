"""Predicted against measured times. Also redraws docs/accuracy.svg and refits the presets."""

import csv
import json
import math
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from harness import BIN, DATA, ROOT, Json, Targets, print_table, restitch

LARGE = 64 << 20
MISS = 0.10
PRESETS = {"A100": "a100", "H100": "h100", "GB200": "gb200-nvl72"}


@dataclass
class Point:
    series: dict[str, str]
    size: int
    measured: float
    error: float
    held_out: float | None

    @property
    def several_nodes(self) -> bool:
        return self.series["nodes"] != "1"


@dataclass
class Group:
    name: str
    holds: Callable[[Point], bool]
    target: float | None = None


GROUPS = [
    Group("From 64 MiB, one node", lambda p: p.size >= LARGE and not p.several_nodes, 0.05),
    Group("From 64 MiB, several nodes", lambda p: p.size >= LARGE and p.several_nodes, 0.07),
    Group("Below 64 MiB", lambda p: p.size < LARGE, 0.20),
    Group("Below 64 MiB, one node", lambda p: p.size < LARGE and not p.several_nodes),
    Group("Below 64 MiB, several nodes", lambda p: p.size < LARGE and p.several_nodes),
]


def read_csv(name: str) -> list[dict[str, str]]:
    with (DATA / name).open() as file:
        return list(csv.DictReader(file))


def excluded(series: dict[str, str]) -> bool:
    return "BELOW LINK RATE" in series["notes"]


def predict(series: dict[str, str], sizes: list[int]) -> list[float]:
    """The scenario gives only what a user knows of the cluster."""
    cluster: Json = {
        "preset": PRESETS[series["gpu"].split("-")[0]],
        "nodes": int(series["nodes"]),
        "gpus_per_node": int(series["gpus_per_node"]),
    }
    if series["nic_gbps"] != "0":
        cluster["nic"] = {
            "per_node": int(series["nics_per_node"]),
            "bandwidth": f"{series['nic_gbps']} Gb/s",
        }
    collective = {"op": series["collective"], "ranks": f"0-{int(series['ranks']) - 1}"}
    scenario = {"cluster": cluster, "collective": collective, "sweep": {"collective.size": sizes}}
    results = restitch("run", scenario, "--strategy", "nccl").json["results"]
    return [result["time_s"] for result in results]


def read_points(name: str, held_out: dict[tuple[str, int], float]) -> list[Point]:
    times = [row for row in read_csv(f"{name}_times.csv") if row["outlier"] == "0"]
    points = []
    for series in read_csv(f"{name}_series.csv"):
        key = series["series"]
        least = LARGE if key.startswith("superbench") or excluded(series) else 0
        rows = [row for row in times if row["series"] == key and int(row["bytes"]) >= least]
        sizes = [int(row["bytes"]) for row in rows]
        for row, size, predicted in zip(rows, sizes, predict(series, sizes), strict=True):
            measured = float(row["time_us"]) * 1e-6
            error = predicted / measured - 1
            points.append(Point(series, size, measured, error, held_out.get((key, size))))
    return points


def summary(name: str, points: list[Point], target: float | None) -> list[object]:
    errors = [abs(point.error) for point in points]
    held_out = [abs(point.held_out) for point in points if point.held_out is not None]
    return [
        name,
        len(points),
        f"{statistics.median(errors):.1%}",
        f"{target:.0%}" if target else "",
        f"{statistics.quantiles(errors, n=10)[-1]:.1%}",
        f"{statistics.median(held_out):.1%}",
    ]


def print_misses(points: list[Point]) -> None:
    rows = []
    for name in dict.fromkeys(point.series["series"] for point in points):
        own = [point for point in points if point.series["series"] == name]
        cells = []
        missed = excluded(own[0].series)
        for large, limit in ((True, MISS), (False, 2 * MISS)):
            errors = [point.error for point in own if (point.size >= LARGE) == large]
            cells.append(f"{statistics.median(errors):+.0%}" if errors else "")
            missed |= bool(errors) and statistics.median(map(abs, errors)) > limit
        if missed:
            rows.append([f"`{name}`", *cells, "excluded" if excluded(own[0].series) else ""])
    print_table(["Series missed", "From 64 MiB", "Below", ""], rows)


def draw(points: list[Point]) -> str:
    """Predicted against measured on logarithmic axes, from 1 us to 10 s."""
    margin, decade = 60, 64
    side = 7 * decade

    def at(measured: float, predicted: float) -> tuple[float, float]:
        x, y = (decade * (math.log10(seconds) + 6) for seconds in (measured, predicted))
        return round(margin + x, 1), round(20 + side - y, 1)

    def line(start: tuple[float, float], end: tuple[float, float], colour: str) -> str:
        return f'<path d="M{start[0]} {start[1]}L{end[0]} {end[1]}" stroke="{colour}"/>'

    def text(x: float, y: float, words: str, more: str = 'text-anchor="middle"') -> str:
        return f'<text x="{x}" y="{y}" {more}>{words}</text>'

    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for power, label in enumerate(
        ["1 µs", "10 µs", "100 µs", "1 ms", "10 ms", "100 ms", "1 s", "10 s"]
    ):
        tick = 10.0 ** (power - 6)
        x, y = at(tick, tick)
        parts += [line(at(tick, 1e-6), at(tick, 10), "#ddd"), text(x, side + 36, label)]
        parts += [line(at(1e-6, tick), at(10, tick), "#ddd")]
        parts += [text(margin - 5, y + 4, label, 'text-anchor="end"')]
    parts += [
        line(at(1e-6, 1e-6), at(10, 10), "#444"),
        text(margin + side / 2, side + 56, "measured"),
    ]
    parts += [text(-20 - side / 2, 13, "predicted", 'text-anchor="middle" transform="rotate(-90)"')]
    kinds = {"one node": "#0072b2", "several nodes": "#d55e00", "below link rate, excluded": "#999"}
    for index, (label, colour) in enumerate(kinds.items()):
        spots = [(margin + 16.0, 38.0 + 18 * index)]
        for point in points:
            if index == (2 if excluded(point.series) else point.several_nodes):
                spots.append(at(point.measured, point.measured * (1 + point.error)))
        path = "".join(f"M{x} {y}h0" for x, y in spots)
        style = 'stroke-width="5" stroke-linecap="round" stroke-opacity="0.7"'
        parts += [f'<path d="{path}" stroke="{colour}" {style}/>']
        parts += [text(margin + 26, 42 + 18 * index, label, "")]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{side + margin + 24}" height="{side + 66}"'
        ' font-family="sans-serif" font-size="12">\n' + "\n".join(parts) + "\n</svg>\n"
    )


def reshard_scenario(case: str) -> Json:
    """The rows of reshard.csv. On GB200, source and target are in different racks."""
    if case.startswith("m2n-r"):
        replicas = int(case[5])
        target = {"mesh": [replicas, 8], "ranks": f"72-{71 + 8 * replicas}"}
        return {
            "cluster": {"preset": "gb200-nvl72"},
            "redistribute": {
                "source": {"mesh": [16], "placements": ["Shard(0)"]},
                "target": target | {"placements": ["Replicate()", "Shard(1)"]},
                "tensors": [{"name": "w", "shape": [256, 2048, 7168], "dtype": "bfloat16"}],
            },
        }
    qwen = {"gpus": 64, "cp": 2, "pp": 4, "ep": 16, "etp": 1, "layers_per_stage": [23, 24, 24, 23]}
    deepseek = {"gpus": 256, "pp": 16, "ep": 16, "layers_per_stage": [3] + [4] * 14 + [2]}
    kimi = {"gpus": 256, "tp": 8, "pp": 8, "ep": 32, "etp": 1, "layers_per_stage": [8] * 7 + [5]}
    whole_experts = {"tp": 32, "expert_parallel": True}
    cases: dict[str, tuple[str, str, Json, Json]] = {
        "m2n": ("gb200-nvl72", "Qwen3-235B-A22B", qwen | {"tp": 2}, {"ranks": "72-135", "tp": 8}),
        "miles": ("h100", "Qwen3-235B-A22B", qwen | {"tp": 4}, whole_experts | {"gpus": 64}),
        "nemo": ("h100", "DeepSeek-V3", deepseek, {"gpus": 256, "tp": 32}),
        "vllm": ("h100", "Kimi-K2", kimi, whole_experts | {"gpus": 128}),
    }
    preset, model, trainer, engine = cases[case.split("-")[0]]
    return {
        "cluster": {"preset": preset},
        "weight_sync": {
            "model": model,
            "source": trainer | {"framework": "megatron"},
            "target": engine | {"framework": "vllm"},
        },
    }


def check_reshards(targets: Targets) -> None:
    rows = []
    for row in read_csv("reshard.csv"):
        case, use = row["case"], row["use"].split(":")[0]
        scenario = reshard_scenario(case)
        strategy = "auto" if row["method"] == "best published" else row["method"]
        predicted = restitch("run", scenario, "--strategy", strategy).json["time_s"]
        error = predicted / float(row["seconds"]) - 1
        rows.append(
            [case, f"`{strategy}`", use, row["seconds"], f"{predicted:.4g}", f"{error:+.1%}"]
        )
        if use == "compare":
            targets.at_most(case, abs(error), 0.25 if "weight_sync" in scenario else 0.15)
        elif use == "ceiling":
            targets.at_most(case, error, 0)
    print_table(["Case", "Strategy", "Use", "Measured (s)", "Simulated (s)", "Error"], rows)


def main() -> None:
    targets = Targets()
    refit = json.loads(subprocess.check_output([BIN / "restitch-refit"]))
    held_out = {(series, size): error for series, size, error in refit["held_out"]}
    points = read_points("nccl", held_out)
    gb200 = read_points("gb200", held_out)
    rows = []
    for group in GROUPS:
        members = [point for point in points if group.holds(point) and not excluded(point.series)]
        rows.append(summary(group.name, members, group.target))
        if group.target:
            targets.at_most(
                group.name, statistics.median(abs(p.error) for p in members), group.target
            )
    rows.append(summary("GB200, all sizes", gb200, None))
    print_table(
        ["Sizes", "Points", "Median error", "Target", "90th percentile", "Median, held out"], rows
    )
    print_misses(points + gb200)
    print_table(["Constant", "Refitted"], [[k, f"{v:.3g}"] for k, v in refit["constants"].items()])
    (ROOT / "docs" / "accuracy.svg").write_text(draw(points + gb200))
    check_reshards(targets)
    targets.finish()


if __name__ == "__main__":
    main()
