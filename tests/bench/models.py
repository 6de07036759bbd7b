"""Whole models: `auto` against the floor and the baselines, and the cost of planning them."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import BIN, ROOT, Json, Targets, print_table, restitch

SCENARIOS = ROOT / "scenarios" / "models"
CONFIGS = ROOT.parent / "shared" / "models" / "current"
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


def refusal(scenario: Json, command: str = "layout") -> str:
    """What the program says against a scenario; nothing where it takes it."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(scenario, file)
        file.flush()
        words = [str(BIN / "restitch"), command, file.name]
        return subprocess.run(words, capture_output=True, text=True, check=False).stderr


def on_128_gpus(config: Path, trainer: Json) -> Json:
    """To engines of the largest TP up to 8 that the model allows."""
    for tp in (8, 4, 2, 1):
        target = {"framework": "vllm", "gpus": 128, "tp": tp}
        sync = {"model": str(config), "source": {"gpus": 128, **trainer}, "target": target}
        if "must divide" not in refusal({"weight_sync": sync}):
            break
    return {"weight_sync": sync}


def configs(targets: Targets, pattern: str) -> None:
    """Every published config, from FSDP2 and from Megatron. Prints the slowest runs."""
    files = sorted(CONFIGS.glob(f"{pattern}.json"))
    if not files:
        print(f"skipped: no config.json files in {CONFIGS}\n")
        return
    runs, refused = [], []
    for config in files:
        megatron = {"framework": "megatron", "tp": 2, "etp": 1, "ep": 8}
        message = refusal(on_128_gpus(config, megatron))
        if "unknown architecture" in message:
            refused.append(config.stem)
            continue
        if "needs routed experts" in message:
            megatron["ep"] = 1
        for trainer in ({"framework": "fsdp2"}, megatron):
            label = f"{config.stem} from {trainer['framework']}"
            run = restitch("run", on_128_gpus(config, trainer))
            runs.append((run.cpu_s, run.peak_bytes / 1e9, label))
            targets.at_most(f"{label}, CPU seconds", run.cpu_s, 15)
            targets.at_most(f"{label}, GB", run.peak_bytes / 1e9, 2)
    print(f"{len(files) - len(refused)} configs open. Refused by name: {', '.join(refused)}\n")
    slowest = sorted(runs, reverse=True)[:5]
    rows = [[label, f"{cpu:.1f} s", f"{gb:.2f} GB", "15 s, 2 GB"] for cpu, gb, label in slowest]
    print_table(["128 GPUs a side", "CPU time", "Peak memory", "Target"], rows)


def impossible_cap(targets: Targets) -> None:
    """No plan quantises a block of 32 KiB within 1 KiB."""
    scenario = restitch("example", "recipes/nemo-rl-deepseek-v3").json
    scenario["options"] = {"extra_memory": "1 KiB"}
    start = time.monotonic()
    message = refusal(scenario, "run")
    seconds = time.monotonic() - start
    print(f"An impossible cap is refused in {seconds:.1f} s: {message}")
    targets.at_most("an impossible cap, plans made", "extra_memory" not in message, 0)
    targets.at_most("an impossible cap, seconds", seconds, 5)


def main() -> None:
    """An argument is a pattern for the names of the configs to run, and runs only those."""
    targets = Targets()
    if len(sys.argv) == 1:
        quality(targets)
        cost(targets)
    configs(targets, sys.argv[1] if len(sys.argv) > 1 else "*")
    impossible_cap(targets)
    targets.finish()


if __name__ == "__main__":
    main()
