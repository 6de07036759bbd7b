"""What every rank sees when one dies, hangs, or brings the wrong thing."""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from support import Json, main, skip_without

skip_without("torch", "pytest", "restitch._native")

import pytest
import torch

import restitch
import restitch.gloo
import toys
from ranks import Ranks, free_address
from restitch.store import frame

TIMEOUT = 6


def die() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def freeze() -> None:
    os.kill(os.getpid(), signal.SIGSTOP)


def dawdle() -> None:
    time.sleep(1000)


def side_of(rank: int, trainers: int = 2) -> Json:
    if rank < trainers:
        return {"source": toys.sharded(toys.checkpoint(), trainers)}
    return {"target": toys.Engine(0, 1)}


@pytest.mark.parametrize(
    ("culprit", "fault", "midway"),
    [(2, die, False), (0, die, True), (1, freeze, True), (0, freeze, False)]
    + [(3, dawdle, False), (1, dawdle, True)],
)
def test_the_others_name_the_rank_and_recover(
    culprit: int, fault: Callable[[], None], midway: bool
) -> None:
    address, again = free_address(), free_address()
    survivors = [rank for rank in range(4) if rank != culprit]

    def work(rank: int) -> None:
        side = side_of(rank)
        sync = restitch.connect(address, rank=rank, world_size=4, timeout=TIMEOUT, **side)
        sync.run()
        if rank == culprit and midway:
            restitch.gloo.GlooRun.run = lambda _: fault()  # type: ignore[assignment,method-assign,return-value]
        elif rank == culprit:
            fault()
        began = time.monotonic()
        with pytest.raises(restitch.Error, match=f"rank {culprit} ") as caught:
            sync.run()
        assert time.monotonic() - began < 2 * TIMEOUT  # not a measure of speed: only that it ends
        assert caught.value.ranks == (culprit,) and caught.value.half_written == midway
        assert ("half written" in str(caught.value)) == midway
        with pytest.raises(restitch.Error, match=f"rank {culprit} "):
            sync.run()

        # On the same address, unless a frozen rank 0 still has that.
        side = {"source": toys.checkpoint(1)} if rank < 2 else side
        where = again if culprit == 0 else address
        restitch.connect(where, rank=survivors.index(rank), world_size=3, **side).run(check=True)
        assert rank < 2 or side["target"].holds(toys.checkpoint(1))

    Ranks(4, work, [[0, 1]]).results(lost=[culprit])


def errors_of(count: int, arguments: Callable[[int], Json], **common: Any) -> str:
    """The one error that `connect` raises on every rank."""
    address = free_address()

    def work(rank: int) -> str:
        given: Json = {"rank": rank, "world_size": count} | common | arguments(rank)
        with pytest.raises(restitch.Error) as caught:
            restitch.connect(address, **given)
        assert not caught.value.half_written
        return str(caught.value)

    first, *others = Ranks(count, work, [range(count)]).results()
    assert others == [first] * (count - 1)
    return str(first)


def test_a_rank_that_never_comes() -> None:
    message = errors_of(2, lambda _: {"source": {}}, world_size=3, timeout=3)
    assert message.startswith("rank 2 did not connect")
    with pytest.raises(restitch.Error, match="rank 0 did not answer"):
        restitch.connect(free_address(), rank=1, world_size=2, source={}, timeout=0.2)


@pytest.mark.parametrize(
    ("odd", "expected"),
    [
        ({"target": toys.Engine(0, 1, width=10)}, "rank 2: its loader refuses tensor 'embed'"),
        ({"target": {"q": torch.zeros(16, 10)}}, "rank 2: it has another model: tensor 'q'"),
        ({"target": {"other": torch.zeros(3)}}, "rank 2: it has another model: no tensor"),
        ({"source": toys.checkpoint(width=10)}, "rank 2 has another model: tensor 'embed'"),
        ({"source": {"q": 3}}, "rank 2: 'q' is a int"),
        ({"source": {"z": torch.zeros(2, dtype=torch.complex64)}}, "rank 2: tensor 'z' is complex"),
        ({"source": {"q": torch.zeros(16, 12, dtype=torch.uint16)}}, "no plan: rank 2"),
        ({}, "rank 2: give `source`, `target` or both"),
        ({"source": {}, "world_size": 5}, "rank 2 gave the world_size 5"),
        ({"source": {}, "buckets": 1}, "rank 2: `connect` has no option 'buckets'"),
        ({"source": {}, "strategy": "best"}, "no plan: options.strategy"),
    ],
)
def test_one_rank_brings_the_wrong_thing(odd: Json, expected: str) -> None:
    sides: list[Json] = [{"source": toys.checkpoint()}] * 2 + [odd, {"target": toys.Engine(0, 1)}]
    assert errors_of(4, sides.__getitem__).startswith(expected)


def test_a_trainer_with_a_tensor_less() -> None:
    def arguments(rank: int) -> Json:
        source = toys.sharded(toys.checkpoint(), 3)
        return {"source": {n: t for n, t in source.items() if (n, rank) != ("o", 1)}, "target": {}}

    assert "rank 1 has another model than rank 0" in errors_of(3, arguments)


def test_sides_must_not_share_memory() -> None:
    tensors = toys.checkpoint()
    assert "shares memory" in errors_of(1, lambda _: {"source": tensors, "target": tensors})


def test_the_store_listens_on_its_address_only_and_ignores_strangers() -> None:
    address, target = free_address(), {"w": torch.zeros(2)}
    port = int(address.split(":")[1])

    def trainer() -> None:
        restitch.connect(address, rank=0, world_size=2, source={"w": torch.ones(2)}).run()

    thread = threading.Thread(target=trainer, daemon=True)
    thread.start()
    while (probe := socket.socket()).connect_ex(("127.0.0.1", port)) != 0:
        probe.close()
        time.sleep(0.01)
    with open("/proc/net/tcp") as table, open("/proc/net/tcp6") as table6, probe:
        rows = [line.split() for line in (*table, *table6)]
    listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]
    assert listening == [f"0100007F:{port:04X}"]
    for nonsense in (b"GET / HTTP/1.1\r\n\r\n", frame({"kind": "fail"}), frame({"rank": []})):
        with socket.create_connection(("127.0.0.1", port)) as stranger:
            stranger.sendall(nonsense)
    restitch.connect(address, rank=1, world_size=2, target=target).run()
    thread.join()
    assert target["w"].tolist() == [1, 1]


if __name__ == "__main__":
    main(__file__)
