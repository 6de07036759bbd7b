"""Every point of every scenario, scaled, with every strategy, on real memory.

The arguments are the scale and the back end, by default `16MiB cpu`.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROOT, Json, Targets, print_table, restitch

REDISTRIBUTE = [
    "auto",
    "etha",
    "direct",
    "gather-broadcast",
    "stripe-gather",
    "nccl-m2n",
    "dtensor",
]
COLLECTIVE = ["auto", "ring", "tree", "halving-doubling", "direct", "hierarchical"]
BAD_INPUT = 2  # here, a strategy that does not apply


def main() -> None:
    scale = sys.argv[1] if len(sys.argv) > 1 else "16MiB"
    backend = sys.argv[2] if len(sys.argv) > 2 else "cpu"
    targets = Targets()

    def row(path: Path) -> list[object]:
        runs: list[Json] = []
        refused = []
        for strategy in COLLECTIVE if "collective:" in path.read_text() else REDISTRIBUTE:
            options = ["--strategy", strategy, "--scale", scale, "--samples", "1", "--warmup", "0"]
            try:
                result = restitch("validate", path, "--backend", backend, *options).json
            except subprocess.CalledProcessError as error:
                refused.append(f"`{strategy}`")
                if error.returncode != BAD_INPUT or strategy == "auto":
                    targets.at_most(
                        f"exit status of {strategy} on {path.stem}", error.returncode, 0
                    )
                continue
            runs += [run for run in result.get("results", [result]) if "skipped" not in run]
        checked = sum(run["checked_bytes"] for run in runs)
        return [path.stem, len(runs), f"{checked / 1e6:.0f} MB", ", ".join(refused)]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = pool.map(row, sorted((ROOT / "scenarios").rglob("*.yaml")))
        print_table(["Scenario", "Plans run", "Checked", "Not applicable"], rows)
    targets.finish()


if __name__ == "__main__":
    main()
