"""The tensors of a module or a dict, and a check, with no Python for each, that none has moved."""

import operator
from collections.abc import Mapping
from typing import Any

import torch
from torch.distributed.fsdp import FSDPModule, FullyShardedDataParallel
from torch.distributed.tensor import DTensor
from torch.nn.parallel import DistributedDataParallel

from restitch.errors import Error

Model = torch.nn.Module | Mapping[str, torch.Tensor]

_WRAPPERS = {"_checkpoint_wrapped_module", "_orig_mod"}  # no part of a checkpoint's names
_local = operator.attrgetter("_local_tensor")


def unwrap(model: Any) -> Any:
    while isinstance(model, DistributedDataParallel) or hasattr(model, "_orig_mod"):
        model = model._orig_mod if hasattr(model, "_orig_mod") else model.module
    return model


class Tensors:
    """What a model holds now, under the names of its `state_dict`."""

    def __init__(self, model: Model) -> None:
        self.given: dict[str, torch.Tensor] = {}
        self.weights: set[str] = set()  # as opposed to a module's buffers
        self.unsaved: set[str] = set()  # buffers that are no part of a `state_dict`
        self._sharded: list[FSDPModule] = []
        # Where each tensor and submodule was found.
        self._owners: list[Mapping[str, Any]] = []
        self._keys: list[str] = []
        if isinstance(model, torch.nn.Module):
            self._add_module(model, "")
        elif isinstance(model, Mapping):
            for name, tensor in model.items():
                if not isinstance(name, str) or not isinstance(tensor, torch.Tensor):
                    raise Error(f"{name!r} is a {type(tensor).__name__}, not a named tensor")
            self.given, self.weights = dict(model), set(model)
            self._owners, self._keys = [model] * len(model), list(model)
        else:
            raise Error(f"a side is a module or a dict of tensors, not a {type(model).__name__}")
        self._found = list(map(operator.getitem, self._owners, self._keys))
        self._distributed = [t for t in self.given.values() if isinstance(t, DTensor)]
        self._plain = [t for t in self.given.values() if not isinstance(t, DTensor)]
        self._places = self._locate()

    def local(self, name: str) -> torch.Tensor:
        tensor = self.given[name]
        return tensor._local_tensor if isinstance(tensor, DTensor) else tensor

    def form(self, name: str) -> object:
        """All that a layout depends on."""
        if name not in self.given:
            return None
        t = self.local(name)
        return t.shape, t.stride(), t.dtype, t.device, getattr(self.given[name], "placements", None)

    def have_moved(self) -> bool:
        if self._are_in_place():
            return False
        for module in self._sharded:  # FSDP2 may still show the gathered copies of a forward pass
            module.reshard()
        return not self._are_in_place()

    def _are_in_place(self) -> bool:
        try:
            now = map(operator.getitem, self._owners, self._keys)
            return all(map(operator.is_, now, self._found)) and self._locate() == self._places
        except KeyError:
            return False

    def _locate(self) -> list[list[object]]:
        tensors = [*self._plain, *map(_local, self._distributed)]
        marks = (torch.Tensor.data_ptr, torch.Tensor.stride, operator.attrgetter("dtype", "nbytes"))
        with torch._C.DisableTorchFunctionSubclass():
            return [list(map(mark, tensors)) for mark in marks]

    def _add_module(self, module: torch.nn.Module, prefix: str) -> None:
        if isinstance(module, FullyShardedDataParallel):
            raise Error("FSDP1 flattens its parameters; use FSDP2's `fully_shard`")
        if isinstance(module, FSDPModule):
            module.reshard()
            self._sharded.append(module)
        for owner in (module._parameters, module._buffers, module._modules):
            for key, item in owner.items():
                if item is None:
                    continue
                name = prefix + key
                if isinstance(item, torch.nn.Module):
                    self._add_module(item, prefix if key in _WRAPPERS else name + ".")
                elif key in module._non_persistent_buffers_set:
                    self.unsaved.add(name)
                    self.given[name] = item
                else:
                    self.given[name] = item
                    if owner is module._parameters:
                        self.weights.add(name)
                self._owners.append(owner)
                self._keys.append(key)
