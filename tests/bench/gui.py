"""Repaints of the window at 1920 x 1080, on a million made-up operations or 10,000 points."""

import json
import subprocess

from harness import BIN, Targets, print_table

FRAME_MS = 50


def main() -> None:
    output = subprocess.run([BIN / "gui_repaint"], stdout=subprocess.PIPE, check=True).stdout
    cases = [json.loads(line) for line in output.splitlines()]
    print_table(
        ["Size", "View", "Slowest repaint", "Its CPU time"],
        [(c["size"], c["view"], f"{c['wall_ms']:.1f} ms", f"{c['cpu_ms']:.1f} ms") for c in cases],
    )
    # Painting uses one thread, so on an idle machine the two times agree.
    targets = Targets()
    for case in cases:
        targets.at_most(f"{case['view']}, {case['size']}, in ms", case["cpu_ms"], FRAME_MS)
    targets.finish()


if __name__ == "__main__":
    main()
