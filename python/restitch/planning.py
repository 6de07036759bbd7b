"""Rank 0 plans and verifies once, or recalls the plan, and hands each rank its program."""

import json
import re
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from restitch.cache import Cache, digest
from restitch.command import Json, call, to_json
from restitch.errors import Error
from restitch.seating import Seating, default_cluster, seat
from restitch.team import Team, pack, unpack

SIDES = ("source", "target")
OPTIONS = ("strategy", "extra_memory", "bucket", "broadcast_all_nics")


@dataclass
class Part:
    """What a rank gets."""

    program: bytes
    report: Json
    seating: Seating
    scenario: Json  # names the layouts as the folders source/ and target/
    plan: bytes  # the plan file, compressed; only on rank 0


def _bytes_in(size: object) -> int:
    """Has the command read a size, so that it means the same as in any scenario."""
    job = {"op": "broadcast", "ranks": "0-1", "size": size, "dtype": "uint8"}
    return int(call("run", {"collective": job}, "--strategy=direct")["needed_bytes"])


def _scenario(members: list[Json], settings: Json, seating: Seating, staged: list[int]) -> Json:
    sync: Json = {}
    for side in SIDES:
        seats = [seating.seats[r] for r, member in enumerate(members) if side in member["sides"]]
        sync[side] = {"layout": side, "ranks": seats}
    if "quantize" in settings:
        sync["quantize"] = settings["quantize"]
    options = {key: settings[key] for key in OPTIONS if key in settings}
    if max(staged) > 0 and options.get("extra_memory", "unlimited") != "unlimited":
        options["extra_memory"] = _bytes_in(options["extra_memory"]) - max(staged)
        if options["extra_memory"] < 0:
            rank = staged.index(max(staged))
            raise Error(
                f"rank {rank} needs {max(staged)} bytes for the tensors that go whole through its "
                "loader, which is more than `extra_memory`",
                (rank,),
            )
    return {"name": "live", "cluster": seating.cluster, "weight_sync": sync, "options": options}


def _plan(scenario: Json, layouts: list[dict[str, bytes]], timeout: float) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory(prefix="restitch-") as name:
        folder = Path(name)
        for side in (*SIDES, "out"):
            (folder / side).mkdir()
        for rank, by_side in enumerate(layouts):
            for side, data in by_side.items():
                (folder / side / f"rank-{rank}.json").write_bytes(zlib.decompress(data))
        (folder / "live.json").write_text(to_json(scenario))
        try:
            report = call("lower", folder / "live.json", "-o", folder / "out", timeout=timeout)
        except Error as error:
            # The planner counts ranks within a side, but names the file.
            file = rf"{re.escape(name)}/\w+/rank-(\d+)\.json"
            message = re.sub(
                rf"^{re.escape(name)}/live\.json(:\d+)?: (\S+\.layout: )?", "", str(error)
            )
            message = re.sub(rf" \({file}\)$", "", message)
            blamed = re.search(file, message)
            message = re.sub(rf"{file}(:\d+)?(: rank \d+)?", r"rank \1", message)
            raise Error(f"no plan: {message}", (int(blamed[1]) if blamed else 0,)) from None
        made = {f.name: zlib.compress(f.read_bytes(), 1) for f in (folder / "out").iterdir()}
        return made | {"report": json.dumps(report).encode()}


def plan(
    team: Team, members: list[Json], settings: Json, layouts: Json, own: Json, cache: Cache
) -> Part:
    """`own` has this rank's `device`, `gpu`, `staged` bytes, and `whole` and `unfilled` names."""
    texts = {side: json.dumps(layouts[side], separators=(",", ":")).encode() for side in layouts}
    digests = {side: digest(text) for side, text in texts.items()}
    told = [unpack(data) for data in team.gather("trace its target", pack([digests, own]))]
    made = None
    if team.rank == 0:
        states = [state for _, state in told]
        cluster = settings.get("cluster") or default_cluster(own["device"], own["gpu"])
        seating = seat([member["host"] for member in members], cluster)
        scenario = _scenario(members, settings, seating, [state["staged"] for state in states])
        key = cache.key("plan", scenario, [of_rank for of_rank, _ in told])
        made = cache.read(key)
    cached = team.meet("look for a plan", made is not None)[0]
    if not cached:
        for side, text in texts.items():
            team.post(f"{side} {team.rank}", zlib.compress(text, 1), [0])
        team.meet("send its layout")
    if team.rank == 0:
        if made is None:
            ranks = enumerate(members)
            sent = [{side: team.take(f"{side} {r}") for side in m["sides"]} for r, m in ranks]
            made = _plan(scenario, sent, team.patience)
            cache.write(key, made)
        for rank, place in enumerate(seating.seats):
            team.post("program", made[f"{place}.program"], [rank])
        report = _with_findings(json.loads(made["report"]), states) | {"cached": cached}
        team.post("outcome", pack([report, vars(seating), scenario]))
    team.meet("finish planning")
    report, seats, scenario = unpack(team.take("outcome"))
    program = zlib.decompress(team.take("program"))
    return Part(program, report, Seating(**seats), scenario, made["plan.json"] if made else b"")


def _with_findings(report: Json, states: list[Json]) -> Json:
    whole = list(dict.fromkeys(name for state in states for name in state["whole"]))
    unfilled: dict[str, list[int]] = {}
    for rank, state in enumerate(states):
        for name in state["unfilled"]:
            unfilled.setdefault(name, []).append(rank)
    notes = list(report["notes"])
    if whole:
        notes.append(f"{len(whole)} tensors go whole through the loader, such as '{whole[0]}'")
    if unfilled:
        notes.append(describe_unfilled(unfilled))
    staged = max(state["staged"] for state in states)
    return report | {"notes": notes, "whole": whole, "whole_bytes": staged, "unfilled": unfilled}


def describe_unfilled(unfilled: dict[str, list[int]]) -> str:
    name, ranks = next(iter(unfilled.items()))
    more = f", and {len(unfilled) - 1} more in report['unfilled']" if len(unfilled) > 1 else ""
    return f"no source fills all of the parameter '{name}' of rank {ranks[0]}{more}"


def trace_file(plan_file: bytes, steps: Json, timeout: float) -> bytes:
    with tempfile.TemporaryDirectory(prefix="restitch-") as folder:
        plan, times, trace = (Path(folder, f"{name}.json") for name in ("plan", "steps", "trace"))
        plan.write_bytes(zlib.decompress(plan_file))
        times.write_text(json.dumps(steps))
        call("trace", plan, times, "-o", trace, timeout=timeout)
        return trace.read_bytes()
