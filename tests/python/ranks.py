"""Runs the ranks of a test as forked processes, which saves importing PyTorch in each."""

import contextlib
import multiprocessing
import os
import socket
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from typing import Any

import torch
import torch._dynamo  # DTensor would, in every rank
import torch.distributed as dist

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
torch.set_num_threads(1)
FORK = multiprocessing.get_context("fork")
_CACHE = tempfile.TemporaryDirectory()
os.environ["RESTITCH_CACHE"] = _CACHE.name
_PORTS = contextlib.ExitStack()


def free_address() -> str:
    """Its port stays bound, so that the kernel gives it to no one else before a rank listens."""
    holder = _PORTS.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{holder.getsockname()[1]}"


class Ranks:
    """Starts `work(rank)` for each rank. Each list of `groups` gets a default group of its own."""

    def __init__(
        self, count: int, work: Callable[[int], Any], groups: Sequence[Sequence[int]] = ()
    ) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._pipes = [FORK.Pipe(duplex=False) for _ in range(count)]

        def main(rank: int) -> None:
            try:
                for members in groups:
                    if rank in members:
                        dist.init_process_group(
                            "gloo",
                            init_method=f"file://{self._folder.name}/{members[0]}",
                            rank=members.index(rank),
                            world_size=len(members),
                        )
                self._pipes[rank][1].send((work(rank), None))
            except BaseException:
                self._pipes[rank][1].send((None, traceback.format_exc(limit=-6)))

        self._processes = [FORK.Process(target=main, args=(rank,)) for rank in range(count)]
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            for process in self._processes:
                process.start()

    def results(self, lost: Sequence[int] = (), limit: float = 300) -> list[Any]:
        """What each returned; None for the `lost` ranks, which never return."""
        deadline = time.monotonic() + limit
        answers: list[tuple[Any, str | None]] = [(None, None)] * len(self._pipes)
        awaited = {reader: rank for rank, (reader, _) in enumerate(self._pipes) if rank not in lost}
        try:
            while awaited and time.monotonic() < deadline:
                wait(list(awaited), 0.2)
                for reader, rank in list(awaited.items()):
                    if self._processes[rank].is_alive() and not reader.poll():
                        continue
                    answers[awaited.pop(reader)] = (
                        reader.recv() if reader.poll() else (None, "died")
                    )
                    if answers[rank][1]:  # the others may wait for it
                        deadline = min(deadline, time.monotonic() + 5)
            for rank in awaited.values():
                answers[rank] = (None, "gave no answer")
        finally:
            for process in self._processes:
                process.kill()
                process.join()
        failures = {
            text.strip().splitlines()[-1]: f"rank {rank}: {text}"
            for rank, (_, text) in enumerate(answers)
            if text
        }
        assert not failures, "\n".join(failures.values())
        return [result for result, _ in answers]


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    bits = [t.detach().contiguous().flatten().view(torch.uint8) for t in (a, b)]
    return a.shape == b.shape and a.dtype == b.dtype and torch.equal(*bits)
