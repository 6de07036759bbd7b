"""python -m restitch.demo: two FSDP2 trainers sync into a tensor-parallel engine, on CPUs.

The engine is a toy with what makes real ones hard: gate and up fused in one parameter, other
cuts than the trainer's, another dtype, and a `load_weights` as its only description.
"""

import os
import socket
import tempfile
from collections.abc import Iterable

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import restitch

TRAINERS, ENGINES, STEPS = 2, 2, 3
WIDTH, INNER = 256, 1024


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Linear(WIDTH, INNER, bias=False)
        self.up = nn.Linear(WIDTH, INNER, bias=False)
        self.down = nn.Linear(INNER, WIDTH, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.as_tensor(self.down(nn.functional.silu(self.gate(x)) * self.up(x)))


class Engine(nn.Module):
    def __init__(self, rank: int) -> None:
        super().__init__()
        self.rank = rank
        self.gate_up = nn.Parameter(torch.zeros(2 * INNER // ENGINES, WIDTH, dtype=torch.bfloat16))
        self.down = nn.Parameter(torch.zeros(WIDTH, INNER // ENGINES, dtype=torch.bfloat16))

    def load_weights(self, weights: Iterable[tuple[str, torch.Tensor]]) -> None:
        for name, weight in weights:
            if name == "down.weight":
                self.down.data.copy_(weight.chunk(ENGINES, 1)[self.rank])
            else:
                half = self.gate_up.data.chunk(2)[name == "up.weight"]
                half.copy_(weight.chunk(ENGINES)[self.rank])

    @torch.no_grad()
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        gate, up = (x @ self.gate_up.float().T).chunk(2, 1)
        y = (nn.functional.silu(gate) * up) @ self.down.float().T
        dist.all_reduce(y)
        return y


def _train(address: str, rank: int, x: torch.Tensor) -> None:
    model = Model()
    fully_shard(model, mesh=init_device_mesh("cpu", (TRAINERS,)))
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    with restitch.connect(address, rank=rank, world_size=TRAINERS + ENGINES, source=model) as sync:
        for _ in range(STEPS):
            nn.functional.mse_loss(model(x), x).backward()
            optimizer.step()
            optimizer.zero_grad()
            sync.run(check=True)


def _serve(address: str, rank: int, x: torch.Tensor) -> None:
    engine = Engine(rank - TRAINERS)
    with restitch.connect(address, rank=rank, world_size=TRAINERS + ENGINES, target=engine) as sync:
        report = sync.report
        lines = [
            f"{TRAINERS} FSDP2 trainers (float32) to {ENGINES} engine ranks (bfloat16): a verified "
            f"plan moves {report['needed_bytes'] / 1e6:.2f} MB in {report['operations']} operations"
        ]
        for step in range(STEPS):
            result = sync.run(check=True)
            lines.append(
                f"step {step + 1}: synced in {result['measured_s'] * 1e3:.1f} ms "
                f"({result['predicted_s'] * 1e3:.1f} ms {report['origin']}), "
                f"{result['checked_bytes']} bytes checked, "
                f"the engine's loss is {nn.functional.mse_loss(engine(x), x):.3f}"
            )
    if engine.rank == 0:
        print(*lines, sep="\n")


def _process(rank: int, address: str, folder: str) -> None:
    """Each side has a default group of its own, as in a real job."""
    trains = rank < TRAINERS
    torch.set_num_threads(1)
    torch.manual_seed(0)
    dist.init_process_group(
        "gloo",
        init_method=f"file://{folder}/{'trainers' if trains else 'engine'}",
        rank=rank if trains else rank - TRAINERS,
        world_size=TRAINERS if trains else ENGINES,
    )
    (_train if trains else _serve)(address, rank, torch.randn(64, WIDTH))
    dist.destroy_process_group()


def main() -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with socket.socket() as holder, tempfile.TemporaryDirectory() as folder:
        # While the port is bound, the kernel gives it to no one else, and rank 0 can listen on it.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        torch.multiprocessing.spawn(_process, (address, folder), TRAINERS + ENGINES)  # type: ignore[attr-defined,no-untyped-call]


if __name__ == "__main__":
    main()
