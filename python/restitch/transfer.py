"""One rank's program, bound to its live tensors."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping

import torch

from restitch import _native
from restitch.errors import Error
from restitch.gloo import GlooRun
from restitch.holding import Holding
from restitch.nccl import NcclRun
from restitch.pieces import span_of
from restitch.planning import Part
from restitch.team import Team, Verdict


class Transfer:
    def __init__(
        self, team: Team, part: Part, sides: Mapping[str, Holding], device: torch.device
    ) -> None:
        self._team, self._sides = team, sides
        self.medium = "on GPUs with NCCL" if device.type == "cuda" else "on CPUs with gloo"
        self._runner: GlooRun | NcclRun | None = None
        self._zeros: list[torch.Tensor] = []
        self._constants: list[tuple[torch.Tensor, float]] = []
        self._scratch: dict[int, torch.Tensor] = {}
        if device.type == "meta":
            return
        program = _native.Program(part.program)
        self._buffers = program.buffers()
        self._lanes = [_native.LANES[lane] for lane, _ in program.steps()]
        for index, (side, _, size) in enumerate(self._buffers):
            if side == "scratch":
                self._scratch[index] = torch.empty(size, dtype=torch.uint8, device=device)
        for holding in sides.values():
            holding.remember_forms()
        with self._with_peers("connect to its peers"):
            if device.type == "cuda":
                self._runner = NcclRun(team, program, part.seating, device)
            else:
                self._runner = GlooRun(team, program, part.seating.seats)
        team.on_verdict, team.is_blocked = self._runner.cancel, self._runner.is_blocked
        self._bind()
        team.meet("connect to its peers")

    @contextlib.contextmanager
    def _with_peers(self, stage: str) -> Iterator[None]:
        try:
            yield
        except (Verdict, Error):
            raise
        except (RuntimeError, TimeoutError) as error:
            self._team.break_down(stage, error, isinstance(error, _native.Stalled | TimeoutError))

    def _bind(self) -> None:
        assert self._runner is not None
        tensors, spans = [], []
        for index, (side, name, _) in enumerate(self._buffers):
            tensor = self._scratch[index] if side == "scratch" else self._sides[side].buffer(name)
            tensors.append(tensor)
            size = span_of(tensor) * tensor.itemsize
            if tensor.untyped_storage().nbytes() < size:
                raise Error(f"the memory of '{name}' is freed or offloaded; bring it back first")
            if side != "scratch" and tensor.is_contiguous():
                spans.append((tensor.data_ptr(), tensor.data_ptr() + size, side, name))
        _refuse_aliases(spans)
        self._runner.bind(tensors)
        self._zeros, self._constants = [], []
        for fill in self._sides["target"].fills if "target" in self._sides else ():
            tensor = self._sides["target"].buffer(fill.parameter).detach()
            view = tensor.as_strided(
                fill.shape, fill.strides, tensor.storage_offset() + fill.offset
            )
            self._constants.append((view, fill.value)) if fill.value else self._zeros.append(view)

    def prepare(self) -> None:
        if self._runner is None:
            raise Error("a sync of meta tensors is only planned, and cannot run")
        if any([holding.follow() for holding in self._sides.values()]):  # noqa: C419
            self._bind()

    def move(self) -> list[tuple[float, float]]:
        """Returns when each step started and ended."""
        assert self._runner is not None
        with torch.inference_mode():
            if self._zeros:
                torch._foreach_zero_(self._zeros)
            for view, value in self._constants:
                view.fill_(value)
        with self._with_peers("finish its transfer"):
            return self._runner.run()

    def load_whole(self) -> None:
        """The loader gets copies, which it may change or keep."""
        target = self._sides.get("target")
        if target is None or target.load is None or not target.staged:
            return
        inference = any(map(torch.Tensor.is_inference, target.tensors.given.values()))
        with torch.inference_mode() if inference else torch.no_grad():
            result = target.load((name, tensor.clone()) for name, tensor in target.staged.items())
            if inspect.isgenerator(result):
                list(result)

    def seconds_by_lane(self, steps: list[tuple[float, float]]) -> dict[str, float]:
        """A lane's time includes waiting for peers."""
        seconds = dict.fromkeys(_native.LANES, 0.0)
        for lane, (start, end) in zip(self._lanes, steps, strict=True):
            seconds[lane] += end - start
        return seconds

    def close(self) -> None:
        if self._runner is not None:
            self._runner.close()
        self._scratch, self._zeros, self._constants = {}, [], []


def _refuse_aliases(spans: list[tuple[int, int, str, str]]) -> None:
    """Sources may share memory with each other, as tied weights do."""
    reach: dict[str, tuple[int, str]] = {}  # by side: the furthest end so far, and whose it is
    for begin, end, side, name in sorted(spans):
        for other_side, (other_end, other) in reach.items():
            if begin < other_end and "target" in (side, other_side):
                raise Error(f"its {side} '{name}' shares memory with its {other_side} '{other}'")
        reach[side] = max(reach.get(side, (0, "")), (end, name))
