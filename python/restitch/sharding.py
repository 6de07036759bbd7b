"""Which part of a whole tensor a plain tensor or a DTensor holds on this rank."""

import functools
import itertools
from collections.abc import Sequence

import torch
from torch.distributed.tensor import DTensor, Placement

from restitch.errors import Error
from restitch.pieces import Piece, Shape, Strided, Transfer, array_of, carry, strides_of, transfers

Runs = list[tuple[int, int]]  # of global indices, in local order


def _chunk(runs: Runs, chunks: int, index: int) -> Runs:
    """As torch.chunk cuts."""
    size = -(-sum(end - begin for begin, end in runs) // chunks)
    low, high, kept = size * index, size * (index + 1), []
    for begin, end in runs:
        if max(low, 0) < min(high, end - begin):
            kept.append((begin + max(low, 0), begin + min(high, end - begin)))
        low, high = low - (end - begin), high - (end - begin)
    return kept


def local_runs(
    shape: Shape, placements: Sequence[Placement], mesh: Sequence[int], coordinate: Sequence[int]
) -> list[Runs]:
    """For each dim of the tensor."""
    runs = [[(0, size)] for size in shape]
    for placement, size, index in zip(placements, mesh, coordinate, strict=True):
        if placement.is_replicate():
            continue
        dim = getattr(placement, "dim", None)
        if dim is None:
            raise Error(f"it is placed as {placement}, which holds no finished values")
        parts = getattr(placement, "split_factor", 1)
        cut = [_chunk(_chunk(runs[dim], parts, part), size, index) for part in range(parts)]
        runs[dim] = list(itertools.chain(*cut))
    return runs


@functools.lru_cache(maxsize=4096)
def _shard_transfers(
    shape: Shape,
    placements: tuple[Placement, ...],
    mesh: Shape,
    coordinate: Shape,
    local_shape: Shape,
    local: Strided,
) -> list[Transfer]:
    runs = local_runs(shape, placements, mesh, coordinate)
    starts = [[0, *itertools.accumulate(end - begin for begin, end in dim)] for dim in runs]
    expected = tuple(dim[-1] for dim in starts)
    if expected != local_shape and (0 not in expected or 0 not in local_shape):
        raise Error(f"its local shape is {list(local_shape)}, not {list(expected)} as placed")
    steps, found = strides_of(shape), list[Transfer]()
    for choice in itertools.product(*(range(len(dim)) for dim in runs)):
        box = [runs[d][k] for d, k in enumerate(choice)]
        offset = sum(begin * step for (begin, _), step in zip(box, steps, strict=True))
        to = sum(starts[d][k] * local.strides[d] for d, k in enumerate(choice))
        extents = tuple(end - begin for begin, end in box)
        found += transfers(extents, Strided(shape, offset, steps), local._replace(offset=to))
    return found


def local_pieces(tensor: torch.Tensor, pieces: list[Piece]) -> list[Piece]:
    """Of the pieces of the whole tensor, what this rank holds, as pieces of its local array."""
    if not isinstance(tensor, DTensor):
        if tensor.is_contiguous():
            return pieces if tensor.numel() > 0 else []
        shape = tuple(tensor.shape)
        view = Strided(array_of(tensor), 0, tensor.stride())
        parts = _shard_transfers(shape, (), (), (), shape, view)
    else:
        spec, local = tensor._spec, tensor._local_tensor
        coordinate = spec.mesh.get_coordinate()
        if coordinate is None:
            return []
        parts = _shard_transfers(
            tuple(spec.shape),
            spec.placements,
            _shape_of_mesh(spec.mesh),
            tuple(coordinate),
            tuple(local.shape),
            Strided(array_of(local), 0, local.stride()),
        )
    return [new for part in parts for piece in pieces if (new := carry(piece, part))]


_shape_of_mesh = functools.lru_cache(maxsize=64)(lambda mesh: tuple(mesh.shape))
