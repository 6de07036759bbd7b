"""FSDP2 trainers take optimiser steps, and running vLLM engines then give the trainer's tokens."""

import os
import time
from pathlib import Path
from typing import Any

from support import main, skip_without

skip_without("vllm", "pytest", "restitch._native")

from vllm_support import CONFIGS, trainer_model  # isort: split

import pytest
import torch
import vllm
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from vllm.distributed.device_communicators import shm_broadcast
from vllm.model_executor.models import registry
from vllm.v1.executor import multiproc_executor

import restitch
from ranks import Ranks, free_address

PROMPT, TOKENS, STEPS = [5, 17, 42, 99, 7], 8, 2
registry._run_in_subprocess = lambda inspect: inspect()  # saves starting an interpreter
shm_broadcast.sched_yield = lambda: time.sleep(0.002)  # idle workers would spin on the few cores


def greedy(model: Any) -> list[int]:
    tokens = list(PROMPT)
    with torch.no_grad():
        for _ in range(TOKENS):
            tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    return tokens[len(PROMPT) :]


def train(model: Any, rank: int, address: str, size: int) -> list[list[int]]:
    mesh = init_device_mesh("cpu", (2,))
    for module in (*model.model.layers, model):
        fully_shard(module, mesh=mesh)
    optimizer, outputs = torch.optim.Adam(model.parameters(), 0.05), []
    with restitch.connect(address, rank=rank, world_size=size, source=model) as sync:
        for step in range(STEPS):
            batch = torch.randint(300, (4, 32), generator=torch.Generator().manual_seed(step))
            model(batch, labels=batch).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            outputs.append(greedy(model))
            sync.run(check=True)
    return outputs


def start_engine(folder: Path, tp: int, pp: int) -> Any:
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = str(int(pp > 1))
    os.environ["VLLM_WORKER_MULTIPROC_METHOD"] = "fork"
    # vLLM would pick a port and let it go, and one of Gloo's many listeners could take it first.
    multiproc_executor.get_distributed_init_method = lambda *_: f"file://{folder}/tp{tp}-pp{pp}"
    return vllm.LLM(
        str(folder),
        worker_extension_cls="restitch.vllm.WorkerExtension",
        tensor_parallel_size=tp,
        pipeline_parallel_size=pp,
        dtype="float32",
        skip_tokenizer_init=True,
        enforce_eager=True,
        max_model_len=64,
        num_gpu_blocks_override=32,
        enable_prefix_caching=False,
        swap_space=0,
    )


def generate(llm: Any) -> list[int]:
    sampling = vllm.SamplingParams(
        temperature=0, max_tokens=TOKENS, ignore_eos=True, detokenize=False
    )
    output = llm.generate({"prompt_token_ids": PROMPT}, sampling, use_tqdm=False)
    return list(output[0].outputs[0].token_ids)


@pytest.mark.parametrize("name", ["llama", "qwen3-moe"])
def test_a_tp2_and_a_pp2_replica_follow_the_trainer(name: str, tmp_path: Path) -> None:
    """Then one engine has a sync fail, and fills the other, which was set back to the start."""
    torch.manual_seed(0)
    model = trainer_model(CONFIGS[name] | {"initializer_range": 0.2})
    model.save_pretrained(tmp_path)
    initial = greedy(model)
    address, reset, broken, refill = (free_address() for _ in range(4))

    def work(rank: int) -> list[list[int]]:
        if rank < 2:
            first = {key: tensor.clone() for key, tensor in model.state_dict().items()}
            outputs = train(model, rank, address, 6)
            if rank == 0:
                restitch.connect(reset, rank=0, world_size=3, source=first).run()
            else:
                restitch.connect(broken, rank=0, world_size=3, source=first).close()
            return outputs
        llm = start_engine(tmp_path, *((2, 1) if rank == 2 else (1, 2)))
        try:
            llm.collective_rpc("restitch_connect", args=(address, 2 * rank - 2, 6))
            outputs = [generate(llm)]
            for _ in range(STEPS):
                llm.collective_rpc("restitch_receive")
                outputs.append(generate(llm))
            if rank == 2:
                llm.collective_rpc("restitch_connect", args=(broken, 1, 3))
                with pytest.raises(RuntimeError, match="rank 0 has closed"):
                    llm.collective_rpc("restitch_receive")
                llm.collective_rpc(
                    "restitch_connect", args=(refill, 0, 4), kwargs={"side": "source"}
                )
                llm.collective_rpc("restitch_send")
            else:
                llm.collective_rpc("restitch_connect", args=(reset, 1, 3))
                llm.collective_rpc("restitch_receive")
                assert generate(llm) == initial
                llm.collective_rpc("restitch_connect", args=(refill, 2, 4))
                llm.collective_rpc("restitch_receive", args=(True,))
            assert generate(llm) == outputs[-1]
            return outputs
        finally:
            llm.llm_engine.engine_core.shutdown()

    trained, _, *engines = Ranks(4, work, [[0, 1]]).results(limit=500)
    assert len({tuple(tokens) for tokens in (initial, *trained)}) == STEPS + 1
    assert engines == [[initial, *trained]] * 2


if __name__ == "__main__":
    main(__file__)
