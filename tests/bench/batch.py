"""A sweep of small points: speed, gain from a second core, memory, and being killed."""

import json
import os
import random
import re
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BIN, Json, Result, Targets, print_table, restitch

KILLS = 20


def sweep(sizes: int) -> Json:
    """Ten points for each size: 8 ranks on two nodes, planned by `auto` and four baselines."""
    return {
        "cluster": {"preset": "h100", "gpus_per_node": 4},
        "redistribute": {
            "source": {"mesh": [4], "placements": ["Shard(0)"]},
            "target": {"mesh": [2, 2], "placements": ["Replicate()", "Shard(1)"]},
            "tensors": [{"name": "w", "shape": [1024, 1024], "dtype": "bfloat16"}],
        },
        "sweep": {
            "redistribute.tensors.w.shape": [[1024 + 8 * i, 4096] for i in range(sizes)],
            "cluster.nic.bandwidth": ["200 Gb/s", "400 Gb/s"],
            "options.strategy": ["auto", "etha", "direct", "gather-broadcast", "stripe-gather"],
        },
    }


def timed(file: Path, jobs: int) -> Result:
    with tempfile.TemporaryDirectory() as output:
        return restitch("batch", file, "-o", output, "--jobs", str(jobs))


def peak_memory(file: Path) -> int:
    """Of the main process. getrusage would count this script's memory too, from before exec."""
    peak = 0
    with tempfile.TemporaryDirectory() as output, start(file, Path(output)) as process:
        while process.poll() is None:
            if found := re.search(
                r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
            ):
                peak = 1024 * int(found[1])
            time.sleep(0.005)
    return peak


def start(file: Path, output: Path) -> subprocess.Popen[str]:
    words = [str(BIN / "restitch"), "batch", str(file), "-o", str(output), "--jobs", "2"]
    return subprocess.Popen(words, stdout=subprocess.PIPE, text=True)


def lost_by_kills(file: Path, whole: Result) -> int:
    """Points that were finished at a kill, and then were run again or came out differently."""
    lost = 0
    moments = random.Random(1)
    for _ in range(KILLS):
        with tempfile.TemporaryDirectory() as name:
            output = Path(name)
            with start(file, output) as process:
                time.sleep(moments.uniform(0, whole.wall_s))
                process.kill()
            finished = len(list(output.glob(".points/*.json")))
            reused = re.findall(r"(\d+) reused", start(file, output).communicate()[0])
            lost += max(0, finished - int(reused[0]))
            results = json.loads((output / "results.json").read_text())["results"]
            lost += sum(a != b for a, b in zip(results, whole.json["results"], strict=True))
    return lost


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder) / "small.json", Path(folder) / "large.json"
        small.write_text(json.dumps(sweep(20)))
        large.write_text(json.dumps(sweep(200)))
        pairs = [(timed(small, 1), timed(small, 2)) for _ in range(5)]
        one, two = (min(runs, key=lambda run: run.wall_s) for runs in zip(*pairs, strict=True))
        few, many = peak_memory(small), peak_memory(large)
        lost = lost_by_kills(small, two)
    gain = one.wall_s / two.wall_s
    print_table(
        ["Figure", "Measured", "Target"],
        [
            ["200 points, one job", f"{one.wall_s:.2f} s ({one.cpu_s:.2f} s of CPU)", ""],
            ["200 points, two jobs", f"{two.wall_s:.2f} s ({two.cpu_s:.2f} s of CPU)", "20 s"],
            ["Gain from the second core", f"{gain:.2f}x", "1.6x"],
            ["Peak memory, 200 and 2,000 points", f"{few / 1e6:.1f}, {many / 1e6:.1f} MB", "+10%"],
            [f"Points lost in {KILLS} kills at random moments", lost, 0],
        ],
    )
    print(f"Cores: {len(os.sched_getaffinity(0))}; load average: {os.getloadavg()[0]:.1f}")
    targets.at_most("seconds for 200 points", two.wall_s, 20)
    targets.at_most("time on two cores / time on one", 1 / gain, 1 / 1.6)
    targets.at_most("memory for 2,000 points / for 200", many / few, 1.1)
    targets.at_most("results that depend on --jobs", one.json != two.json, 0)
    targets.at_most("points lost", lost, 0)
    targets.finish()


if __name__ == "__main__":
    main()
