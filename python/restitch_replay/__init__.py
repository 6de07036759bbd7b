"""Replays a plan of Restitch with torch.distributed.

    program = Program.load("export.json", dist.get_rank())
    program.run(source={"w": old.to_local()}, target={"w": new.to_local()})

The file comes from `restitch export`. Every rank of the plan must call `run`.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import torch
import torch.distributed as dist

__all__ = ["Buffer", "Program", "Tensors"]

Tensors = Mapping[str, torch.Tensor | Sequence[torch.Tensor]]
"""Local tensors by buffer name; for a tensor with a `count`, a sequence of its copies."""

_Json = dict[str, Any]
_VERSION = 1
_REDUCE: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "sum": torch.add,
    "prod": torch.mul,
    "max": torch.maximum,
    "min": torch.minimum,
}


@dataclass(frozen=True)
class Buffer:
    """A contiguous local tensor, of any shape, that the caller provides."""

    space: str  # "source" or "target"
    name: str
    copies: int
    dtype: torch.dtype
    elements: int


class Program:
    """What one rank does. It can be run any number of times."""

    def __init__(self, entry: _Json, world_size: int) -> None:
        self.rank: int = entry["rank"]
        self.world_size = world_size
        self.scratch_bytes: int = entry["scratch_bytes"]
        self.buffers = [
            Buffer(b["space"], b["buffer"], b["copies"], getattr(torch, b["dtype"]), b["elements"])
            for b in entry["buffers"]
        ]
        self._steps: list[_Json] = entry["steps"]

    @classmethod
    def load(cls, path: str | PathLike[str], rank: int) -> "Program":
        """Reads the program of `rank`, which is empty for a rank outside the plan.

        Raises ValueError for a file that `restitch export --rank` wrote for another rank.
        """

        def drop_other_ranks(entry: _Json) -> _Json | None:
            return None if "steps" in entry and entry["rank"] != rank else entry

        with open(path, encoding="utf-8") as file:
            export = json.load(file, object_hook=drop_other_ranks)
        if not isinstance(export, dict) or export.get("format") != "restitch-export":
            raise ValueError(f"{path} is not an export; make one with `restitch export`")
        if export["version"] > _VERSION:
            raise ValueError(f"{path} has version {export['version']}; upgrade restitch_replay")
        if export.get("only_rank", rank) != rank:
            raise ValueError(
                f"{path} has only the program of rank {export['only_rank']}, not of rank {rank}; "
                f"make that with `restitch export --rank {rank}`"
            )
        idle = {"rank": rank, "scratch_bytes": 0, "buffers": [], "steps": []}
        return cls(next(filter(None, export["ranks"]), idle), export["world_size"])

    @torch.no_grad()
    def run(
        self,
        source: Tensors | None = None,
        target: Tensors | None = None,
        group: dist.ProcessGroup | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        """Fills `target` in place, and leaves `source` as it is. The two must not share memory.

        Rank r of the plan is rank r of `group`. Scratch memory goes on `device`, by default that of
        the tensors; a rank that only relays has none, and uses the CPU, or on NCCL its GPU.
        Raises ValueError, before anything is sent, where the tensors do not fit the plan.
        """
        if dist.get_rank(group) != self.rank or dist.get_world_size(group) < self.world_size:
            raise ValueError(
                f"this program is for rank {self.rank} of at least {self.world_size}, but this is "
                f"rank {dist.get_rank(group)} of {dist.get_world_size(group)}"
            )
        given = {"source": source or {}, "target": target or {}}
        fallback = "cuda" if dist.get_backend(group) == "nccl" else "cpu"
        memory = _Memory(self, given, device, fallback)
        for step in self._steps:
            hops: dict[int, list[dist.P2POp]] = defaultdict(list)
            parts: list[_Json] = []
            for operation in step["operations"]:
                if "peer" in operation:
                    hops[operation["hop"]].append(_message(operation, memory, group))
                elif operation["kind"] == "quantize":
                    parts.append(operation)
                    if len(parts) == operation["parts"]:
                        _quantize(parts, memory)
                        parts.clear()
                else:
                    _run_local(operation, memory)
            for hop in sorted(hops):
                for request in dist.batch_isend_irecv(hops[hop]):
                    request.wait()


class _Memory:
    """The caller's tensors, checked and flattened, and the scratch buffer."""

    def __init__(
        self,
        program: Program,
        given: Mapping[str, Tensors],
        device: torch.device | str | None,
        fallback: str,
    ) -> None:
        self._buffers = program.buffers
        self._flat = {
            (buffer.space, buffer.name): _flatten(buffer, given[buffer.space].get(buffer.name, []))
            for buffer in program.buffers
            if buffer.elements > 0
        }
        self.device = device or next((copies[0].device for copies in self._flat.values()), fallback)
        # In whole 8-byte words, so that it can be seen as any dtype.
        words = -(-program.scratch_bytes // 8)
        self._scratch = torch.empty(words, dtype=torch.int64, device=self.device)

    def matrix(self, matrix: list[Any], shape: Sequence[int]) -> torch.Tensor:
        where, which, copy, offset, *strides = matrix
        view = {"copy": copy, "offset": offset, "shape": shape, "strides": strides}
        if where == "scratch":
            return self.view({**view, "space": "scratch", "dtype": which})
        buffer = self._buffers[which]
        return self.view({**view, "space": buffer.space, "buffer": buffer.name})

    def view(self, view: _Json) -> torch.Tensor:
        if view["space"] == "scratch":
            flat = self._scratch.view(getattr(torch, view["dtype"]))
        else:
            flat = self._flat[view["space"], view["buffer"]][view["copy"]]
        return flat[view["offset"] :].as_strided(view["shape"], view["strides"])


def _flatten(buffer: Buffer, given: torch.Tensor | Sequence[torch.Tensor]) -> list[torch.Tensor]:
    copies = [given] if isinstance(given, torch.Tensor) else list(given)
    what = f"{buffer.space}[{buffer.name!r}]"
    if len(copies) != buffer.copies:
        raise ValueError(f"{what} needs {buffer.copies} tensor(s), but has {len(copies)}")
    for tensor in copies:
        if hasattr(tensor, "to_local"):
            raise ValueError(f"{what} is a DTensor; pass its to_local()")
        if (tensor.numel(), tensor.dtype) != (buffer.elements, buffer.dtype):
            raise ValueError(
                f"{what} needs {buffer.elements} elements of {buffer.dtype}, "
                f"but has {tensor.numel()} of {tensor.dtype}"
            )
        if not tensor.is_contiguous():
            raise ValueError(f"{what} must be contiguous")
    return [tensor.detach().view(-1) for tensor in copies]


def _message(operation: _Json, memory: _Memory, group: dist.ProcessGroup | None) -> dist.P2POp:
    sends = operation["kind"] == "send"
    if "from" in operation:
        data = memory.view(operation["from" if sends else "to"]).view(torch.uint8)
    else:
        data = torch.zeros(1, dtype=torch.uint8, device=memory.device)
    peer = operation["peer"] if group is None else dist.get_global_rank(group, operation["peer"])
    return dist.P2POp(dist.isend if sends else dist.irecv, data, peer, group)


def _quantize(parts: Sequence[_Json], memory: _Memory) -> None:
    """The parts lie one below another, and have the same scales."""
    values = torch.cat([memory.matrix(part["values"], part["shape"]).float() for part in parts])
    rows, columns = values.shape
    high, wide = min(parts[0]["block"], rows), min(parts[0]["block_columns"], columns)
    padded = torch.nn.functional.pad(values.abs(), (0, -columns % wide, 0, -rows % high))
    largest = padded.unflatten(1, (-1, wide)).unflatten(0, (-1, high)).amax((1, 3))
    codes = [memory.matrix(part["codes"], part["shape"]) for part in parts]
    scales = torch.where(largest > 0, largest / torch.finfo(codes[0].dtype).max, 1.0)
    stored = memory.matrix(parts[0]["scales"], scales.shape)
    if stored.dtype == torch.uint8:
        exponents = scales.log2().ceil().clamp(min=-126)
        stored.copy_(exponents + 127)
        scales = exponents.exp2()
    else:
        stored.copy_(scales)
    each = scales.repeat_interleave(high, 0).repeat_interleave(wide, 1)[:rows, :columns]
    for to, quotient in zip(codes, (values / each).split([len(c) for c in codes]), strict=True):
        to.copy_(quotient)


def _run_local(operation: _Json, memory: _Memory) -> None:
    def widened(tensor: torch.Tensor) -> torch.Tensor:
        """PyTorch has no arithmetic on FP8."""
        return tensor.float() if tensor.is_floating_point() and tensor.itemsize == 1 else tensor

    to = memory.view(operation["to"])
    match operation["kind"]:
        case "copy":
            to.copy_(memory.view(operation["from"]))
        case "reduce":
            term = memory.view(operation["from"])
            to.copy_(_REDUCE[operation["op"]](widened(to), widened(term)))
        case "divide":
            rounding = None if to.is_floating_point() else "trunc"
            to.copy_(torch.div(widened(to), operation["divisor"], rounding_mode=rounding))
        case "zero":
            to.zero_()
        case kind:
            raise ValueError(f"unknown kind of operation: {kind}")
