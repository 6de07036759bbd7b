"""Runs a program on CPU tensors: the `cpu` back end's lanes and kernels, with messages by gloo."""

import contextlib
import datetime
import threading
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist

from restitch import _native
from restitch.pieces import span_of
from restitch.team import Team

Group = list[tuple[Any, list[torch.Tensor], int, int]]  # send or recv, and its arguments


class _Posts(torch._C._distributed_c10d.Store):
    """The team's posts, as gloo needs them to find its peers."""

    def __init__(self, team: Team) -> None:
        super().__init__()
        self._team = team

    def set(self, key: str, value: Any) -> None:
        self._team.post(f"gloo {key}", bytes(value))

    def get(self, key: str) -> bytes:
        return self._team.read(f"gloo {key}")

    def wait(self, keys: list[str], timeout: Any = None) -> None:
        for key in keys:
            self.get(key)


def make_group(team: Team) -> Any:
    """It is known to no default group, and listens on the address that reaches the store."""
    gloo: Any = dist.ProcessGroupGloo
    options = gloo._Options()
    options._devices = [gloo.create_device(hostname=team.own_address)]
    options._timeout = datetime.timedelta(seconds=team.timeout)
    options._threads = 1
    store = _Posts(team)
    return gloo(store, team.rank, team.size, options), store


class GlooRun:
    def __init__(self, team: Team, program: _native.Program, seats: list[int]) -> None:
        self._team, self._program = team, program
        self._rank_of = {seat: rank for rank, seat in enumerate(seats)}
        self._group, self._store = make_group(team)
        self._run: _native.HostRun | None = None
        self._groups: dict[int, list[Group]] = {}  # by lane
        self._waiting: set[int] = set()  # lanes
        self._errors: list[Exception] = []
        self._carriers: list[threading.Thread] = []

    def bind(self, buffers: Sequence[torch.Tensor]) -> None:
        addresses = [tensor.data_ptr() for tensor in buffers]
        self._run = _native.HostRun(self._program, addresses, self._team.patience)
        self._groups, flat = {}, {-1: torch.zeros(1, dtype=torch.uint8)}  # a signal has no buffer
        for lane, messages in self._program.steps():
            group: Group = []
            # Receives go first, since gloo sends only to a peer that is ready.
            for sends, peer, tag, buffer, offset, size in sorted(messages, key=lambda m: m[0]):
                if buffer not in flat:
                    tensor = buffers[buffer].detach()
                    flat[buffer] = tensor.as_strided([span_of(tensor)], [1]).view(torch.uint8)
                data = flat[buffer][offset : offset + max(size, 1)]
                call = self._group.send if sends else self._group.recv
                group.append((call, [data], self._rank_of[peer], tag))
            if group:
                self._groups.setdefault(lane, []).append(group)

    def run(self) -> list[tuple[float, float]]:
        assert self._run is not None
        self._carriers = [
            threading.Thread(target=self._carry, args=(self._run, lane), daemon=True)
            for lane in self._groups
        ]
        for thread in self._carriers:
            thread.start()
        try:
            return self._run.run()
        except RuntimeError as error:
            raise self._errors[0] if self._errors else error from None

    def _carry(self, run: _native.HostRun, lane: int) -> None:
        try:
            for group in self._groups[lane]:
                if not run.await_group(lane):
                    return
                works = [call(data, peer, tag) for call, data, peer, tag in group]
                self._waiting.add(lane)
                for work in works:
                    work.wait()
                self._waiting.discard(lane)
                run.end_group(lane)
        except Exception as error:
            self._errors.append(error)
            run.cancel()

    def is_blocked(self) -> bool:
        return bool(self._waiting)

    def cancel(self) -> None:
        if (run := self._run) is not None:
            run.cancel()

    def close(self) -> None:
        """Nothing is written after this. Gloo drops all its connections when a wait times out."""
        self.cancel()
        for peer in range(self._team.size) if self._waiting or self._errors else ():
            with contextlib.suppress(RuntimeError):
                if peer != self._team.rank:
                    never = self._group.recv([torch.zeros(1)], peer, 2**31 - 1)
                    never.wait(datetime.timedelta(milliseconds=1))
        for thread in self._carriers:
            thread.join(1)
        self._run, self._group, self._groups, self._errors = None, None, {}, []
