"""Restitch inside vLLM's workers.

llm = vllm.LLM(..., worker_extension_cls="restitch.vllm.WorkerExtension")
llm.collective_rpc("restitch_connect", args=(address, first_rank, world_size))
llm.collective_rpc("restitch_receive")
"""

import contextlib
import copy
import importlib.util
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from restitch.command import Json
from restitch.errors import Error
from restitch.sync import Sync, connect


class _WeightsOnMeta(torch.overrides.TorchFunctionMode):
    """Integer tensors stay real: loaders read the map of experts."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        dtype = kwargs.get("dtype") or torch.float32
        if func in (torch.empty, torch.zeros, torch.ones) and dtype.is_floating_point:
            kwargs["device"] = "meta"
        return func(*args, **kwargs)


def make_twin(vllm_config: Any) -> torch.nn.Module:
    """The model as it was before loading, without memory. A quantised one then lost its loaders."""
    from vllm.model_executor.model_loader.utils import initialize_model

    config = copy.copy(vllm_config)
    config.compilation_config = copy.copy(config.compilation_config)
    config.compilation_config.static_forward_context = {}
    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(config.model_config.dtype)
        stack.enter_context(_WeightsOnMeta())
        twin: torch.nn.Module = initialize_model(config)
    return twin


def connect_worker(
    model: torch.nn.Module,
    vllm_config: Any,
    address: str,
    first_rank: int,
    world_size: int,
    side: str = "target",
    **options: Any,
) -> Sync:
    """The engine's workers take the ranks from `first_rank` on, in vLLM's own order."""
    if side not in ("source", "target"):
        raise Error(f"`side` is 'source' or 'target', not {side!r}")
    parallel, rank = vllm_config.parallel_config, dist.get_rank()
    if dist.get_world_size() == parallel.world_size:  # its data-parallel replicas have no group
        rank += getattr(parallel, "data_parallel_index", 0) * parallel.world_size
    if vllm_config.model_config.quantization is not None:
        options["twin"] = make_twin(vllm_config)
    options[side] = model
    return connect(address, rank=first_rank + rank, world_size=world_size, **options)


def refresh_derived(model: torch.nn.Module, dtype: torch.dtype) -> None:
    """MLA keeps two matrices that it makes from `kv_b_proj`. Makes them anew, in place."""
    with torch.inference_mode():
        for module in model.modules():
            for owner in (module, getattr(module, "impl", None)):
                kept = {n: getattr(owner, n) for n in ("W_UV", "W_UK_T") if hasattr(owner, n)}
                if kept:
                    owner.process_weights_after_loading(dtype)  # type: ignore[operator,union-attr]
                for name, tensor in kept.items():
                    if getattr(owner, name).data_ptr() != tensor.data_ptr():
                        tensor.copy_(getattr(owner, name))
                    setattr(owner, name, tensor)


class WorkerExtension:
    """vLLM mixes this into its worker class. Each method is for `collective_rpc`."""

    model_runner: Any
    vllm_config: Any
    _restitch: Sync | None = None

    def restitch_connect(
        self, address: str, first_rank: int, world_size: int, **options: Any
    ) -> Json:
        """Ends any earlier sync. Takes `connect`'s options, and side="source" to fill an engine."""
        self.restitch_close()

        def join() -> Json:
            model = self.model_runner.get_model()
            self._restitch = connect_worker(
                model, self.vllm_config, address, first_rank, world_size, **options
            )
            return self._restitch.report

        return self._restitch_answer(join)

    def restitch_receive(self, check: bool = False) -> Json:
        def receive() -> Json:
            result = self._restitch_sync().run(check=check)
            refresh_derived(self.model_runner.get_model(), self.vllm_config.model_config.dtype)
            return result

        return self._restitch_answer(receive)

    def restitch_send(self, check: bool = False) -> Json:
        return self._restitch_answer(lambda: self._restitch_sync().run(check=check))

    def restitch_save(self, folder: str) -> Json:
        def save() -> Json:
            self._restitch_sync().save(folder)
            return {}

        return self._restitch_answer(save)

    def restitch_close(self) -> None:
        if self._restitch is not None:
            self._restitch.close()
        self._restitch = None

    def _restitch_sync(self) -> Sync:
        if self._restitch is None:
            raise Error("call `restitch_connect` first")
        return self._restitch

    def _restitch_answer(self, work: Callable[[], Json]) -> Json:
        """vLLM reads no answers after the first failure, and takes them for those of the next
        call. Every rank gets the same error, so only the last worker raises it."""
        try:
            return work()
        except Error as error:
            size = self.vllm_config.parallel_config.world_size
            if dist.get_rank() % size == size - 1:
                raise
            return {"error": str(error)}


def register() -> None:
    """vLLM calls this plug-in in every process. Older versions have no weight-transfer engines."""
    if importlib.util.find_spec("vllm.distributed.weight_transfer") is None:
        return
    from vllm.distributed.weight_transfer.factory import WeightTransferEngineFactory

    with contextlib.suppress(ValueError):  # registered already
        WeightTransferEngineFactory.register_engine("restitch", "restitch.vllm_engine", "Engine")
