"""A tiny checkpoint, and an engine that loads it as real ones do."""

from collections.abc import Iterable

import torch
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

VOCABULARY, PADDED, WIDTH, EXPERTS = 30, 32, 12, 4


def checkpoint(seed: int = 0, width: int = WIDTH) -> dict[str, torch.Tensor]:
    shapes = {"embed": (VOCABULARY, width), "q": (16, width), "k": (8, width), "o": (width, 16)}
    shapes |= {f"experts.{e}": (8, width) for e in range(EXPERTS)}
    generator = torch.Generator().manual_seed(seed)
    tensors = {name: torch.randn(shape, generator=generator) for name, shape in shapes.items()}
    return tensors | {"norm": torch.randn(width, generator=generator)}


def sharded(tensors: dict[str, torch.Tensor], ranks: int) -> dict[str, torch.Tensor]:
    mesh = init_device_mesh(next(iter(tensors.values())).device.type, (ranks,))
    return {
        name: distribute_tensor(tensor, mesh, [Shard(0)], src_data_rank=None)
        for name, tensor in tensors.items()
    }


class Engine(nn.Module):
    """Fuses q and k, pads the vocabulary, and stacks its experts transposed. It starts as NaN."""

    def __init__(self, rank: int, tp: int, width: int = WIDTH) -> None:
        super().__init__()
        self.rank, self.tp = rank, tp

        def parameter(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.full(shape, torch.nan, dtype=torch.bfloat16), False)

        self.embed, self.qk = parameter(PADDED // tp, width), parameter(24 // tp, width)
        self.o, self.norm = parameter(width, 16 // tp), parameter(width)
        self.experts = parameter(EXPERTS, width, 8 // tp)

    def load_weights(self, weights: Iterable[tuple[str, torch.Tensor]]) -> None:
        for name, weight in weights:
            self.load_one(name, weight)

    def load_one(self, name: str, weight: torch.Tensor) -> None:
        if name == "embed":
            rows = weight[self.rank * len(self.embed) :][: len(self.embed)]
            self.embed[: len(rows)] = rows
            self.embed[len(rows) :].fill_(0)
        elif name in ("q", "k"):
            part = self.qk[: 16 // self.tp] if name == "q" else self.qk[16 // self.tp :]
            part.copy_(weight.chunk(self.tp)[self.rank])
        elif name == "o":
            self.o.copy_(weight.chunk(self.tp, 1)[self.rank])
        elif name == "norm":
            self.norm.copy_(weight)
        else:
            self.experts[int(name.split(".")[1])] = weight.chunk(self.tp)[self.rank].T

    def holds(self, tensors: dict[str, torch.Tensor]) -> bool:
        """Whether it equals an engine that has loaded them itself."""
        loaded = type(self)(self.rank, self.tp)
        loaded.load_weights((name, tensor.clone()) for name, tensor in tensors.items())
        return all(torch.equal(getattr(self, n).cpu(), p) for n, p in loaded.named_parameters())
