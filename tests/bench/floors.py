"""`auto` against the floor and every baseline, on the scenarios of floors.jsonl."""

import statistics
from collections import defaultdict

from harness import Targets, json_lines, print_table, restitch


def main() -> None:
    targets = Targets()
    ratios: dict[str, list[float]] = defaultdict(list)
    capped: dict[str, list[float]] = defaultdict(list)
    seconds: dict[str, list[float]] = defaultdict(list)
    speedups: dict[str, list[float]] = defaultdict(list)
    for line in json_lines("floors.jsonl"):
        scenario, floor = line["scenario"], line["floor_s"]
        name = scenario["name"]
        run = restitch("run", scenario)
        time = run.json["time_s"]
        cap = restitch("run", scenario, "--set", "options.extra_memory=256 MiB").json["time_s"]
        for group in (name.split("-")[0], "all"):
            ratios[group].append(time / floor)
            capped[group].append(cap / time)
            seconds[group].append(run.wall_s)
        targets.at_most(f"{name}: floor / time", floor / time, 1)
        targets.at_most(f"{name}: error of floor_s", abs(run.json["floor_s"] / floor - 1), 0.01)
        targets.at_most(f"{name}: needed", abs(run.json["needed_bytes"] - line["needed_bytes"]), 0)
        for row in restitch("compare", scenario).json["results"][1:]:
            if "skipped" not in row:
                speedups[row["strategy"]].append(row["time_s"] / time)
            if row.get("timed_as_library") is False:
                targets.at_most(f"{name}: auto / {row['strategy']}", time / row["time_s"], 1.01)

    mean = statistics.geometric_mean
    print_table(
        ["Scenarios", "Count", "Time / floor, mean", "Worst", "Cost of a 256 MiB cap, worst",
         "Slowest run of the tool"],
        [
            [group, len(ratios[group]), f"{mean(ratios[group]):.3f}", f"{max(ratios[group]):.3f}",
             f"{max(capped[group]) - 1:.1%}", f"{max(seconds[group]):.1f} s"]
            for group in sorted(ratios, key=lambda group: group == "all")
        ],
    )  # fmt: skip
    print_table(
        ["Speed-up of `auto` over", "Scenarios", "Least", "Mean", "Most"],
        [
            [f"`{name}`", len(all), f"{min(all):.2f}", f"{mean(all):.2f}", f"{max(all):.1f}"]
            for name, all in speedups.items()
        ],
    )
    targets.at_most("time / floor, mean", mean(ratios["all"]), 1.015)
    targets.at_most("time / floor, worst", max(ratios["all"]), 1.05)
    targets.at_most("cost of the cap", max(capped["all"]), 1.10)
    targets.at_most("seconds for an etha scenario", max(seconds["etha"]), 1)
    targets.finish()


if __name__ == "__main__":
    main()
