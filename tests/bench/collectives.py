"""`auto` against the floor for the five main collectives, and the cost of planning at scale."""

from harness import Json, Targets, print_table, restitch

NODES = (1, 2, 4, 16)
OPS = ("all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all")


def scenario(preset: str, op: str, gpus: int) -> Json:
    collective = {"op": op, "ranks": f"0-{gpus - 1}", "size": "1 GiB"}
    return {"cluster": {"preset": preset}, "collective": collective}


def main() -> None:
    targets = Targets()
    rows = []
    for op in OPS:
        row = [f"`{op}`"]
        for nodes in NODES:
            result = restitch("run", scenario("ideal", op, 8 * nodes)).json
            ratio = result["time_s"] / result["floor_s"]
            targets.at_most(f"{op} on {nodes} nodes: time / floor", ratio, 1.10)
            row.append(f"{ratio:.3f}")
        rows.append(row)
    print_table(["Time / floor, by nodes", *map(str, NODES)], rows)

    rows = []
    for preset in ("ideal", "h100", "gb200-nvl72"):
        run = restitch("run", scenario(preset, "all_reduce", 1024))
        targets.at_most(f"{preset}: seconds for 1,024 GPUs", run.wall_s, 10)
        targets.at_most(f"{preset}: bytes for 1,024 GPUs", run.peak_bytes, 2e9)
        rows.append(
            [
                f"`{preset}`",
                f"{run.json['time_s'] * 1e3:.2f} ms",
                f"{run.json['operations']:,}",
                f"{run.wall_s:.1f} s",
                f"{run.cpu_s:.1f} s",
                f"{run.peak_bytes / 1e6:.0f} MB",
            ]
        )
    print_table(
        ["All-reduce on 1,024 GPUs", "Simulated", "Operations", "Wall", "CPU", "Memory"], rows
    )
    targets.finish()


if __name__ == "__main__":
    main()
