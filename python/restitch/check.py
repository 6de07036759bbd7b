"""Compares digests of all values on both sides. It uses the layouts only, and nothing of the plan.

Each tensor is cut at every edge of any rank's piece. Every rank that holds a cell, replicas
included, gives the CRC-32 of its values in the target's dtype, and all must agree.
"""

import bisect
import ctypes
import itertools
import math
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from restitch.agreement import odd_ones_out
from restitch.command import Json
from restitch.holding import Holding
from restitch.loader import BLOCK, SCALES
from restitch.pieces import Box, dtype_name, values_of
from restitch.team import Team


def _pieces(holding: Holding) -> Iterator[tuple[str, Box, torch.Tensor]]:
    for buffer, pieces in holding.pieces.items():
        tensor = holding.buffer(buffer)
        for piece in pieces:
            yield piece.tensor, piece.box, values_of(piece, tensor)


def _crc(values: torch.Tensor) -> int:
    dense = values.contiguous().cpu()
    return zlib.crc32(memoryview((ctypes.c_char * dense.nbytes).from_address(dense.data_ptr())))


def _merge_grids(grids: list[Json]) -> Json:
    """A tensor's grid has the `edges` on each axis, and the dtypes on each side."""
    merged: Json = {}
    for name, grid in itertools.chain.from_iterable(own.items() for own in grids):
        known: Any = merged.setdefault(name, grid)
        known["edges"] = [
            sorted({*a, *b}) for a, b in zip(known["edges"], grid["edges"], strict=True)
        ]
        for side in ("source", "target"):
            known[side] = sorted({*known[side], *grid[side]})
    return merged


def _by_block(grid: torch.Tensor, box: Box) -> torch.Tensor:
    """For each element of the box, the entry of its block."""
    rows, columns = (torch.arange(*edges, device=grid.device) // BLOCK for edges in box)
    return grid[rows][:, columns]


def _largest_by_block(box: Box, values: torch.Tensor) -> list[Any]:
    """The first block, and the largest magnitude in each that the box reaches into."""
    (top, bottom), (left, right) = box
    margins = (left % BLOCK, -right % BLOCK, top % BLOCK, -bottom % BLOCK)
    padded = torch.nn.functional.pad(values.float().abs().nan_to_num(0, math.inf), margins)
    blocks = padded.unflatten(0, (-1, BLOCK)).unflatten(2, (-1, BLOCK)).amax((1, 3))
    return [top // BLOCK, left // BLOCK, blocks.tolist()]


class Check:
    def __init__(self, team: Team, sides: Mapping[str, Holding]) -> None:
        self._team, self._sides = team, sides
        own = [
            {name: {"edges": box, "source": [], "target": []} | {side: [dtype_name(values.dtype)]}}
            for side, holding in sides.items()
            for name, box, values in _pieces(holding)
        ]
        grids = team.merge("begin the check", _merge_grids(own), _merge_grids)
        self._grids: Json = {name: grid for name, grid in grids.items() if grid["target"]}
        self._quantized = {
            name.removesuffix(SCALES)
            for name, grid in self._grids.items()
            if name.endswith(SCALES) and not grid["source"]
        }

    def run(self) -> tuple[int, Json | None]:
        """The bytes of all targets that were compared, and the first mismatch."""
        scales = self._scales()
        digests: list[list[Any]] = []
        for side, holding in self._sides.items():
            for name, box, values in _pieces(holding):
                digests += self._digests(side, name, box, values, scales.get(name))
        for name, grid in scales.items() if self._team.rank == 0 else ():
            digests += self._digests(
                "source", name + SCALES, tuple((0, n) for n in grid.shape), grid
            )
        checked, mismatch = self._team.merge("finish the check", digests, _compare)
        return checked, mismatch

    def _digests(
        self,
        side: str,
        name: str,
        box: Box,
        values: torch.Tensor,
        scales: torch.Tensor | None = None,
    ) -> Iterator[list[Any]]:
        if (grid := self._grids.get(name)) is None:
            return
        dtypes = grid["target"] if side == "source" else [dtype_name(values.dtype)]
        if side == "source" and scales is not None:
            values = values.float() / _by_block(scales.to(values.device), box)
        cuts = [
            itertools.pairwise(edges[bisect.bisect_left(edges, begin) : bisect.bisect(edges, end)])
            for edges, (begin, end) in zip(grid["edges"], box, strict=True)
        ]
        for cell, dtype in itertools.product(itertools.product(*cuts), dtypes):
            within = tuple(slice(a - at, b - at) for (a, b), (at, _) in zip(cell, box, strict=True))
            part = values[within].to(getattr(torch, dtype))
            size = part.nbytes if side == "target" else 0
            if grid["source"] != [dtype] and part.is_floating_point():
                part = part.double() if part.itemsize > 4 else part.float()
                part = torch.where(part.isnan(), math.nan, part)  # casts differ in a NaN's bits
            yield [name, cell, dtype, side, _crc(part), size]

    def _scales(self) -> dict[str, torch.Tensor]:
        """Those that the target should have made, from the source's values."""
        if not self._quantized:
            return {}
        held = _pieces(self._sides["source"]) if "source" in self._sides else ()
        own = [[n, *_largest_by_block(box, v)] for n, box, v in held if n in self._quantized]

        def combine(of_ranks: list[list[Any]]) -> Json:
            shapes = {n: [e[-1] for e in self._grids[n]["edges"]] for n in self._quantized}
            found = {n: torch.zeros([-(-size // BLOCK) for size in s]) for n, s in shapes.items()}
            for name, row, column, rows in itertools.chain(*of_ranks):
                part = found[name][row : row + len(rows), column : column + len(rows[0])]
                part.copy_(part.maximum(torch.tensor(rows)[: len(part), : part.shape[1]]))
            return {name: grid.tolist() for name, grid in found.items()}

        scales = {}
        for name, rows in self._team.merge("share its magnitudes", own, combine).items():
            largest = torch.tensor(rows, dtype=torch.float32)
            code = min(
                (getattr(torch, d) for d in self._grids[name]["target"]), key=lambda d: d.itemsize
            )
            scales[name] = torch.where(largest > 0, largest / torch.finfo(code).max, 1.0)
        return scales


def _compare(of_ranks: list[list[Any]]) -> tuple[int, Json | None]:
    cells: dict[tuple[str, str, str], list[tuple[str, int, int]]] = {}
    checked = 0
    for rank, digests in enumerate(of_ranks):
        for name, cell, dtype, side, crc, size in digests:
            box = " x ".join(f"[{begin}, {end})" for begin, end in cell)
            cells.setdefault((name, box, dtype), []).append((side, rank, crc))
            checked += size
    wrong = []
    for (name, box, _), holders in cells.items():
        if all(side == "source" for side, _, _ in holders):
            continue
        sources = {rank: crc for side, rank, crc in holders if side == "source"}
        odd, witness = odd_ones_out(sources)
        targets = [r for side, r, crc in holders if side == "target" and crc != sources[witness]]
        if odd or targets:
            side, ranks = ("source", odd) if odd else ("target", targets)
            wrong.append(
                {
                    "message": f"tensor '{name}' {box} differs between the {side} of rank "
                    f"{ranks[0]} and the source of rank {witness}",
                    "ranks": ranks,
                    "tensor": name,
                }
            )
    if len(names := {each["tensor"] for each in wrong}) > 1:
        wrong[0]["message"] = f"{wrong[0]['message']}; {len(names)} tensors differ in all"
    return checked, wrong[0] if wrong else None
