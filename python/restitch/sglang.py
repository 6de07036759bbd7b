"""A weight loader for SGLang. Written from its source; never run in it.

Start the server with `--custom-weight-loader restitch.sglang.load`, and then call

    engine.update_weights_from_tensor(connect_request(...), load_format=LOADER)
    engine.update_weights_from_tensor(receive_request(), load_format=LOADER)
"""

import json
import weakref
from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist

from restitch.command import to_json
from restitch.errors import Error
from restitch.sync import Sync, connect

LOADER = "restitch.sglang.load"
Request = list[tuple[str, torch.Tensor]]
"""SGLang passes a loader only named tensors, so arguments travel as the bytes of their JSON."""

_syncs: weakref.WeakKeyDictionary[torch.nn.Module, Sync] = weakref.WeakKeyDictionary()


def _request(name: str, arguments: dict[str, Any]) -> Request:
    return [(name, torch.tensor(list(to_json(arguments).encode()), dtype=torch.uint8))]


def connect_request(address: str, first_rank: int, world_size: int, **options: Any) -> Request:
    where = {"address": address, "rank": first_rank, "world_size": world_size}
    return _request("restitch_connect", where | options)


def receive_request(check: bool = False) -> Request:
    return _request("restitch_receive", {"check": check})


def load(model: torch.nn.Module, named_tensors: Iterable[tuple[str, torch.Tensor]]) -> None:
    for name, tensor in named_tensors:
        if name not in ("restitch_connect", "restitch_receive"):
            raise Error(f"'{name}' is not from `connect_request` or `receive_request`")
        arguments = json.loads(bytes(tensor.tolist()))
        if name == "restitch_connect":
            if earlier := _syncs.pop(model, None):
                earlier.close()
            arguments["rank"] += dist.get_rank()
            _syncs[model] = connect(target=model, **arguments)
        elif model not in _syncs:
            raise Error("send a `connect_request` first")
        else:
            _syncs[model].run(**arguments)
            if derive := getattr(model, "post_load_weights", None):  # MLA's absorbed matrices
                derive()
