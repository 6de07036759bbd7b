"""The tool's own speed: 80 tensors of 8192 x 28672 from Shard(0) to replicas of TP32."""

import subprocess
import tempfile

from harness import BIN, Json, Targets, print_table, restitch

LATENCIES = {"preset": "ideal", "nvlink": {"latency": "2 us"}, "nic": {"latency": "5 us"}}


def scenario(gpus: int, cluster: Json, count: int = 80) -> Json:
    return {
        "cluster": cluster,
        "redistribute": {
            "source": {"mesh": [gpus], "placements": ["Shard(0)"]},
            "target": {"mesh": [gpus // 32, 32], "placements": ["Replicate()", "Shard(1)"]},
            "tensors": [{"name": "w", "shape": [8192, 28672], "dtype": "bfloat16", "count": count}],
        },
    }


def bare_seconds(case: Json) -> list[float]:
    """What SimGrid alone needs for the plan's flows, with each driver."""
    with tempfile.TemporaryDirectory() as folder:
        plan = f"{folder}/plan.json"
        restitch("plan", case, "-o", plan)
        return [
            float(subprocess.check_output([BIN / "bare_simgrid", plan, driver]))
            for driver in ("documented", "fast")
        ]


def main() -> None:
    targets = Targets()
    rows = []
    for gpus, seconds, gigabytes in [(512, 10, 1), (2048, 60, 4)]:
        for cluster in (LATENCIES, {"preset": "h100"}):
            name = f"{gpus} to {gpus}, `{cluster['preset']}`"
            run = restitch("run", scenario(gpus, cluster))
            tenfold = restitch("run", scenario(gpus, cluster, 800)).cpu_s / run.cpu_s
            bare = " / ".join(f"{run.cpu_s / s:.1f}" for s in bare_seconds(scenario(gpus, cluster)))
            ratio, memory = run.json["ratio_to_floor"], run.peak_bytes / 1e9
            figures = [f"{ratio:.3f}", f"{run.wall_s:.1f} s", f"{memory:.2f} GB", f"{tenfold:.1f}"]
            rows.append([name, *figures, bare])
            targets.at_most(f"{name}: time / floor", ratio, 1.15)
            targets.at_most(f"{name}: seconds", run.wall_s, seconds)
            targets.at_most(f"{name}: GB", memory, gigabytes)
            targets.at_most(f"{name}: ten times the tensors", tenfold, 2)
    header = [
        "GPUs",
        "Time / floor",
        "Run of the tool",
        "Memory",
        "With 800 tensors, times as long",
    ]
    print_table([*header, "Over bare SimGrid, documented / fast driver"], rows)
    targets.finish()


if __name__ == "__main__":
    main()
