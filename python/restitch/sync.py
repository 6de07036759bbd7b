"""`connect`, and the `Sync` that it returns."""

import contextlib
import datetime
import functools
import gc
import json
import os
import time
import warnings
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import torch

from restitch import planning
from restitch.agreement import agreed, merge_settings, share_checkpoint
from restitch.cache import Cache
from restitch.check import Check
from restitch.command import Json, to_json
from restitch.errors import Error
from restitch.holding import Holding, Shapes, checkpoint_of, family_checkpoint, last_checkpoint
from restitch.loader import Load
from restitch.seating import ClusterKeys, cluster_keys, this_host
from restitch.team import Team, Verdict, pack, unpack
from restitch.tensors import Model
from restitch.transfer import Transfer

File = str | os.PathLike[str]


def connect(
    address: str,
    *,
    rank: int,
    world_size: int,
    source: Model | None = None,
    target: Model | None = None,
    load: Load | None = None,
    checkpoint: Shapes | None = None,
    twin: Model | None = None,
    cluster: ClusterKeys | None = None,
    host: str | None = None,
    timeout: float | datetime.timedelta = 600,
    cache: bool | File = True,
    **options: object,
) -> "Sync":
    """Joins the ranks of a sync, which all call this, and plans it. Rank 0 listens on `address`.

    `source` and `target` are each a module or a dict of tensors and DTensors. An engine's layout
    is traced from its `load_weights`, or from `load`; from those of `twin` if it has lost them.
    `checkpoint` says what that loader takes, where the engine is the source. Ranks with one `host`
    share a node. `options` are those of a scenario, and `quantize`.
    """
    if isinstance(timeout, datetime.timedelta):
        timeout = timeout.total_seconds()
    team = Team(address, rank, world_size, timeout)
    models = {"source": source, "target": target}
    with _no_collection(), _plain_errors(), team.sharing_errors():
        given = [side for side in planning.SIDES if models[side] is not None]
        own = {"size": world_size, "host": host or this_host(), "sides": given}
        members = team.meet("connect", own, since=team.began)
        agreed("the world_size", dict(enumerate(member["size"] for member in members)))
        settings = _settle(team, members, options | {"cluster": cluster and cluster_keys(cluster)})
        sides = {}
        if source is not None:
            sides["source"] = Holding(source, *((load, twin) if target is None else ()))
        if target is not None:
            sides["target"] = Holding(target, load, twin)
        _find_layouts(team, members, sides, checkpoint, Cache(cache))
        sync = Sync(team, members, sides, settings, Cache(cache))
    if sync.report["unfilled"]:
        warnings.warn(planning.describe_unfilled(sync.report["unfilled"]), stacklevel=2)
    return sync


def _settle(team: Team, members: list[Json], given: Mapping[str, object]) -> Json:
    known = (*planning.OPTIONS, "quantize")
    if unknown := given.keys() - {*known, "cluster"}:
        raise Error(f"`connect` has no option '{min(unknown)}'; it has {', '.join(known)}")
    if not members[team.rank]["sides"]:
        raise Error("give `source`, `target` or both")
    own = json.loads(to_json({key: value for key, value in given.items() if value is not None}))
    settings = merge_settings(team.meet("give its settings", own))
    for side in planning.SIDES:
        if not any(side in member["sides"] for member in members):
            raise Error(f"no rank gives a {side}", tuple(range(team.size)))
    return settings


def _find_layouts(
    team: Team, members: list[Json], sides: dict[str, Holding], shapes: Shapes | None, cache: Cache
) -> None:
    source, target = sides.get("source"), sides.get("target")
    known = checkpoint_of(shapes or {})
    if source is not None and source.load is not None:
        known = known or last_checkpoint(source.model) or family_checkpoint(source.model) or {}
        # A lone engine has every tensor whole, so its own names may be the checkpoint's.
        if not known and sum("source" in member["sides"] for member in members) == 1:
            source.load = None
    if source is not None and source.load is None:
        source.read_names(cache)
        known = source.checkpoint
    offered = share_checkpoint(team, known, source.meshes() if source else {})
    if not offered:
        first = next(rank for rank, member in enumerate(members) if "source" in member["sides"])
        raise Error(
            f"the source of rank {first} has no known tensors. With a loader, give `checkpoint`"
            ", the names and shapes that it loads, or its `state_dict()` if it is a whole replica",
            (first,),
        )
    if source is not None and source.load is not None:
        source.trace(offered, cache, receives=False)
    if target is not None:
        if target.load is None:
            target.match_names(offered, cache)
        else:
            target.trace(offered, cache, receives=True)
        if target.unfilled and not target.pieces:
            raise Error("it has another model: no tensor of the source belongs in its target")


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """A layout is a great many small objects, which would set off one search for cycles after
    another through all of a trainer's."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextlib.contextmanager
def _plain_errors(half_written: bool = False) -> Iterator[None]:
    try:
        yield
    except Verdict as verdict:
        message = f"{verdict}. The target {'may be half written' if half_written else 'is intact'}."
        raise Error(message, verdict.ranks, half_written) from verdict.__cause__


class Sync:
    """All ranks call each method together, but for `save` and `close`."""

    def __init__(
        self,
        team: Team,
        members: list[Json],
        sides: dict[str, Holding],
        settings: Json,
        cache: Cache,
    ) -> None:
        self._team, self._sides = team, sides
        self._places = {s: sum(s in m["sides"] for m in members[: team.rank]) for s in sides}
        device = _common_device(team, sides)
        target = sides.get("target")
        own = {
            "device": device.type,
            "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else "",
            "staged": sum(tensor.nbytes for tensor in target.staged.values()) if target else 0,
            "whole": list(target.staged) if target else [],
            "unfilled": target.unfilled if target else [],
        }
        layouts = {side: holding.layout(self._places[side]) for side, holding in sides.items()}
        self._part = planning.plan(team, members, settings, layouts, own, cache)
        self.report: Json = self._part.report
        """What `restitch run --json` gives for this job, and `whole`, `unfilled` and `cached`."""
        self._transfer = Transfer(team, self._part, sides, device)
        self._check: Check | None = None
        self._failure: Error | None = None
        self._leave = weakref.finalize(self, _leave, team, self._transfer, os.getpid())

    @functools.cached_property
    def layout(self) -> dict[str, Json]:
        """This rank's layout files, by side."""
        files = {side: holding.layout(self._places[side]) for side, holding in self._sides.items()}
        return dict(json.loads(json.dumps(files)))

    def run(self, check: bool = False, trace: File | None = None) -> Json:
        """Moves the weights, and returns this rank's measured phases beside the prediction.

        If any rank asks to `check`, all do. A rank that names a `trace` writes it, for the GUI.
        """
        team, marks = self._team, [time.monotonic()]
        with self._failing(half_written=False):
            self._transfer.prepare()
            wishes = team.meet("call `run`", [bool(check), trace is not None], since=marks[0])
        marks.append(time.monotonic())
        with self._failing(half_written=True):
            steps = self._transfer.move()
            marks.append(time.monotonic())
            self._transfer.load_whole()
            marks.append(time.monotonic())
            times = team.meet("finish its transfer", marks[2] - marks[1], since=marks[1])
            marks.append(time.monotonic())
            if tracers := [rank for rank, (_, wants) in enumerate(wishes) if wants]:
                traced = self._share_trace(steps, tracers)
        result = {
            "measured_s": max(times),
            "predicted_s": self.report["time_s"],
            "phases_s": {
                phase: marks[i + 1] - marks[i]
                for i, phase in enumerate(("wait", "transfer", "load", "finish"))
            },
            "lanes_s": self._transfer.seconds_by_lane(steps),
        }
        if any(wants for wants, _ in wishes):
            began = time.monotonic()
            result["checked_bytes"] = self._compare()
            result["phases_s"]["check"] = time.monotonic() - began
        if trace is not None:
            _write(Path(trace), traced)
        return result

    def check(self) -> int:
        """Compares both sides as they are now, and returns the bytes of the targets."""
        with self._failing(half_written=False):
            self._transfer.prepare()
            self._team.meet("call `check`")
        return self._compare()

    def _compare(self) -> int:
        with self._failing(half_written=False):
            self._check = self._check or Check(self._team, self._sides)
            checked, mismatch = self._check.run()
        if mismatch is not None:
            raise Error(f"the check failed: {mismatch['message']}", tuple(mismatch["ranks"]))
        return checked

    def _share_trace(self, steps: list[tuple[float, float]], tracers: list[int]) -> bytes:
        team = self._team
        if gathered := team.gather("send its times", pack(steps)):
            by_seat = dict(zip(self._part.seating.seats, map(unpack, gathered), strict=True))
            measured = {"origin": f"measured {self._transfer.medium}", "steps": by_seat}
            team.post(
                "trace", planning.trace_file(self._part.plan, measured, team.patience), tracers
            )
        team.meet("make the trace")
        return team.take("trace") if team.rank in tracers else b""

    def save(self, folder: File) -> None:
        """Writes this rank's layout files and the scenario, for `restitch run FOLDER/live.json`."""
        for side, layout in self.layout.items():
            _write(Path(folder, side, f"rank-{self._team.rank}.json"), json.dumps(layout).encode())
        if self._team.rank == 0:
            _write(Path(folder, "live.json"), json.dumps(self._part.scenario, indent=1).encode())

    def close(self) -> None:
        """Frees the scratch and the connections. The other ranks can then only close too."""
        self._failure = self._failure or Error("this sync is closed; connect again")
        self._leave()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    @contextlib.contextmanager
    def _failing(self, half_written: bool) -> Iterator[None]:
        """A failure within ends the sync, on all ranks."""
        if (earlier := self._failure) is not None:
            raise Error(str(earlier), earlier.ranks, earlier.half_written)
        try:
            with _plain_errors(half_written), self._team.sharing_errors():
                yield
        except BaseException as error:
            if isinstance(error, Error):
                self._failure = Error(str(error), error.ranks, error.half_written)
            self.close()
            raise


def _common_device(team: Team, sides: Mapping[str, Holding]) -> torch.device:
    """Meta if any rank's tensors are: such a sync is planned, and cannot run."""
    devices = set().union(*(holding.devices() for holding in sides.values()))
    real = {device for device in devices if device.type != "meta"}
    if len(real) > 1 or any(device.type not in ("cpu", "cuda") for device in real):
        found = ", ".join(sorted(map(str, devices)))
        raise Error(f"its tensors must all be on the CPU or on one GPU, but are on {found}")
    own = next(iter(devices - real or real), None)
    kinds = dict(enumerate(team.meet("trace its model", own and own.type)))
    if "meta" in kinds.values():
        return torch.device("meta")
    agreed("tensors on", {rank: kind for rank, kind in kinds.items() if kind} or {0: None})
    return own or torch.empty(0, device="cuda" if "cuda" in kinds.values() else "cpu").device


def _leave(team: Team, transfer: Transfer, process: int) -> None:
    if os.getpid() == process:  # a forked child, such as a data loader, shares the sockets
        team.leave(f"rank {team.rank} has closed the sync or ended")
        transfer.close()


def _write(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise Error(f"cannot write {path}: {error}") from None
