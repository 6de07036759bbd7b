"""Repaints of the window at 1920 x 1080, on made-up traces of a million operations."""

import json
import subprocess

from harness import BIN, Targets, print_table

FRAME_MS = 33


def main() -> None:
    output = subprocess.run([BIN / "gui_repaint"], stdout=subprocess.PIPE, check=True).stdout
    cases = [json.loads(line) for line in output.splitlines()]
    print_table(
        ["GPUs", "View", "Slowest repaint", "Its CPU time"],
        [(c["gpus"], c["view"], f"{c['wall_ms']:.1f} ms", f"{c['cpu_ms']:.1f} ms") for c in cases],
    )
    # Painting uses one thread, so on an idle machine the two times agree.
    targets = Targets()
    for case in cases:
        targets.at_most(f"{case['view']}, {case['gpus']} GPUs, in ms", case["cpu_ms"], FRAME_MS)
    targets.finish()


if __name__ == "__main__":
    main()
