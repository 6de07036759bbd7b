"""One rank's connection to the store. No call waits longer than the time-out."""

import collections
import contextlib
import json
import socket
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from restitch.command import Json
from restitch.errors import Error
from restitch.store import LENGTHS, PROTOCOL, Store, frame


class Verdict(Error):
    """What the store has told every rank. It ends the team."""


def pack(value: object) -> bytes:
    return zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 1)


def unpack(data: bytes) -> Any:
    return json.loads(zlib.decompress(data))


def _split(address: str) -> tuple[str, int]:
    host, _, port = str(address).removeprefix("tcp://").rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise Error(f"the address must be HOST:PORT, such as 127.0.0.1:29600, not {address!r}")
    return host.strip("[]"), int(port)


class Team:
    def __init__(self, address: str, rank: int, size: int, timeout: float) -> None:
        if not 0 <= rank < size or not 0 < timeout < 1e6:
            raise Error(
                f"need 0 <= rank < world_size and a timeout above 0 and below 1e6 s, "
                f"not rank {rank} of {size} and {timeout} s"
            )
        self.rank, self.size, self.timeout = rank, size, timeout
        self._grace = min(2.0, timeout / 8)
        self.patience = timeout - 2 * self._grace  # leaves time to find who is at fault
        self.on_verdict: Callable[[], None] = lambda: None
        self.is_blocked: Callable[[], bool] = lambda: False  # by a peer, in a transfer
        self._changed = threading.Condition()
        self._sending = threading.Lock()
        self._posts: dict[str, bytes] = {}
        self._meetings = collections.deque[list[Any]]()
        self._verdict: tuple[str, tuple[int, ...]] | None = None
        self.began = time.monotonic()
        host, port = _split(address)
        self._store = Store(host, port, size, self._grace) if rank == 0 else None
        first = self._enter(host, port)
        self.own_address: str = self._socket.getsockname()[0]
        self._take(first, b"")
        threading.Thread(target=self._listen, name="restitch-team", daemon=True).start()

    def _enter(self, host: str, port: int) -> Json:
        """Tries until rank 0 listens: it may start late, or still be ending an earlier sync."""
        while True:
            left = self.began + self.timeout - time.monotonic()
            try:
                with contextlib.ExitStack() as unless_welcome:
                    self._socket = socket.create_connection((host, port), max(left, 0.1))
                    unless_welcome.enter_context(self._socket)
                    self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._socket.sendall(frame({"protocol": PROTOCOL, "rank": self.rank}))
                    header, _ = self._receive(most=4096)
                    if header["kind"] not in ("welcome", "verdict"):
                        raise ValueError("something else listens there")
                    self._socket.settimeout(self.timeout)
                    unless_welcome.pop_all()
                    return header
            except (OSError, EOFError, ValueError, LookupError, TypeError) as error:
                if time.monotonic() + 0.05 > self.began + self.timeout:
                    raise Error(
                        f"rank 0 did not answer on {host}:{port} within the time-out of "
                        f"{self.timeout:g} s ({error})",
                        (0,),
                    ) from None
                time.sleep(0.05)

    def _receive(self, most: int | None = None) -> tuple[Json, bytes]:
        """With `most`, this is the first frame, which must be short and come soon."""

        def exactly(count: int) -> bytes:
            data = bytearray(count)
            rest = memoryview(data)
            while rest:
                try:
                    got = self._socket.recv_into(rest)
                except TimeoutError as error:
                    if most is None and error.errno is None:
                        continue
                    raise
                if got == 0:
                    raise EOFError("the connection was closed")
                rest = rest[got:]
            return bytes(data)

        lengths = LENGTHS.unpack(exactly(LENGTHS.size))
        if most is not None and sum(lengths) > most:
            raise ValueError("something else listens there")
        return json.loads(exactly(lengths[0])), exactly(lengths[1])

    def _listen(self) -> None:
        with self._socket:
            try:
                while self._verdict is None:
                    self._take(*self._receive())
            except (OSError, EOFError, ValueError):
                self._conclude("rank 0 has died or lost its connection", [0])

    def _take(self, header: Json, body: bytes) -> None:
        if header["kind"] == "verdict":
            self._conclude(header["message"], header["ranks"])
        elif header["kind"] == "roll call":
            self._send({"kind": "answer", "blocked": self.is_blocked()})
        with self._changed:
            if header["kind"] == "post":
                self._posts[header["key"]] = body
            elif header["kind"] == "met":
                self._meetings.append(header["values"])
            self._changed.notify_all()

    def _conclude(self, message: str, ranks: Sequence[int]) -> None:
        with self._changed:
            self._verdict = self._verdict or (message, tuple(ranks))
            self._changed.notify_all()
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self.on_verdict()

    def _send(self, header: Json, body: bytes = b"") -> None:
        """A failure shows in the next wait."""
        with self._sending, contextlib.suppress(OSError):
            self._socket.sendall(frame(header, len(body)) + body)

    def _wait(self, ready: Callable[[], object], until: float) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: ready() or self._verdict, until - time.monotonic())
            if not ready() and self._verdict:
                raise Verdict(*self._verdict)
            return bool(ready())

    def _wait_on_store(self, ready: Callable[[], object]) -> None:
        if not self._wait(ready, time.monotonic() + 2 * self._grace):
            self._conclude(f"rank 0 hung: no answer within the time-out of {self.timeout:g} s", [0])
            self._wait(ready, 0)

    def _suspect(self, stage: str, late: bool, stalled: bool = False, cause: str = "") -> None:
        found = {"late": late, "stalled": stalled, "cause": cause, "timeout": self.timeout}
        self._send({"kind": "suspect", "stage": stage} | found)

    def meet(self, stage: str, value: object = None, since: float | None = None) -> list[Any]:
        """Waits for all ranks, and returns their values. `stage` completes "did not ..."."""
        self._send({"kind": "meet", "stage": stage, "value": value})
        if not self._wait(lambda: self._meetings, (since or time.monotonic()) + self.patience):
            self._suspect(stage, late=True)
            self._wait_on_store(lambda: self._meetings)
        return self._meetings.popleft()

    def post(self, key: str, data: bytes, to: list[int] | None = None) -> None:
        """To every rank by default. It has arrived by the end of the next meeting."""
        self._send({"kind": "post", "key": key, "to": to}, data)

    def take(self, key: str) -> bytes:
        return self._posts.pop(key)

    def read(self, key: str) -> bytes:
        """Waits for a post, and leaves it there."""
        if not self._wait(lambda: key in self._posts, time.monotonic() + self.patience):
            raise TimeoutError(f"no rank has posted {key}")
        return self._posts[key]

    def gather(self, stage: str, data: bytes) -> list[bytes]:
        """Empty but on rank 0."""
        self.post(f"{stage} {self.rank}", data, [0])
        self.meet(stage)
        return [self.take(f"{stage} {rank}") for rank in range(self.size) if self.rank == 0]

    def merge(self, stage: str, value: object, combine: Callable[[list[Any]], object]) -> Any:
        """Rank 0 combines the values of all ranks, and all get the result."""
        if values := self.gather(stage, pack(value)):
            self.post(stage, pack(combine([unpack(data) for data in values])))
        self.meet(stage)
        return unpack(self.take(stage))

    def break_down(self, stage: str, cause: BaseException, stalled: bool = False) -> NoReturn:
        """For a failure that another rank has probably caused."""
        self._suspect(stage, late=False, stalled=stalled, cause=str(cause))
        self._wait_on_store(lambda: False)
        raise AssertionError("a verdict has been raised")

    def leave(self, message: str, ranks: Sequence[int] = ()) -> None:
        """Ends the team for all. An earlier verdict stands."""
        self._send({"kind": "fail", "message": message, "ranks": list(ranks or [self.rank])})
        with contextlib.suppress(Verdict):
            self._wait_on_store(lambda: False)
        if self._store is not None:
            self._store.join()

    @contextlib.contextmanager
    def sharing_errors(self) -> Iterator[None]:
        """What is raised within becomes the verdict. An Error with no `ranks` blames this one."""
        try:
            yield
        except BaseException as error:
            ranks = error.ranks if isinstance(error, Error) else ()
            cause = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            self.leave(cause if ranks else f"rank {self.rank}: {cause}", ranks)
            if not isinstance(error, Exception):
                raise
            assert self._verdict is not None
            raise Verdict(*self._verdict) from None if isinstance(error, Verdict) else error
