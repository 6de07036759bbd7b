"""Finds where an engine's loader puts each checkpoint tensor, with no code for any model."""

import contextlib
import inspect
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import torch

from restitch.cache import Cache
from restitch.errors import Error
from restitch.pieces import Checkpoint, Piece, dtype_name
from restitch.tracer import CONSTANT, Fill, Tracer, Untraceable

Load = Callable[[Iterable[tuple[str, torch.Tensor]]], object]

SCALES = "_scale_inv"  # ends the name of an FP8 matrix's scales
BLOCK = 128
_WORTH_CACHING = 2000  # tensors


@dataclass
class Loading:
    """What a loader does with a checkpoint."""

    pieces: dict[str, list[Piece]]  # by parameter
    scales: Checkpoint  # that FP8 parameters need, and the checkpoint lacks
    whole: list[str]  # the tensors that must go through the loader
    fills: list[Fill]
    gaps: list[str]  # the parameters with elements that nothing fills

    def encode(self) -> bytes:
        return json.dumps(vars(self), separators=(",", ":")).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Loading":
        found = cls(**json.loads(data))
        found.pieces = {name: decode_pieces(rows) for name, rows in found.pieces.items()}
        found.scales = {name: (tuple(s), dtype) for name, (s, dtype) in found.scales.items()}
        found.fills = [Fill(*fill) for fill in found.fills]
        return found


def decode_pieces(rows: list[Piece]) -> list[Piece]:
    """From JSON, which has lists for tuples."""
    return [Piece(t, tuple(map(tuple, b)), tuple(o), tuple(a)) for t, b, o, a in rows]  # type: ignore[arg-type]


def _feed(tracer: Tracer, load: Load, checkpoint: Checkpoint) -> None:
    """Where the loader reads a value, it is started again on the tensors that it has not placed."""

    def tensors(names: list[str]) -> Iterator[tuple[str, torch.Tensor]]:
        for name in names:
            shape, dtype = checkpoint[name]
            yield name, tracer.source(name, shape, getattr(torch, dtype))

    inference = any(array.tensor.is_inference() for array in tracer.parameters.values())
    while True:
        done = tracer.computed.union(*(array.origins for array in tracer.parameters.values()))
        try:
            with torch.inference_mode() if inference else torch.no_grad(), tracer:
                result = load(tensors([name for name in checkpoint if name not in done]))
                if inspect.isgenerator(result):
                    list(result)
                return
        except Exception as error:
            needs_values = isinstance(error, Untraceable) or re.search(
                r"\bmeta\b|incompatible tensor type", str(error), re.IGNORECASE
            )
            if needs_values and tracer.latest - tracer.computed:
                tracer.computed |= tracer.latest
                continue
            name = min(tracer.latest, default=None)
            what = f"tensor '{name}' {list(checkpoint[name][0])}" if name in checkpoint else "it"
            raise Error(
                f"its loader refuses {what} of the source, so it may have another model: "
                f"{type(error).__name__}: {error}"
            ) from error


def _last_writes(pieces: list[Piece], entangled: set[str]) -> list[Piece]:
    """Drops the pieces that a later one covers, and notes the tensors that overlap in part."""
    boxes = [[(at, at + n) for at, n in zip(p.offset, p.extents(), strict=True)] for p in pieces]
    covered, active = set(), list[int]()
    for i in sorted(range(len(pieces)), key=boxes.__getitem__):
        active = [j for j in active if not boxes[j] or boxes[j][0][1] > boxes[i][0][0]]
        for j in active:
            early, late = sorted((i, j))
            pairs = list(zip(boxes[early], boxes[late], strict=True))
            if any(a[1] <= b[0] or b[1] <= a[0] for a, b in pairs):
                continue
            if all(b[0] <= a[0] and a[1] <= b[1] for a, b in pairs):
                covered.add(early)
            elif pieces[early].tensor != CONSTANT:  # constants are written first
                entangled |= {pieces[early].tensor, pieces[late].tensor} - {CONSTANT}
        active.append(i)
    return [piece for i, piece in enumerate(pieces) if i not in covered]


def _missing_scales(tracer: Tracer, checkpoint: Checkpoint) -> Checkpoint:
    """Only an engine that has parameters for block scales gets any."""
    dtypes = [a.tensor.dtype for name, a in tracer.parameters.items() if name.endswith(SCALES)]
    scales: Checkpoint = {}
    for array in tracer.parameters.values():
        if not dtypes or not array.tensor.is_floating_point() or array.tensor.itemsize > 1:
            continue
        for name in sorted(array.origins):
            shape = checkpoint[name][0]
            if len(shape) == 2 and name + SCALES not in checkpoint:
                blocks = tuple(-(-size // BLOCK) for size in shape)
                scales[name + SCALES] = (blocks, dtype_name(dtypes[0]))
    return scales


def trace(parameters: Mapping[str, torch.Tensor], load: Load, checkpoint: Checkpoint) -> Loading:
    tracer = Tracer(parameters)
    _feed(tracer, load, checkpoint)
    if scales := _missing_scales(tracer, checkpoint):
        _feed(tracer, load, scales)
    whole = tracer.computed
    written = {name: _last_writes(a.pieces, whole) for name, a in tracer.parameters.items()}
    while more := [group for group in tracer.joined if group & whole and group - whole]:
        whole.update(*more)
    if needs_scales := [name for name in whole if name in scales or name + SCALES in scales]:
        raise Error(f"its loader computes on '{needs_scales[0]}', which must also be quantised")

    found = Loading({}, scales, [name for name in checkpoint if name in whole], tracer.fills, [])
    for name, array in tracer.parameters.items():
        if kept := [p for p in written[name] if p.tensor != CONSTANT and p.tensor not in whole]:
            found.pieces[name] = kept
        filled = sum(math.prod(piece.extents()) for piece in written[name])
        if filled < array.tensor.numel() and name not in whole and not array.origins & whole:
            found.gaps.append(name)
    return found


def trace_or_recall(
    parameters: Mapping[str, torch.Tensor],
    load: Load,
    checkpoint: Checkpoint,
    cache: Cache,
    identity: Callable[[], object],
) -> Loading:
    """A loader may depend on state that no key can hold, such as its tensor-parallel rank. So a
    cached result counts only if one layer of each kind, traced anew, agrees with it."""
    if len(checkpoint) < _WORTH_CACHING or cache.folder is None:
        return trace(parameters, load, checkpoint)
    forms = [(name, t.shape, t.stride(), t.dtype) for name, t in parameters.items()]
    key = cache.key("loader", checkpoint, forms, identity())
    if stored := cache.read(key):
        found = Loading.decode(stored["loading"])
        sample = _one_layer_of_each_kind(checkpoint, found)
        with contextlib.suppress(Error):
            again = trace(parameters, load, {name: checkpoint[name] for name in sample})
            sample |= dict.fromkeys(again.scales)
            expected = {p for pieces in found.pieces.values() for p in pieces if p.tensor in sample}
            same_whole = again.whole == [name for name in found.whole if name in sample]
            if same_whole and expected == {p for pieces in again.pieces.values() for p in pieces}:
                return found
    found = trace(parameters, load, checkpoint)
    cache.write(key, {"loading": found.encode()})
    return found


def _one_layer_of_each_kind(checkpoint: Checkpoint, found: Loading) -> dict[str, None]:
    """Of the tensors whose names differ only in their first number, one that this rank uses."""
    used = {piece.tensor for pieces in found.pieces.values() for piece in pieces}
    number = re.compile(r"\d+")
    chosen: dict[str, str] = {}
    for name in checkpoint:
        kind = number.sub("", name, 1)
        if kind not in chosen or (name in used and chosen[kind] not in used):
            chosen[kind] = name
    picked = set(chosen.values())
    return {name: None for name in checkpoint if name in picked}
