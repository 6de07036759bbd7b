"""`advise` against seatings made by hand, against exhaustive sweeps, and on large jobs.

The argument `small` or `large` runs only those jobs.
"""

import itertools
import json
import random
import sys
import tempfile
from collections.abc import Iterator

from harness import Json, Targets, print_table, restitch

SMALL = {"from": "Llama-3.2-1B", "num_hidden_layers": 4, "vocab_size": 8192}


def job(model: object, source: Json, target: Json, **cluster: object) -> Json:
    return {"cluster": cluster, "weight_sync": {"model": model, "source": source, "target": target}}


def side(framework: str, ranks: range | list[int], **degrees: object) -> Json:
    return {"framework": framework, "ranks": list(ranks), **degrees}


def best_of(advice: Json, key: str = "time_s") -> float:
    return float(min(run[key] for run in [advice["baseline"], *advice["results"]]))


def orders(ranks: list[int], tp: int, gpus_per_node: int) -> Iterator[list[int]]:
    """Every order in which each TP group lies in one node."""
    for order in itertools.permutations(ranks):
        if all(rank // gpus_per_node == order[i // tp * tp] // gpus_per_node
               for i, rank in enumerate(order)):  # fmt: skip
            yield list(order)


def every_seating(scenario: Json) -> Json:
    """A sweep of all seatings on the job's GPUs, for sides that share none of them or all."""
    source, target = (scenario["weight_sync"][name] for name in ("source", "target"))
    gpus, node = sorted({*source["ranks"], *target["ranks"]}), scenario["cluster"]["gpus_per_node"]
    seatings = {}
    for own in itertools.combinations(gpus, len(source["ranks"])):
        rest = [gpu for gpu in gpus if gpu not in own] or gpus
        for pair in itertools.product(
            orders(list(own), source.get("tp", 1), node), orders(rest, target["tp"], node)
        ):
            # The GPUs of a node are alike, and so are the nodes.
            nodes: dict[int, list[tuple[int, ...]]] = {}
            for gpu in gpus:
                guests = tuple(ranks.index(gpu) if gpu in ranks else -1 for ranks in pair)
                nodes.setdefault(gpu // node, []).append(guests)
            seatings[str(sorted(map(sorted, nodes.values())))] = pair
    return {"weight_sync.source.ranks, weight_sync.target.ranks": list(seatings.values())}


def swept(scenario: Json, sweep: Json) -> list[Json]:
    with tempfile.TemporaryDirectory() as folder:
        results = restitch("batch", scenario | {"sweep": sweep}, "-o", folder).json["results"]
    return list(results)


def small_jobs(targets: Targets) -> None:
    shuffled = random.Random(1).sample(range(4), 4)
    apart = side("vllm", range(4, 8), tp=2)
    jobs = {
        "FSDP2 4 to 2 x TP2": (side("fsdp2", range(4)), apart, 4),
        "HSDP 2 x 2 to 2 x TP2": (side("fsdp2", range(4), dp_replicate=2), apart, 4),
        "Megatron TP2 PP2 to 2 x TP2": (side("megatron", range(4), tp=2, pp=2), apart, 4),
        "FSDP2 4 to TP2, nodes of 3": (side("fsdp2", range(4)), side("vllm", [4, 5], tp=2), 3),
        "FSDP2 2 to 4 x TP1": (side("fsdp2", [0, 1]), side("vllm", range(2, 6), tp=1), 2),
        "Shuffled FSDP2 4 with 2 x TP2": (side("fsdp2", shuffled), side("vllm", range(4), tp=2), 2),
        "Megatron TP2 PP2 with TP4, shuffled":
            (side("megatron", range(4), tp=2, pp=2), side("vllm", shuffled, tp=4), 4),
    }  # fmt: skip
    cases = []
    for name, (source, target, node) in jobs.items():
        scenario = job(SMALL, source, target, gpus_per_node=node)
        cases.append((name, scenario, "ranks", every_seating(scenario)))
    scenario = job(SMALL, side("megatron", range(8), tp=2, pp=4), side("vllm", range(8, 12), tp=1))
    degrees = {f"weight_sync.{key}": [1, 2, 4] for key in ("source.pp", "target.tp")}
    cases.append(("Megatron 8 to vLLM 4", scenario, "source.pp,target.tp", degrees))
    rows = []
    for name, scenario, vary, sweep in cases:
        advice, points = restitch("advise", scenario, "--vary", vary).json, swept(scenario, sweep)
        ratio = best_of(advice) / min(point["time_s"] for point in points)
        gain = advice["baseline"]["time_s"] / best_of(advice)
        rows.append([name, f"`{vary}`", len(points), f"{gain:.2f}", f"{ratio:.3f}"])
        targets.at_most(f"{name}: advised / best", ratio, 1.02)
        if "shuffled" in name.lower():
            least = min(point["needed_bytes"] for point in points)
            targets.at_most(f"{name}: bytes / least", best_of(advice, "needed_bytes") / least, 1)
    print_table(
        ["Job", "Varied", "Points of the sweep", "Gain", "Advised / the sweep's best"], rows
    )


def large_jobs(targets: Targets) -> None:
    rows = []

    def advised(name: str, scenario: Json) -> Json:
        run = restitch("advise", scenario)
        times = (run.json["baseline"]["time_s"], best_of(run.json))
        rows.append([name, *(f"{1e3 * each:.3g} ms" for each in times), f"{run.cpu_s:.0f} s"])
        targets.at_most(f"{name}: CPU seconds", run.cpu_s, 60)
        return run.json

    source, target = side("fsdp2", range(32), dp_replicate=2), side("vllm", range(32, 64), tp=8)
    racks = job("Llama-3.1-70B", source, target, preset="gb200-nvl72", nodes_per_domain=8)
    advice = advised("Llama-70B, 32 FSDP2 GPUs and 4 x TP8, in two GB200 racks", racks)
    by_hand = {"source": [*range(16), *range(32, 48)], "target": [*range(16, 32), *range(48, 64)]}
    settings = [f"--set=weight_sync.{key}.ranks={json.dumps(by_hand[key])}" for key in by_hand]
    hand = restitch("run", racks, *settings).json["time_s"]
    targets.at_most("two racks: advised / by hand", best_of(advice) / hand, 1.02)
    targets.at_most(
        "two racks: advised / as it is", best_of(advice) / advice["baseline"]["time_s"], 0.35
    )

    shuffled = side("vllm", random.Random(1).sample(range(32), 32), tp=8)
    colocated = job("Llama-3.1-70B", side("megatron", range(32), tp=8), shuffled)
    advice = advised("Llama-70B, 4 x TP8 with 4 x TP8, shuffled", colocated)
    in_order = restitch("run", colocated, "--set=weight_sync.target.ranks=0-31").json
    moved = advice["results"][0]["needed_bytes"]
    targets.at_most("shuffled: bytes / those in order", moved / in_order["needed_bytes"], 1)

    ends = {"first_stage_layers": 3, "last_stage_layers": 2}
    source = side("megatron", range(256), pp=16, ep=16, **ends)
    for name, first in (("apart", 256), ("colocated", 0)):
        target = side("vllm", range(first, first + 256), tp=32)
        advised(f"DeepSeek-V3, PP16 EP16 and 8 x TP32, {name}", job("DeepSeek-V3", source, target))
    print_table(["Job", "As it is", "Advised", "CPU time of `advise`"], rows)


if __name__ == "__main__":
    missed = Targets()
    if "large" not in sys.argv:
        small_jobs(missed)
    if "small" not in sys.argv:
        large_jobs(missed)
    missed.finish()
