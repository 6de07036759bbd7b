"""The built-in stacks against published pauses, each predicted by a fit that leaves it out.

With --write it also puts the fit to all pauses into the stacks' files.
"""

import json
import re
import statistics
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Json, Targets, print_table, restitch
from pause_harness import Row, published

STACKS = ROOT / "core" / "restitch" / "pause" / "data"
TENSOR = "gather+convert+load"
FREE = {
    "miles-broadcast": f"{TENSOR},hop",
    "miles-p2p": f"{TENSOR},copy,wire",
    "nemo-rl-broadcast": TENSOR,
    "nemo-rl-nixl": TENSOR,
    "nemo-rl-reshard": "call",
    "skyrl-broadcast": TENSOR,
    "skyrl-rdt": TENSOR,
    "verl-nccl": "copy,expert_copy,finish",
}
# Every fit starts here and not from the stack's file, which has seen the pause that is left out.
START = {"gather": "532 us", "convert": "37 us", "load": "23 us", "call": "23 us", "hop": "1 us"}
START |= {"copy": "25 GB/s", "expert_copy": "25 GB/s", "finish": "100 ms", "wire": "1"}
# The stack's `post_process` is from this row's own breakdown, so the row is predicted without it.
OWN_BREAKDOWN = {"miles-kimi-p2p": 0.884}


def with_keys(scenario: Json, **keys: object) -> Json:
    return scenario | {"weight_sync": scenario["weight_sync"] | keys}


def calibrated(stack: str, rows: list[Row]) -> Json:
    start = {"from": stack, "costs": {key: START[key] for key in re.split("[+,]", FREE[stack])}}
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{row.case}.json" for row in rows]
        for file, row in zip(files, rows, strict=True):
            scenario = with_keys(row.scenario, stack=start, measured=f"{row.seconds} s")
            Path(file).write_text(json.dumps(scenario))
        return restitch("calibrate", *files, "--costs", FREE[stack], "-o", f"{folder}/out").json


def with_costs(text: str, costs: dict[str, str]) -> str:
    for key, value in costs.items():
        text = re.sub(rf"(?m)^(  {key}: )[^#\n]*?(  #.*)?$", rf"\g<1>{value}\2", text)
    return text


def main() -> None:
    targets = Targets()
    table, errors, inside = [], [], []
    for stack in FREE:
        rows = [row for row in published() if row.stack == stack]
        fit, file = calibrated(stack, rows), STACKS / f"{stack}.yaml"
        text = with_costs(file.read_text(), fit["fitted"])
        if "--write" in sys.argv:
            file.write_text(text)
        targets.at_most(f"{stack}: its file differs from the fit", text != file.read_text(), 0)
        spread = float(re.findall(r"(?m)^spread: (.*)", text)[0])
        targets.at_most(f"{stack}: the width of its range", spread**2, 3)
        for row, pause in zip(rows, fit["pauses"], strict=True):
            if row.use != "fit" or pause["left_out_s"] is None:
                continue
            predicted = pause["left_out_s"] - OWN_BREAKDOWN.get(row.case, 0)
            errors.append(abs(predicted / row.seconds - 1))
            inside.append(predicted / spread <= row.seconds <= predicted * spread)
            error = f"{predicted / row.seconds - 1:+.0%}" + ("" if inside[-1] else ", **outside**")
            table.append(
                [row.case, f"`{stack}`", f"{row.seconds:.3g} s", f"{predicted:.3g} s", error]
            )
    print_table(["Row", "Stack", "Published", "Predicted without it", "Error"], table)
    print(f"Median error {statistics.median(errors):.0%}; {sum(inside)} of {len(inside)} inside.\n")
    targets.at_most("median error", statistics.median(errors), 0.25)
    targets.at_most("share outside the range", 1 - statistics.mean(inside), 0.2)

    jobs = {row.case: row.scenario for row in published()}
    table = []
    for stack in ("nemo-rl-reshard", "nemo-rl-broadcast"):
        wide, narrow = (
            restitch("run", with_keys(jobs[f"nemo-reshard-qwen30b-{case}"], stack=stack)).json
            for case in ("sweep3", "sweep6")
        )
        seconds = [run["pause"]["likely_s"] for run in (wide, narrow)]
        table.append([f"`{stack}`", *(f"{each:.2g} s" for each in seconds)])
        targets.at_most(f"{stack}: bfloat16 / FP8", seconds[0] / seconds[1], 1)
    print_table(["Qwen3-30B-A3B, EP8 PP2 to 8 x TP2", "bfloat16", "FP8"], table)
    targets.finish()


if __name__ == "__main__":
    main()
