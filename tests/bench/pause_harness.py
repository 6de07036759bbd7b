"""The rows of tests/data/pauses.csv as scenarios."""

import csv
import re
from dataclasses import dataclass

from harness import DATA, Json

# By the start of a row's name and of its method.
STACKS = [
    ("miles", "gather-broadcast", "miles-broadcast"),
    ("miles", "gather, pinned", "miles-p2p"),
    ("nemo", "gather-broadcast", "nemo-rl-broadcast"),
    ("nemo", "NIXL, experts sliced", "nemo-rl-nixl"),
    ("nemo", "shard-to-shard", "nemo-rl-reshard"),
    ("skyrl", "gather-broadcast", "skyrl-broadcast"),
    ("skyrl", "NIXL pull, gather over TP only, pipelined", "skyrl-rdt"),
    ("verl", "gather-broadcast", "verl-nccl"),
]
# `partial` rows that lack only the engines' layout, which a broadcast hardly depends on.
ASSUMED_ENGINES = {
    "verl-7b-offload-nccl": "2 x TP4",
    "verl-32b-offload-nccl": "2 x TP8",
    "verl-32b-nccl": "2 x TP8",
}
MODELS: dict[str, object] = {
    "GLM-5 cut to 4 layers": {"from": "GLM-5", "num_hidden_layers": 4},
    "Nemotron-3-Ultra": "Nemotron-3-Ultra-550B-A55B",
    "Kimi-K2": {
        "from": "Kimi-K2",
        "quantization_config": {"quant_method": "fp8", "weight_block_size": [64, 64]},
    },
}
# Where the stages cannot be even: as in NeMo-RL's recipe for DeepSeek-V3, and a short last stage.
STAGES = {
    ("DeepSeek-V3", 16): {"first_stage_layers": 3, "last_stage_layers": 2},
    ("Kimi-K2", 8): {"last_stage_layers": 5},
    ("GLM-4.5-Air", 4): {"last_stage_layers": 10},
}


@dataclass
class Row:
    case: str
    use: str
    stack: str
    seconds: float  # the middle of the published range
    scenario: Json


def degrees(layout: str) -> Json:
    return {key.lower(): int(value) for key, value in re.findall(r"([A-Z]+)(\d+)", layout)}


def trainer(row: dict[str, str]) -> Json:
    given = degrees(row["trainer_layout"])
    side: Json = {"gpus": int(row["trainer_gpus"])}
    if row["trainer"] != "Megatron":
        return side | {"framework": "fsdp2", "ep": given.get("ep", 1)}
    given.pop("dp", None)
    stages = STAGES.get((row["model"], given.get("pp", 1)), {})
    return side | {"framework": "megatron", "etp": 1} | given | stages


def engines(row: dict[str, str]) -> Json:
    given = degrees(row["engine_layout"] or ASSUMED_ENGINES[row["case"]])
    side = {"framework": row["engine"].lower(), "gpus": int(row["engine_gpus"])}
    return side | {"expert_parallel": given.pop("ep", 1) > 1} | given


def scenario(row: dict[str, str]) -> Json:
    sync = {
        "model": MODELS.get(row["model"], row["model"]),
        "source": trainer(row),
        "target": engines(row),
    }
    if row["wire_dtype"].startswith("fp8"):
        sync["target"] = engines(row) | {"dtype": "float8_e4m3fn", "quantize": "source"}
    # A row that names no GPU has H100s, and none but one names its network.
    preset = "gb200-nvl72" if row["gpu"] == "GB200" else "h100"
    return {"name": row["case"], "cluster": {"preset": preset}, "weight_sync": sync}


def published() -> list[Row]:
    """The rows that give both layouts, and whose stack is built in."""
    rows = []
    for row in csv.DictReader((DATA / "pauses.csv").read_text().splitlines()):
        if row["use"] != "fit" and row["case"] not in ASSUMED_ENGINES:
            continue
        for project, method, stack in STACKS:
            if row["case"].startswith(project) and row["method"].startswith(method):
                seconds = (float(row["seconds_lo"]) + float(row["seconds_hi"])) / 2
                rows.append(Row(row["case"], row["use"], stack, seconds, scenario(row)))
    return rows
