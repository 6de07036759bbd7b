"""Follows checkpoint tensors through any code that slices, reshapes, joins and copies them.

The code gets tensors on the meta device. Views need no record: at each copy, the offsets and
strides of its two ends say which elements move. Nothing is written, so a live model is safe.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from restitch.pieces import Piece, Shape, Strided, array_of, carry, span_of, transfers, whole

aten = torch.ops.aten
CONSTANT = ""  # the `tensor` of a piece that holds no checkpoint's values


class Fill(NamedTuple):
    """Elements of a parameter that the loader sets to a constant, such as padding."""

    parameter: str
    shape: Shape
    offset: int
    strides: Shape
    value: float


class Untraceable(Exception):
    """The code reads a value."""


@dataclass
class Array:
    """A parameter or an intermediate result, and what has been written to it, in order."""

    tensor: torch.Tensor  # also keeps its storage's address from being used again
    shape: Shape
    parameter: str | None = None
    pieces: list[Piece] = field(default_factory=list)
    origins: set[str] = field(default_factory=set)  # the checkpoint tensors that it depends on
    computed: bool = False  # its pieces do not say all that it holds
    constant: float | None = None
    roundings: frozenset[torch.dtype] = frozenset()  # lossy casts on the way

    def view(self, tensor: torch.Tensor) -> Strided:
        offset = tensor.storage_offset() - self.tensor.storage_offset()
        return Strided(self.shape, int(offset), tensor.stride())


def _storage(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _bytes_of(tensor: torch.Tensor) -> range:
    first = int(tensor.storage_offset()) * tensor.itemsize
    return range(first, first + span_of(tensor) * tensor.itemsize)


def _loses(source: torch.dtype, to: torch.dtype) -> bool:
    same_kind = source.is_floating_point == to.is_floating_point
    return source != to and not (same_kind and to.itemsize > source.itemsize)


@functools.cache
def _is_composite(func: Any) -> bool:
    return bool(func.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd))


class Tracer(TorchDispatchMode):
    def __init__(self, parameters: Mapping[str, torch.Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.parameters: dict[str, Array] = {}  # a tied parameter under its first name only
        self.fills: list[Fill] = []
        self.computed: set[str] = set()  # tensors that reach a parameter other than by copies
        self.joined: list[set[str]] = []  # tensors that the code needs together
        self.latest: set[str] = set()  # those that it last worked on
        self._arrays: dict[int, list[Array]] = {}  # by storage
        for name, tensor in parameters.items():
            expanded = 0 in tensor.stride() and not tensor.is_contiguous()
            if tensor.numel() > 0 and not expanded and not self._repeats(tensor):
                self.parameters[name] = self._add(tensor.detach(), parameter=name)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or PyTorch takes seconds to import its compiler

    def _repeats(self, tensor: torch.Tensor) -> bool:
        known = self.find(tensor)
        return known is not None and known.tensor.is_contiguous()

    def source(self, name: str, shape: Shape, dtype: torch.dtype) -> torch.Tensor:
        tensor = torch.empty(shape, dtype=dtype, device="meta")
        self.latest = {name}
        self._add(tensor, pieces=[whole(name, shape)], origins={name})
        return tensor

    def find(self, tensor: torch.Tensor) -> Array | None:
        arrays = self._arrays.get(_storage(tensor), ())
        if len(arrays) == 1 and arrays[0].parameter is None:
            return arrays[0]
        if not arrays:
            return None
        inner = _bytes_of(tensor)
        for array in reversed(arrays):
            outer = _bytes_of(array.tensor)
            if not inner or outer.start <= inner.start and inner.stop <= outer.stop:
                return array
        return None

    def dense(self, tensor: torch.Tensor) -> Array:
        """What a contiguous copy of the tensor would hold."""
        array = self._add(torch.empty(tensor.shape, dtype=tensor.dtype, device="meta"))
        self._copy(array.tensor, tensor)
        return array

    def _add(self, tensor: torch.Tensor, **members: Any) -> Array:
        array = Array(tensor, array_of(tensor), **members)
        self._arrays.setdefault(_storage(tensor), []).append(array)
        return array

    def _taint(self, array: Array | None, origins: set[str]) -> None:
        """The array now depends on `origins` in a way that has no pieces."""
        if array is not None:
            array.origins |= origins
            array.computed = array.parameter is None
        if array is None or array.parameter is not None:
            self.computed |= origins

    def _fill(self, to: torch.Tensor, array: Array, value: float) -> None:
        shape, view = tuple(to.shape), array.view(to)
        if array.parameter is None and to.numel() == array.tensor.numel():
            array.pieces, array.computed, array.constant = [], False, value
        elif array.parameter is None or to.dtype != array.tensor.dtype:
            self._taint(array, array.origins)
        elif to.numel() > 0:
            self.fills.append(Fill(array.parameter, shape, view.offset, view.strides, value))
            for part in transfers(shape, view, view):
                array.pieces.append(whole(CONSTANT, part.extents)._replace(offset=part.start))

    def _copy(self, to: torch.Tensor, source: torch.Tensor) -> None:
        given, array = self.find(source), self.find(to)
        if to.numel() == 0:
            return
        if given is None:
            assert array is not None
            first = source.flatten()[0]
            if source.is_meta or not bool((source == first).all()):
                return self._taint(array, array.origins | self.latest)
            return self._fill(to, array, first.item())
        self.latest = given.origins
        if array is None:
            return self._taint(None, given.origins)
        if given.constant is not None and not given.computed:
            return self._fill(to, array, given.constant)
        punned = source.dtype != given.tensor.dtype or to.dtype != array.tensor.dtype
        rounded = array.parameter is not None and given.roundings - {to.dtype}
        if given.computed or given.parameter or punned or rounded or array.constant is not None:
            return self._taint(array, given.origins)
        array.origins |= given.origins
        array.roundings |= given.roundings
        if _loses(source.dtype, to.dtype):
            array.roundings |= {to.dtype}
        if len(given.origins) > 1:
            self.joined.append(given.origins)
        if source.shape != to.shape:
            source = source.expand(to.shape)
        parts = transfers(tuple(to.shape), given.view(source), array.view(to))
        array.pieces += [new for t in parts for old in given.pieces if (new := carry(old, t))]

    def __torch_dispatch__(
        self,
        func: Any,
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if _is_composite(func):  # reaches a mode only under torch.inference_mode
            with self:
                return func.decompose(*args, **kwargs)
        if func.is_view or func is aten.empty.memory_format or func is aten._unsafe_view.default:
            return func(*args, **kwargs)
        if func is aten.copy_.default and (self.find(args[1]) or self.find(args[0])):
            if args[1].shape != args[0].shape:
                args[1].expand(args[0].shape)  # raises as the copy would
            if (written := self.find(args[0])) and written.parameter is None:
                self._taint(written, written.origins)  # may overwrite some of its pieces
            self._copy(args[0], args[1])
            return args[0]
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        arrays = [array for t in tensors if (array := self.find(t))]
        if not arrays:
            return func(*args, **kwargs)
        origins = set().union(*(array.origins for array in arrays))
        if func in (aten.zero_.default, aten.fill_.Scalar):
            self._fill(args[0], arrays[0], args[1] if len(args) > 1 else 0)
            return args[0]
        self.latest = origins or self.latest
        if func._schema.is_mutable:
            written = kwargs.get("out", args[0])
            for tensor in tree_leaves(written):
                self._taint(self.find(tensor), origins)
            return written
        if not origins and not any(t.is_meta for t in tensors):
            return func(*args, **kwargs)
        return self._compute(func, args, kwargs, origins)

    def _compute(
        self, func: Callable[..., Any], args: Any, kwargs: dict[str, Any], origins: set[str]
    ) -> Any:
        def on_meta(t: torch.Tensor) -> torch.Tensor:
            return t if t.is_meta else torch.empty_like(t, device="meta")

        if "device" in kwargs:
            kwargs = {**kwargs, "device": torch.device("meta"), "pin_memory": None}
        try:
            result = func(
                *tree_map_only(torch.Tensor, on_meta, args),
                **tree_map_only(torch.Tensor, on_meta, kwargs),
            )
        except RuntimeError as error:
            raise Untraceable(str(error)) from error
        outputs = [t for t in tree_leaves(result) if isinstance(t, torch.Tensor)]
        if not outputs:
            raise Untraceable(f"{func} reads a value")
        made = [self.find(t) or self._add(t) for t in outputs]
        if func in (aten.clone.default, aten._to_copy.default):
            self._copy(result, args[0])
        elif func in (aten.cat.default, aten.stack.default) and all(map(self.find, args[0])):
            dim, at = args[1] if len(args) > 1 else 0, 0
            for part in args[0]:
                part = part.unsqueeze(dim) if func is aten.stack.default else part
                if part.numel() > 0:
                    self._copy(result.narrow(dim, at, part.shape[dim]), part)
                    at += part.shape[dim]
        else:
            for array in made:
                self._taint(array, origins)
        return result
