"""An HTTP server that slows down under too much concurrency, and works on for those who left."""

import asyncio
import heapq
import itertools
import math
import random
from typing import Any

ANSWER = b"HTTP/1.1 200 OK\r\nCache-Control: max-age=60\r\nContent-Length: 0\r\n\r\n"
ERROR = b"HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n"
# The handshake in RFC 6455, section 1.3.
WEBSOCKET = b"Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-"
UPGRADE = (
    b"GET / HTTP/1.1\r\nHost: localhost\r\n%bKey: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n" % WEBSOCKET
)
UPGRADED = b"HTTP/1.1 101 OK\r\n%bAccept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n" % WEBSOCKET
POLL_SECONDS = 20.0
SOONEST = 0.002  # seconds: event loops keep time in milliseconds


class Backend:
    """A request waits on an upstream, and then shares `cores` with the others. Past that number
    they also get in each other's way, as threads do. `/poll` only waits.

    It only keeps time, so that the machine's own speed plays no part.
    """

    def __init__(self, cores: int, work: float, seed: int) -> None:
        self.cores, self.work, self._random = cores, work, random.Random(seed)
        self.upstream = 0.0  # seconds
        self.fails_after: float | None = None  # seconds, as when its database is away
        self._progress = 0.0  # the seconds of work that any one request has had, since the start
        self._due: list[tuple[float, int, asyncio.Transport]] = []
        self._order = itertools.count()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def working(self) -> int:
        return len(self._due)

    async def start(self, port: int = 0) -> int:
        self._loop = asyncio.get_running_loop()
        self._then = self._loop.time()
        listen = self._loop.create_server
        self.server = await listen(lambda: _Connection(self), "127.0.0.1", port, backlog=1024)
        return self.server.sockets[0].getsockname()[1]

    def take(self, request: bytes, transport: asyncio.Transport) -> None:
        later, about = self._loop.call_later, self._random.uniform(0.5, 1.5)
        if b"websocket" in request:
            transport.write(UPGRADED)
        elif self.fails_after:
            later(self.fails_after, _send, transport, ERROR)
        elif request.startswith(b"GET /poll"):
            later(POLL_SECONDS * about, _send, transport, ANSWER)
        else:
            later(self.upstream * about, self._advance, transport)

    def _advance(self, newcomer: asyncio.Transport | None = None) -> None:
        now = self._loop.time()
        self._progress, self._then = self._progress + (now - self._then) * self._speed(), now
        while self._due and self._due[0][0] <= self._progress:
            _send(heapq.heappop(self._due)[2], ANSWER)
        if newcomer:
            due = self._progress + self.work * self._random.uniform(0.5, 1.5)
            heapq.heappush(self._due, (due, next(self._order), newcomer))
        if self._timer:
            self._timer.cancel()
        if self._due:
            wait = (self._due[0][0] - self._progress) / self._speed()
            self._timer = self._loop.call_later(max(wait, SOONEST), self._advance)

    def _speed(self) -> float:
        crowding = max(self.working / self.cores, 1)
        return 1 / crowding / math.hypot(1, (crowding - 1) / 2)


def _send(transport: asyncio.Transport, answer: bytes) -> None:
    if not transport.is_closing():
        transport.write(answer)


class _Connection(asyncio.Protocol):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        if data.endswith(b"\r\n\r\n"):
            self._backend.take(data, self._transport)
