"""Builds the model of one vLLM rank with no engine around it, on PyTorch's fake process group."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import vllm_support  # noqa: F401
from support import Json

os.environ["SHIM_LAYOUT_ONLY"] = "1"

import torch
import torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore
from vllm.config import set_current_vllm_config
from vllm.distributed import parallel_state
from vllm.engine.arg_utils import EngineArgs
from vllm.model_executor.model_loader.utils import initialize_model, set_default_torch_dtype
from vllm.model_executor.models import registry
from vllm.triton_utils import tl, triton

# Nothing is computed, so what a CPU lacks does not matter.
registry._run_in_subprocess = lambda inspect: inspect()
EngineArgs._is_v1_supported_oracle = lambda *_: True
for placeholder in (tl, triton):
    placeholder.__getattr__ = __import__("absent")._Module(placeholder.__name__).__getattr__
triton.runtime = None
torch.ops._C.gelu_tanh_and_mul = None  # type: ignore[attr-defined]

_FOLDERS = tempfile.TemporaryDirectory()


def engine_config(config: Json, tp: int, pp: int = 1, expert_parallel: bool = False) -> Any:
    folder = tempfile.mkdtemp(dir=_FOLDERS.name)
    Path(folder, "config.json").write_text(json.dumps(config))
    return EngineArgs(
        model=folder,
        skip_tokenizer_init=True,
        enforce_eager=True,
        max_model_len=64,
        enable_prefix_caching=False,
        tensor_parallel_size=tp,
        pipeline_parallel_size=pp,
        distributed_executor_backend="mp",
        enable_expert_parallel=expert_parallel,
        swap_space=0,
    ).create_engine_config()


def become_rank(vllm_config: Any, rank: int) -> None:
    """Once in a process."""
    parallel, new_group = vllm_config.parallel_config, dist.new_group
    dist.init_process_group("fake", store=FakeStore(), rank=rank, world_size=parallel.world_size)
    torch.cuda.current_device = lambda: "cpu"  # type: ignore[assignment,return-value]
    queue = "vllm.distributed.device_communicators.shm_broadcast.MessageQueue"
    with (
        set_current_vllm_config(vllm_config),
        mock.patch.object(dist, "new_group", lambda ranks, **_: new_group(ranks, backend="fake")),
        mock.patch(queue + ".create_from_process_group"),
    ):
        ranks = list(range(parallel.world_size))
        parallel_state._WORLD = parallel_state.init_world_group(ranks, 0, "fake")
        parallel_state.initialize_model_parallel(
            parallel.tensor_parallel_size, parallel.pipeline_parallel_size
        )


def build(vllm_config: Any) -> Any:
    vllm_config.compilation_config.static_forward_context.clear()
    with set_default_torch_dtype(vllm_config.model_config.dtype):
        return initialize_model(vllm_config)
