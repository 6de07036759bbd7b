"""How transformers saves what it holds: under other names, and in version 5 with experts apart."""

import contextlib
import json
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.distributed.fsdp import FSDPModule

from restitch.cache import Cache
from restitch.errors import Error
from restitch.loader import decode_pieces
from restitch.megatron import MegatronWeights
from restitch.pieces import Checkpoint, Piece, Shape, dtype_name, whole
from restitch.tracer import Tracer

Saving = tuple[Checkpoint, dict[str, list[Piece]]]
"""The checkpoint, and the pieces of it that make up each whole tensor of the model."""


def saving_of(model: object, tensors: Mapping[str, torch.Tensor], cache: Cache) -> Saving:
    """Any other model saves its tensors as they are."""
    if isinstance(model, MegatronWeights):
        return model.checkpoint, model.pieces
    with torch._C.DisableTorchFunctionSubclass():
        held = {name: (tuple(t.shape), t.dtype) for name, t in tensors.items()}
    modeling = sys.modules.get("transformers.modeling_utils")
    from_transformers = modeling is not None and isinstance(model, modeling.PreTrainedModel)
    if from_transformers and "transformers.core_model_loading" in sys.modules:
        return _converted_or_recalled(model, held, cache)
    renames = getattr(model, "_checkpoint_conversion_mapping", {}) if from_transformers else {}
    checkpoint, pieces = {}, {}
    for name, (shape, dtype) in held.items():
        saved = _renamed(name, renames)
        checkpoint[saved], pieces[name] = (shape, dtype_name(dtype)), [whole(saved, shape)]
    return checkpoint, pieces


def _renamed(name: str, renames: Mapping[str, str]) -> str:
    """Version 4 renames by patterns on loading, and applies them backwards on saving."""
    for saved, held in renames.items():
        if re.search(held, name):
            return re.sub(held, re.sub(r"^\^|\(.*\)", "", saved), name)
    return name


def _converted_or_recalled(
    model: Any, held: Mapping[str, tuple[Shape, torch.dtype]], cache: Cache
) -> Saving:
    rules = getattr(model, "_weight_conversions", None)
    key = cache.key(
        "saving",
        sys.modules["transformers"].__version__,
        model.config.to_dict(),
        type(model).__name__,
        rules and [(rule.source_patterns, rule.target_patterns) for rule in rules],
        held,
    )
    if stored := cache.read(key):
        checkpoint, pieces = json.loads(stored["saving"])
        return (
            {name: (tuple(shape), dtype) for name, (shape, dtype) in checkpoint.items()},
            {name: decode_pieces(rows) for name, rows in pieces.items()},
        )
    saving = _converted(model, held)
    cache.write(key, {"saving": json.dumps(saving).encode()})
    return saving


@contextlib.contextmanager
def _own_classes(model: torch.nn.Module) -> Iterator[None]:
    """transformers finds conversions by the names of classes, which FSDP2 replaces."""
    with contextlib.ExitStack() as stack:
        for module in model.modules():
            if FSDPModule in (bases := type(module).__bases__):
                stack.callback(setattr, module, "__class__", type(module))
                module.__class__ = bases[-1]
        yield


def _converted(model: Any, held: Mapping[str, tuple[Shape, torch.dtype]]) -> Saving:
    """Traces the conversion that `save_pretrained` makes, and turns each piece around."""
    revert = sys.modules["transformers.core_model_loading"].revert_weight_conversion
    tracer = Tracer({})
    with _own_classes(model), torch.no_grad(), tracer:
        saved = revert(model, {name: tracer.source(name, *form) for name, form in held.items()})
    checkpoint: Checkpoint = {}
    pieces: dict[str, list[Piece]] = {name: [] for name in held}
    for name, tensor in saved.items():
        array = tracer.dense(tensor) if tracer.find(tensor) else None
        if array is None or array.computed:
            raise Error(f"transformers computes '{name}' when it saves, so no rank holds it")
        checkpoint[name] = (array.shape, dtype_name(tensor.dtype))
        for part in array.pieces:
            box = tuple((at, at + n) for at, n in zip(part.offset, part.extents(), strict=True))
            axes = [part.axes.index(a) if a in part.axes else None for a in range(len(part.box))]
            offset = tuple(begin for begin, _ in part.box)
            pieces[part.tensor].append(Piece(name, box, offset, tuple(axes)))
    return checkpoint, pieces
