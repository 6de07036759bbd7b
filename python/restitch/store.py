"""The store of one sync, a thread of rank 0. It relays bytes, holds meetings, and names the rank
at fault. A frame is two lengths, a JSON header and plain bytes: nothing is unpickled or run."""

import asyncio
import contextlib
import json
import socket
import struct
import threading
from typing import Any

from restitch.command import Json
from restitch.errors import Error, name_ranks

LENGTHS = struct.Struct("!IQ")
PROTOCOL = "restitch-sync 1"
_HELLO_BYTES = 1024


def frame(header: Json, body_bytes: int = 0) -> bytes:
    text = json.dumps(header, separators=(",", ":")).encode()
    return LENGTHS.pack(len(text), body_bytes) + text


class Store:
    """It ends with its first verdict, which every rank gets after all that came before it."""

    def __init__(self, host: str, port: int, size: int, grace: float) -> None:
        """`grace` is the seconds that a rank has to show that it is alive."""
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            listener = socket.create_server(address[:2], family=family, backlog=4096)
        except OSError as error:
            raise Error(f"rank 0 cannot listen on {host}:{port}: {error}", (0,)) from None
        self._size, self._grace = size, grace
        self._writers: dict[int, asyncio.StreamWriter] = {}
        self._present: set[int] = set()
        self._stage = ""
        self._arrived: dict[int, Any] = {}  # at the meeting of that stage
        self._answers: dict[int, bool] = {}  # to a roll call: whether the rank waits for a peer
        self._inquiry: asyncio.TimerHandle | None = None
        self._thread = threading.Thread(
            target=asyncio.run, args=(self._serve(listener),), name="restitch-store", daemon=True
        )
        self._thread.start()

    def join(self) -> None:
        self._thread.join(4 * self._grace)

    async def _serve(self, listener: socket.socket) -> None:
        self._decided, self._deserted = asyncio.Event(), asyncio.Event()
        self._server = await asyncio.start_server(self._attend, sock=listener, backlog=4096)
        await self._decided.wait()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._deserted.wait(), self._grace)

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        rank = None
        try:
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                lengths = LENGTHS.unpack(await reader.readexactly(LENGTHS.size))
                if rank is None and sum(lengths) > _HELLO_BYTES:
                    return
                header = json.loads(await reader.readexactly(lengths[0]))
                body = await reader.readexactly(lengths[1])
                if rank is not None:
                    self._handle(rank, header, body)
                elif (rank := self._admit(header, writer)) is None:
                    return
        except (OSError, EOFError, ValueError, LookupError, TypeError, asyncio.CancelledError):
            if rank is not None:
                self._decide(f"rank {rank} has died or lost its connection", [rank])
        finally:
            writer.close()
            self._present.discard(-1 if rank is None else rank)
            if self._decided.is_set() and not self._present:
                self._deserted.set()

    def _admit(self, hello: Json, writer: asyncio.StreamWriter) -> int | None:
        rank = int(hello["rank"])
        if self._decided.is_set() or len(self._writers) == self._size:
            return None
        if hello["protocol"] != PROTOCOL:
            fault = f"rank {rank} has another release of Restitch than rank 0"
        elif rank in self._writers:
            fault = f"two processes say that they are rank {rank}"
        elif not 0 <= rank < self._size:
            fault = f"rank {rank} is beyond the world_size of rank 0, which is {self._size}"
        else:
            writer.write(frame({"kind": "welcome"}))
            self._writers[rank] = writer
            self._present.add(rank)
            if len(self._writers) == self._size:
                self._server.close()
            return rank
        writer.write(frame({"kind": "verdict", "message": fault, "ranks": [rank]}))
        self._decide(fault, [rank])
        return None

    def _send(self, header: Json, body: bytes = b"", to: list[int] | None = None) -> None:
        """Rank 0 comes last: its process may end, and this thread with it, once it has heard."""
        head = frame(header, len(body))
        for rank in sorted(self._present if to is None else to, reverse=True):
            self._writers[rank].write(head + body)

    def _handle(self, rank: int, header: Json, body: bytes) -> None:
        if self._decided.is_set():
            return
        match header["kind"]:
            case "post":
                self._send({"kind": "post", "key": header["key"]}, body, header["to"])
            case "meet":
                self._meet(rank, header["stage"], header["value"])
            case "fail":
                self._decide(header["message"], header["ranks"])
            case "answer":
                self._answers[rank] = header["blocked"]
            case "suspect" if self._inquiry is None:
                if header["late"] and rank not in self._arrived:
                    return  # the meeting has just taken place
                self._answers = {}
                self._send({"kind": "roll call"})
                loop = asyncio.get_running_loop()
                self._inquiry = loop.call_later(self._grace, self._blame, rank, header)

    def _meet(self, rank: int, stage: str, value: Any) -> None:
        if self._arrived and stage != self._stage:
            other = min(self._arrived)
            return self._decide(
                f"rank {rank} wants to {stage}, but rank {other} to {self._stage}", [rank, other]
            )
        self._stage, self._arrived[rank] = stage, value
        if len(self._arrived) < self._size:
            return
        self._send({"kind": "met", "values": [self._arrived[r] for r in range(self._size)]})
        self._arrived = {}
        if self._inquiry is not None:
            self._inquiry.cancel()
            self._inquiry = None

    def _blame(self, witness: int, suspicion: Json) -> None:
        """Those that do not answer; or else those that are neither done nor held up by a peer."""
        stage, limit = suspicion["stage"], f"the time-out of {suspicion['timeout']:g} s"
        absent = [rank for rank in range(self._size) if rank not in self._arrived]
        if silent := sorted(self._present - set(self._answers)):
            self._decide(f"{name_ranks(silent)} hung: no answer within {limit}", silent)
        elif suspicion["late"] or suspicion["stalled"]:
            idle = [rank for rank in absent if not self._answers.get(rank)] or absent
            self._decide(f"{name_ranks(idle)} did not {stage} within {limit}", idle)
        else:
            self._decide(f"rank {witness} failed to {stage}: {suspicion['cause']}", [witness])

    def _decide(self, message: str, ranks: list[int]) -> None:
        if not self._decided.is_set():
            self._decided.set()
            self._server.close()
            self._send({"kind": "verdict", "message": message, "ranks": ranks})
