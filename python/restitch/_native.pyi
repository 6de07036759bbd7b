from collections.abc import Sequence

LANES: list[str]

class Stalled(RuntimeError): ...

class Program:
    """One rank's part of a plan, from the bytes that `restitch lower` writes."""

    def __init__(self, encoded: bytes, /) -> None: ...
    def buffers(self) -> list[tuple[str, str, int]]:
        """For each: "source", "target" or "scratch", its name, and its bytes."""

    def steps(self) -> list[tuple[int, list[tuple[bool, int, int, int, int, int]]]]:
        """For each, its lane and its messages: sends, peer, id, buffer, offset and bytes."""

    def drop_kernels(self) -> None:
        """Leaves out all local work, to time the rest."""

class HostRun:
    def __init__(self, program: Program, addresses: Sequence[int], timeout: float, /) -> None: ...
    def run(self) -> list[tuple[float, float]]:
        """Returns when each step started and ended."""

    def await_group(self, lane: int, /) -> bool: ...
    def end_group(self, lane: int, /) -> None: ...
    def cancel(self) -> None: ...

class GpuRun:
    """Only in a package that was built with CUDA."""

    @staticmethod
    def make_id() -> bytes: ...
    @staticmethod
    def nccl_version() -> int: ...
    def __init__(
        self,
        device: int,
        rank: int,
        network: tuple[bytes, Sequence[int]],
        nvlink: tuple[bytes, Sequence[int]],
        /,
    ) -> None: ...
    def bind(self, program: Program, addresses: Sequence[int], /) -> None: ...
    def run(self, stream: int, /) -> list[tuple[float, float]]: ...
    def cancel(self) -> None: ...
