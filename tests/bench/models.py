"""Whole models: `auto` against the floor and the baselines, and the cost of planning them."""

from pathlib import Path

from harness import ROOT, Json, Targets, print_table, restitch

SCENARIOS = ROOT / "scenarios" / "models"
ON_IDEAL = ["llama-70b", "qwen3-235b", "deepseek-v3", "kimi-k2", "qwen3-30b-colocated"]
BASELINES = ["etha", "direct", "gather-broadcast", "stripe-gather", "nccl-m2n"]

STAGES = [8, 8, 8, 8, 8, 8, 8, 5]
MEGATRON = {"framework": "megatron", "gpus": 512, "pp": 8, "ep": 64, "layers_per_stage": STAGES}
TORCHTITAN = {"framework": "torchtitan", "gpus": 512, "pp": 4, "ep": 32}
FSDP2 = {"framework": "fsdp2", "gpus": 512}
ENGINES = {"framework": "vllm", "gpus": 512, "tp": 32}


def deepseek(source: Json, target: Json) -> Json:
    sync = {"model": "DeepSeek-V3", "source": source, "target": target}
    return {"cluster": {"preset": "ideal"}, "weight_sync": sync}


def quality(targets: Targets) -> None:
    rows = []
    for name in [*ON_IDEAL, "qwen3-32b-fp8"]:
        results = restitch("compare", SCENARIOS / f"{name}.yaml").json["results"]
        by_name = {result["strategy"]: result for result in results}
        auto = by_name["auto"]
        ratios = [
            f"{by_name[strategy]['time_s'] / auto['floor_s']:.2f}"
            if "time_s" in by_name[strategy]
            else "skipped"
            for strategy in ["auto", *BASELINES]
        ]
        rows.append([name, f"{auto['tensors']:,}", f"{auto['floor_s']:.3f} s", *ratios])
        if name in ON_IDEAL:
            targets.at_most(f"{name}, time over floor", auto["time_s"] / auto["floor_s"], 1.10)
    print_table(["Scenario", "Tensors", "Floor", *(f"`{s}`" for s in ["auto", *BASELINES])], rows)


def cost(targets: Targets) -> None:
    whole_experts = {**ENGINES, "expert_parallel": True}
    cases: list[tuple[str, Json | Path, int, int]] = [
        ("128 Megatron to 4 x TP32", SCENARIOS / "deepseek-v3.yaml", 10, 2),
        ("512 Megatron to 16 x TP32", deepseek(MEGATRON, ENGINES), 30, 4),
        ("512 torchtitan to 16 x TP32, whole experts", deepseek(TORCHTITAN, whole_experts), 30, 4),
        ("512 FSDP2 to 16 x TP32", deepseek(FSDP2, ENGINES), 30, 4),
    ]
    rows = []
    for label, scenario, seconds, gigabytes in cases:
        run = restitch("run", scenario)
        ratio = run.json["time_s"] / run.json["floor_s"]
        memory = run.peak_bytes / 1e9
        limit = f"{seconds} s, {gigabytes} GB"
        rows.append([label, f"{ratio:.2f}", f"{run.cpu_s:.1f} s", f"{memory:.2f} GB", limit])
        targets.at_most(f"{label}, CPU seconds", run.cpu_s, seconds)
        targets.at_most(f"{label}, GB", memory, gigabytes)
    print_table(["DeepSeek-V3", "Time / floor", "CPU time", "Peak memory", "Target"], rows)


def main() -> None:
    targets = Targets()
    quality(targets)
    cost(targets)
    targets.finish()


if __name__ == "__main__":
    main()
