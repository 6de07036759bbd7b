"""Whole models and collectives on thousands of H100s: time over the floor, and the tool's cost.

An argument keeps only the rows whose names contain it.
"""

import sys
from collections.abc import Iterator

from harness import Json, Targets, print_table, restitch

FSDP = {"framework": "fsdp2"}
STAGES = [8, 8, 8, 8, 8, 7, 7, 7]
MEGATRON = {"framework": "megatron", "pp": 8, "ep": 32, "etp": 1, "layers_per_stage": STAGES}
SIZES = [1024, 2048, 4096]
# A name, the model, both sides and the GPUs of a side; then the most time / floor, seconds and GB.
SYNCS: list[tuple[str, str, Json, Json, list[int], tuple[float, float, float]]] = [
    *(
        (f"{model}, FSDP2 to TP{tp}", model, FSDP, {"tp": tp}, SIZES, (1.15, 20, 2))
        for model in ("Llama-3.1-70B", "Llama-3.1-405B")
        for tp in (8, 16)
    ),
    ("DeepSeek-V3, PP8 EP32 to TP32", "DeepSeek-V3", MEGATRON, {"tp": 32}, SIZES, (1.15, 20, 2)),
    (
        "Kimi-K2, TP8 PP8 EP32 to TP32, whole experts",
        "Kimi-K2",
        MEGATRON | {"tp": 8},
        {"tp": 32, "expert_parallel": True},
        [8192],
        (1.20, 60, 4),
    ),
]
# The collective, its ranks, and the most seconds.
COLLECTIVES = [
    *((op, 1024, 5) for op in ("all_gather", "reduce_scatter", "all_reduce")),
    *((op, 8192, 30) for op in ("all_gather", "reduce_scatter", "all_reduce")),
    ("all_to_all", 1024, 15),
]


def sync(model: str, source: Json, target: Json, gpus: int) -> Json:
    return {
        "cluster": {"preset": "h100"},
        "weight_sync": {
            "model": model,
            "source": source | {"gpus": gpus},
            "target": target | {"framework": "vllm", "gpus": gpus},
        },
    }


def main(only: str = "") -> None:
    targets = Targets()

    def row(name: str, scenario: Json, limits: tuple[float, float, float]) -> list[str]:
        run = restitch("run", scenario)
        ratio, gigabytes = run.json["ratio_to_floor"], run.peak_bytes / 1e9
        for what, value, limit in zip(
            ("time / floor", "CPU seconds", "GB"),
            (ratio, run.cpu_s, gigabytes),
            limits,
            strict=True,
        ):
            targets.at_most(f"{name}: {what}", value, limit)
        time = f"{run.json['time_s'] * 1e3:.4g} ms"
        return [name, time, f"{ratio:.3f}", f"{run.cpu_s:.1f} s", f"{gigabytes:.2f} GB"]

    def rows() -> Iterator[list[str]]:
        for name, model, source, target, sizes, limits in SYNCS:
            for gpus in sizes:
                if only in (full := f"{name}, {gpus} a side"):
                    yield row(full, sync(model, source, target, gpus), limits)
        for op, ranks, seconds in COLLECTIVES:
            collective = {"op": op, "ranks": f"0-{ranks - 1}", "size": "1 GiB"}
            if only in (full := f"{op} of 1 GiB, {ranks} ranks"):
                scenario = {"cluster": {"preset": "h100"}, "collective": collective}
                yield row(full, scenario, (float("inf"), seconds, float("inf")))

    print_table(["Job", "Simulated", "Time / floor", "The tool's CPU time", "Its memory"], rows())
    if only in "tenfold":
        small, large = (
            restitch("run", sync("Llama-3.1-70B", FSDP, {"tp": 8}, gpus)).cpu_s
            for gpus in (512, 5120)
        )
        print(f"Llama-3.1-70B on 512 and 5,120 a side: {small:.1f} s and {large:.1f} s of CPU time")
        targets.at_most("ten times the GPUs, times the CPU time", large / small, 12)
    targets.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
