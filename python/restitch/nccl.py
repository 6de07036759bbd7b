"""Runs a program on CUDA tensors, with the `gpu` back end's kernels and NCCL groups.

This has run on a GPU with one rank, but never to the end with several.
"""

import concurrent.futures
import os
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from restitch import _native
from restitch.errors import Error
from restitch.seating import Seating
from restitch.team import Team

Result = TypeVar("Result")


class NcclRun:
    def __init__(
        self, team: Team, program: _native.Program, seating: Seating, device: torch.device
    ) -> None:
        if not hasattr(_native, "GpuRun"):
            raise Error("this package was built without CUDA; install it where nvcc and NCCL are")
        self._team, self._program, self._device = team, program, device
        self._cancelled = threading.Event()
        self._run: _native.GpuRun | None = None
        everyone = list(range(team.size))
        near = [r for r in everyone if seating.domain_of(r) == seating.domain_of(team.rank)]
        ids = [
            _native.GpuRun.make_id().hex() if team.rank == c[0] else "" for c in (everyone, near)
        ]
        # Processes that NCCL takes for different hosts may share a GPU.
        gpu = [os.environ.get("NCCL_HOSTID"), str(torch.cuda.get_device_properties(device).uuid)]
        told = team.meet("start NCCL", [*ids, gpu])
        mates = [rank for rank in everyone if told[rank][2] == gpu and rank != team.rank]
        allowed = os.environ.get("NCCL_MULTI_RANK_GPU_ENABLE") == "1"
        if mates and not (allowed and _native.GpuRun.nccl_version() >= 23000):
            raise Error(
                f"it shares its GPU with rank {mates[0]}, which needs NCCL 2.30 and "
                "NCCL_MULTI_RANK_GPU_ENABLE=1; or give `source` and `target` in one process"
            )
        network, nvlink = (
            (bytes.fromhex(told[circle[0]][k]), [seating.seats[rank] for rank in circle])
            for k, circle in enumerate((everyone, near))
        )
        seat = seating.seats[team.rank]
        self._run = self._in_time(lambda: _native.GpuRun(device.index, seat, network, nvlink))

    def _in_time(self, work: Callable[[], Result]) -> Result:
        """NCCL may wait for a dead peer for ever, so another thread calls it."""
        future = concurrent.futures.Future[Result]()
        woken = self._woken = threading.Event()

        def call() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)
            woken.set()

        thread = threading.Thread(target=call, name="restitch-nccl", daemon=True)
        thread.start()
        if not self._cancelled.is_set():
            woken.wait(self._team.patience)
        if future.done():
            return future.result()
        self.cancel()
        thread.join(0.1)
        raise _native.Stalled("NCCL did not finish")

    def bind(self, buffers: Sequence[torch.Tensor]) -> None:
        run, addresses = self._run, [tensor.data_ptr() for tensor in buffers]
        assert run is not None
        self._in_time(lambda: run.bind(self._program, addresses))

    def run(self) -> list[tuple[float, float]]:
        run, stream = self._run, torch.cuda.current_stream(self._device).cuda_stream
        assert run is not None
        return self._in_time(lambda: run.run(stream))

    def is_blocked(self) -> bool:
        return False  # a stream does not tell

    def cancel(self) -> None:
        self._cancelled.set()
        self._woken.set()
        if (run := self._run) is not None:
            run.cancel()

    def close(self) -> None:
        self.cancel()
        self._run = None  # aborts the communicators
