"""Plans the moving of tensors between shardings, and syncs live trainers into live engines.

    report = restitch.run("sync.yaml")

    sync = restitch.connect("127.0.0.1:29600", rank=rank, world_size=ranks, source=model)
    sync.run()

Only `connect` and `capture` need PyTorch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from restitch.command import advise, compare, run
from restitch.errors import Error

if TYPE_CHECKING:
    from restitch.holding import capture
    from restitch.sync import Sync, connect

__all__ = ["Error", "Sync", "advise", "capture", "compare", "connect", "run"]
__version__ = "0.1.0"

_NEEDS_TORCH = {"Sync": "sync", "connect": "sync", "capture": "holding"}


def __getattr__(name: str) -> Any:
    if name not in _NEEDS_TORCH:
        raise AttributeError(f"module 'restitch' has no attribute '{name}'")
    return getattr(importlib.import_module(f"restitch.{_NEEDS_TORCH[name]}"), name)
