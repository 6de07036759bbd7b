"""After a sync, vLLM's parameters equal those of its own `load_weights`, bit for bit."""

from pathlib import Path
from typing import Any

from support import main, skip_without

skip_without("vllm", "pytest", "restitch._native")

import vllm_models  # isort: split

import pytest
import torch
from safetensors.torch import load_file
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import parallel

import restitch
import restitch.vllm
from ranks import Ranks, free_address, same_bits
from vllm_support import CONFIGS, trainer_model

CASES = [(name, 2, 1, False) for name in CONFIGS if name != "llama-tied"]
CASES += [("llama-tied", 2, 2, False), ("qwen3-moe", 4, 1, True)]


def shard(model: Any, tp: int) -> None:
    mesh = init_device_mesh("cpu", (4 // tp, tp), mesh_dim_names=("dp", "tp"))
    for name, module in list(model.named_modules()) if tp > 1 else ():
        if type(module) is torch.nn.Linear and "_proj" in name:
            by_rows = name.endswith(("o_proj", "down_proj"))
            style = parallel.RowwiseParallel() if by_rows else parallel.ColwiseParallel()
            parallel.parallelize_module(module, mesh["tp"], style, src_data_rank=None)
    fully_shard(model, mesh=mesh["dp"])


def quantized(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """As an FP8 checkpoint has them."""
    result = dict(tensors)
    for name, weight in tensors.items():
        if "_proj" in name and weight.dim() == 2:
            rows = [[block.abs().max() for block in row.split(128, 1)] for row in weight.split(128)]
            scales = result[name + "_scale_inv"] = torch.tensor(rows) / 448
            spread = scales.repeat_interleave(128, 0).repeat_interleave(128, 1)
            codes = weight / spread[: weight.shape[0], : weight.shape[1]]
            result[name] = codes.to(torch.float8_e4m3fn)
    return result


def blank(model: Any) -> Any:
    for parameter in model.parameters():
        parameter.data.view(-1).view(torch.uint8).fill_(0x55)
    return model


@pytest.mark.parametrize(("name", "tp", "pp", "expert_parallel"), CASES)
def test_family(name: str, tp: int, pp: int, expert_parallel: bool, tmp_path: Path) -> None:
    models = [trainer_model(CONFIGS[name]) for _ in range(2)]
    for parameter in (t for model in models for t in model.state_dict().values()):
        parameter.normal_()
    models[0].save_pretrained(tmp_path)
    models[1].load_state_dict(models[0].state_dict())
    saved = load_file(tmp_path / "model.safetensors")
    saved = quantized(saved) if "fp8" in name else saved
    config = vllm_models.engine_config(CONFIGS[name], tp, pp, expert_parallel)
    addresses, size = [free_address(), free_address()], 4 + tp * pp

    def work(rank: int) -> None:
        if rank < 4:
            for trainer_tp, model, address in zip((1, 2), models, addresses, strict=True):
                shard(model, trainer_tp)
                restitch.connect(address, rank=rank, world_size=size, source=model).run()
            return
        vllm_models.become_rank(config, rank - 4)
        engine, loaded = vllm_models.build(config), blank(vllm_models.build(config))
        loaded.load_weights(saved.items())
        for parameter in engine.parameters() if "fp8" in name else ():
            vars(parameter).clear()  # it loses its loaders, as in a running engine
        for address in addresses:
            with restitch.vllm.connect_worker(blank(engine), config, address, 4, size) as sync:
                sync.run(check=address == addresses[0] and name != "llama4")
            assert sync.report["whole"] == []
            assert [n for n in sync.report["unfilled"] if not n.endswith("_scale")] == []
            for key, parameter in loaded.named_parameters():
                assert same_bits(engine.get_parameter(key).data, parameter.data), key

    Ranks(size, work, [range(4)]).results()


def test_an_engine_that_loaded_by_itself_fills_another() -> None:
    weights, address = trainer_model(CONFIGS["qwen3-moe"]).state_dict(), free_address()
    configs = [vllm_models.engine_config(CONFIGS["qwen3-moe"], tp) for tp in (2, 1)]

    def work(rank: int) -> None:
        config, side = configs[rank // 2], ("source", "target")[rank // 2]
        vllm_models.become_rank(config, rank % 2)
        loaded = vllm_models.build(config)
        loaded.load_weights(weights.items())
        engine = loaded if side == "source" else blank(vllm_models.build(config))
        restitch.vllm.connect_worker(engine, config, address, rank // 2 * 2, 3, side).run()
        assert all(map(same_bits, engine.parameters(), loaded.parameters()))

    Ranks(3, work).results()


if __name__ == "__main__":
    main(__file__)
