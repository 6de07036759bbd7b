"""The geometry of layout files: pieces of checkpoint tensors, in dense row-major arrays."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from restitch.errors import Error

Shape = tuple[int, ...]
Box = tuple[tuple[int, int], ...]
Axes = tuple[int | None, ...]
Checkpoint = dict[str, tuple[Shape, str]]
"""The shape and dtype of each tensor, by name."""


class Piece(NamedTuple):
    """A `box` of a tensor at the index `offset` of an array, whose axis i runs along axes[i]."""

    tensor: str
    box: Box
    offset: Shape
    axes: Axes

    def extents(self) -> Shape:
        """By axis of the array."""
        return tuple(1 if a is None else self.box[a][1] - self.box[a][0] for a in self.axes)


class Transfer(NamedTuple):
    """A box of one array, and where it goes in another."""

    start: Shape
    extents: Shape
    to_start: Shape
    to_axes: Axes  # for each axis of the first array; None where the box has one index


@functools.lru_cache(maxsize=4096)
def _whole(shape: Shape) -> tuple[Box, Shape, Axes]:
    return tuple((0, n) for n in shape), (0,) * len(shape), tuple(range(len(shape)))


def whole(tensor: str, shape: Shape) -> Piece:
    return Piece(tensor, *_whole(shape))


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def strides_of(shape: Sequence[int]) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def span_of(tensor: torch.Tensor) -> int:
    """The elements of memory from the tensor's first to its last."""
    if tensor.is_contiguous():
        return tensor.numel()
    return 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))


def array_of(tensor: torch.Tensor) -> Shape:
    """The dense array that has the tensor's strides. It has gaps where the tensor is a slice."""
    if tensor.is_contiguous():
        return tuple(tensor.shape)
    dims = sorted((s, n) for s, n in zip(tensor.stride(), tensor.shape, strict=True) if n > 1)
    shape, inner, used = [], 1, 1
    for stride, size in dims:
        if stride % inner or stride < inner * used:
            raise Error(
                f"a tensor of shape {list(tensor.shape)} with strides {list(tensor.stride())} is "
                "no box of a dense array; make it contiguous"
            )
        if stride > 1:
            shape.append(stride // inner)
        inner, used = stride, size
    return (used, *reversed(shape))


def carry(piece: Piece, transfer: Transfer) -> Piece | None:
    """What a transfer takes of a piece, as a piece of the other array."""
    box, offset = list(piece.box), list(transfer.to_start)
    axes: list[int | None] = [None] * len(offset)
    for at, axis, start, extent, to in zip(
        piece.offset, piece.axes, transfer.start, transfer.extents, transfer.to_axes, strict=True
    ):
        first, last = (0, 1) if axis is None else box[axis]
        low, high = max(at, start), min(at + last - first, start + extent)
        if low >= high:
            return None
        if axis is not None:
            box[axis] = (first + low - at, first + high - at)
        if to is not None:
            offset[to] += low - start
            axes[to] = axis
    return Piece(piece.tensor, tuple(box), tuple(offset), tuple(axes))


class Strided(NamedTuple):
    """Elements of an array, as a view of it has them."""

    array: Shape
    offset: int
    strides: Shape


@functools.lru_cache(maxsize=16384)
def transfers(shape: Shape, source: Strided, to: Strided) -> tuple[Transfer, ...]:
    """Cuts a copy between two views of this shape into transfers of boxes."""
    if 0 in shape:
        return ()
    dims = [dim for dim in zip(shape, source.strides, to.strides, strict=True) if dim[0] > 1]
    return tuple(_cut(dims, (source.offset, to.offset), (source.array, to.array)))


def _cut(
    dims: list[tuple[int, int, int]], offsets: tuple[int, int], arrays: tuple[Shape, Shape]
) -> Iterator[Transfer]:
    """A dim is a count and its step in each array. It is part of a box if both steps are axes."""
    strides = [strides_of(array) for array in arrays]
    axis_by_step = [
        {step: axis for axis, step in enumerate(strides[k]) if arrays[k][axis] > 1} for k in (0, 1)
    ]
    starts = [
        tuple(offsets[k] // step % n for step, n in zip(strides[k], arrays[k], strict=True))
        for k in (0, 1)
    ]
    dims = [dim for dim in dims if dim[0] > 1]
    extents = [1] * len(arrays[0])
    to_axes: list[int | None] = [None] * len(arrays[0])
    for i, (count, step, to_step) in enumerate(dims):
        others = dims[:i] + dims[i + 1 :]
        axis, to_axis = axis_by_step[0].get(step), axis_by_step[1].get(to_step)
        if axis is None or to_axis is None or extents[axis] > 1 or to_axis in to_axes:
            for inner in others:
                if (step, to_step) == (inner[0] * inner[1], inner[0] * inner[2]):
                    others[others.index(inner)] = (count * inner[0], inner[1], inner[2])
                    yield from _cut(others, offsets, arrays)
                    return
            for k in range(count):
                yield from _cut(others, (offsets[0] + k * step, offsets[1] + k * to_step), arrays)
            return
        extents[axis], to_axes[axis] = count, to_axis
    for i, (count, step, to_step) in enumerate(dims):
        axis, to_axis = axis_by_step[0][step], axis_by_step[1][to_step]
        room = min(arrays[0][axis] - starts[0][axis], arrays[1][to_axis] - starts[1][to_axis])
        if count <= room:
            continue
        others, done = dims[:i] + dims[i + 1 :], 0  # the dim runs on into the next row
        while done < count:
            at = (offsets[0] + done * step, offsets[1] + done * to_step)
            sizes = (arrays[0][axis], arrays[1][to_axis])
            left = (sizes[0] - at[0] // step % sizes[0], sizes[1] - at[1] // to_step % sizes[1])
            room = min(count - done, *left)
            yield from _cut([*others, (room, step, to_step)], at, arrays)
            done += room
        return
    yield Transfer(starts[0], tuple(extents), starts[1], tuple(to_axes))


def values_of(piece: Piece, tensor: torch.Tensor) -> torch.Tensor:
    """The piece's box, as a view of the tensor whose array holds it."""
    steps = strides_of(array_of(tensor))
    by_axis = dict(zip(piece.axes, steps, strict=True))
    first = sum(index * step for index, step in zip(piece.offset, steps, strict=True))
    return tensor.detach().as_strided(
        [end - begin for begin, end in piece.box],
        [by_axis.get(axis, 1) for axis in range(len(piece.box))],
        tensor.storage_offset() + first,
    )
