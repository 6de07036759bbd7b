"""One side of a sync on one rank: its live tensors, and the pieces of the checkpoint in them."""

import json
from collections.abc import Mapping
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor
from torch.utils.weak import WeakIdKeyDictionary

from restitch.cache import Cache, digest
from restitch.command import Json, unsharded_layout
from restitch.errors import Error
from restitch.hugging_face import saving_of
from restitch.loader import SCALES, Load, trace_or_recall
from restitch.pieces import Checkpoint, Piece, array_of, dtype_name, whole
from restitch.sharding import local_pieces
from restitch.tensors import Model, Tensors, unwrap
from restitch.tracer import Fill

Shapes = Mapping[str, Any]
"""A checkpoint: by name, a tensor (meta will do) or a shape and a dtype."""

WHOLE = "whole:"  # begins the name of a buffer in which a tensor waits for the loader

_loaded: Any = WeakIdKeyDictionary()


def checkpoint_of(shapes: Shapes) -> Checkpoint:
    pairs = {n: (t.shape, t.dtype) if hasattr(t, "shape") else t for n, t in shapes.items()}
    return {name: (tuple(shape), dtype_name(dtype)) for name, (shape, dtype) in pairs.items()}


def _mark_of(model: Model) -> object:
    """Something that lives as long as the model, and can be referred to weakly."""
    return model if isinstance(model, torch.nn.Module) else next(iter(model.values()), Holding)


def last_checkpoint(model: Model) -> Checkpoint | None:
    """What an engine was last synced from, which lets it be a source in turn."""
    checkpoint: Checkpoint | None = _loaded.get(_mark_of(model))
    return checkpoint


def family_checkpoint(model: Any) -> Checkpoint | None:
    """For an engine with a Hugging Face `config`, the checkpoint that its family has."""
    try:
        tensors = unsharded_layout("fsdp2", model.config.to_dict())["tensors"]
    except (AttributeError, Error):
        return None
    return {name: (tuple(t["shape"]), t["dtype"]) for name, t in tensors.items()}


class Holding:
    def __init__(self, model: Model, load: Load | None = None, twin: Model | None = None) -> None:
        """A loader is traced on `twin` if there is one, and the result applied to `model`."""
        self.model: Model = unwrap(model)
        self.tensors = Tensors(self.model)
        sharded = any(isinstance(t, DTensor) for t in self.tensors.given.values())
        self.load = load or (None if sharded else getattr(self.model, "load_weights", None))
        self._twin = twin
        self.checkpoint: Checkpoint = {}  # the tensors that it knows of
        self.pieces: dict[str, list[Piece]] = {}  # by buffer
        self.fills: list[Fill] = []
        self.staged: dict[str, torch.Tensor] = {}  # by checkpoint name
        self.unfilled: list[str] = []

    def buffer(self, name: str) -> torch.Tensor:
        if name.startswith(WHOLE):
            return self.staged[name.removeprefix(WHOLE)]
        return self.tensors.local(name)

    def devices(self) -> set[torch.device]:
        return {self.buffer(name).device for name in self.pieces or self.tensors.weights}

    def read_names(self, cache: Cache) -> None:
        """Takes the model's tensors for those of the checkpoint."""
        saved = {n: t for n, t in self.tensors.given.items() if n not in self.tensors.unsaved}
        for name in [name for name, t in saved.items() if torch.is_complex(t)]:
            if name in self.tensors.weights:
                raise Error(f"tensor '{name}' is complex, which no plan can move")
            del saved[name]  # a table of rotary frequencies
        self.checkpoint, of_whole = saving_of(self.model, saved, cache)
        for name, pieces in of_whole.items():
            try:
                if held := local_pieces(saved[name], pieces):
                    self.pieces[name] = held
            except Error as error:
                raise Error(f"tensor '{name}': {error}") from None

    def match_names(self, offered: Checkpoint, cache: Cache) -> None:
        """The same for a target, which keeps only what a source has, and a tied weight once."""
        self.read_names(cache)
        for name, (shape, _) in self.checkpoint.items():
            if name in offered and offered[name][0] != shape:
                raise Error(
                    f"it has another model: tensor '{name}' is {list(shape)} here, and "
                    f"{list(offered[name][0])} in the source"
                )
        filled, gaps = set(), {}
        for name, pieces in list(self.pieces.items()):
            local = self.tensors.local(name)
            place = (local.untyped_storage()._cdata, local.storage_offset())
            self.pieces[name] = [p for p in pieces if p.tensor.removesuffix(SCALES) in offered]
            if len(self.pieces[name]) < len(pieces) and name in self.tensors.weights:
                gaps[name] = place
            if place in filled or not self.pieces[name]:
                del self.pieces[name]
            elif name not in gaps:
                filled.add(place)
        self.unfilled = [name for name, place in gaps.items() if place not in filled]

    def trace(self, offered: Checkpoint, cache: Cache, receives: bool) -> None:
        traced = self.tensors if self._twin is None else Tensors(self._twin)
        load = getattr(self._twin, "load_weights", self.load)
        assert load is not None
        parameters = {name: traced.local(name) for name in traced.given}
        found = trace_or_recall(parameters, load, offered, cache, self._identity)
        for name in found.pieces if self._twin is not None else ():
            live = self.tensors.local(name) if name in self.tensors.given else None
            forms = [
                t is not None and (t.shape, t.stride(), t.dtype) for t in (live, parameters[name])
            ]
            if forms[0] != forms[1]:
                raise Error(f"the engine has repacked '{name}' since loading, so it has no layout")
        known = offered | found.scales
        used = {piece.tensor for pieces in found.pieces.values() for piece in pieces}
        self.pieces = found.pieces
        if receives:
            self.fills = found.fills
            self.unfilled = [name for name in found.gaps if name in self.tensors.weights]
            device = min(self.devices(), key=str, default=None)
            for name in found.whole:
                shape, dtype = known[name]
                self.staged[name] = torch.empty(shape, dtype=getattr(torch, dtype), device=device)
                self.pieces[WHOLE + name] = [whole(name, shape)]
            used.update(found.whole)
            _loaded[_mark_of(self.model)] = offered
        self.checkpoint = {name: form for name, form in known.items() if name in used}
        self._twin = None

    def _identity(self) -> object:
        """What a loader may depend on: its rank, and the numbers and maps in its modules."""
        modules = self.model.modules() if isinstance(self.model, torch.nn.Module) else ()
        settings = [list(map(_setting, (vars(m) | m._buffers).values())) for m in modules]
        rank = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else None
        return getattr(self.load, "__qualname__", None), rank, settings

    def meshes(self) -> dict[str, str]:
        """For the ranks of each mesh, a digest of the DTensors on it, which all of them share."""
        by_mesh: dict[Any, list[object]] = {}
        for name, t in self.tensors.given.items():
            if isinstance(t, DTensor):
                by_mesh.setdefault(t._spec.mesh, []).append((name, tuple(t._spec.shape)))
        return {
            str(mesh.mesh.tolist()): digest(json.dumps(sorted(tensors, key=str)).encode())
            for mesh, tensors in by_mesh.items()
        }

    def layout(self, rank: int) -> Json:
        """A layout file of this one rank, which is `rank` within its side."""
        buffers = [
            {
                "name": name,
                "shape": array_of(tensor := self.buffer(name)),
                "dtype": dtype_name(tensor.dtype),
                "pieces": [
                    {"tensor": t, "box": b, "offset": o, "axes": a} for t, b, o, a in pieces
                ],
            }
            for name, pieces in self.pieces.items()
        ]
        return {
            "format": "restitch-layout",
            "version": 1,
            "origin": {"model": type(self.model).__name__, "torch": str(torch.__version__)},
            "tensors": {n: {"shape": s, "dtype": d} for n, (s, d) in self.checkpoint.items()},
            "ranks": [{"rank": rank, "buffers": buffers}],
        }

    def follow(self) -> bool:
        """Finds the tensors again if any has moved, and says whether one has."""
        if not self.tensors.have_moved():
            return False
        before, self.tensors = self._forms, Tensors(self.model)
        for name, form in before.items():
            if self.tensors.form(name) != form:
                raise Error(
                    f"'{name}' was reallocated with another shape, dtype or device, or removed, "
                    "since `connect`; connect again"
                )
        return True

    def remember_forms(self) -> None:
        names = [*self.pieces, *(fill.parameter for fill in self.fills)]
        self._forms = {name: self.tensors.form(name) for name in names}


def _setting(value: object) -> object:
    if not isinstance(value, torch.Tensor):
        return value if isinstance(value, int | str) else None
    is_map = value.dtype in (torch.int32, torch.int64) and value.numel() <= 4096
    return value.tolist() if is_map and not value.is_meta else None


def capture(
    model: Model, *, checkpoint: Shapes | None = None, load: Load | None = None, rank: int = 0
) -> Json:
    """This rank's layout file, without any sync. An engine's is traced, and needs `checkpoint`."""
    holding = Holding(model, load)
    if checkpoint is not None and holding.load is not None:
        holding.trace(checkpoint_of(checkpoint), Cache(False), receives=True)
    elif holding.load is None:
        holding.read_names(Cache(False))
    else:
        raise Error("to trace a loader, give the names and shapes that it takes as `checkpoint`")
    layout: Json = json.loads(json.dumps(holding.layout(rank)))
    return layout
