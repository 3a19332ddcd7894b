"""Visitors who each ask for one page, on a connection of their own, and wait only so long."""

import asyncio
import itertools
import random
import socket
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

PATIENCE = 5.0
LEFT = 0  # in place of a status


class Stream(NamedTuple):
    """Visitors of one kind. Times are seconds from the start."""

    name: str
    start: float
    seconds: float
    rate: float  # a second, at random
    paths: Sequence[str] = ("/index.php",)
    patience: float = PATIENCE
    # Some leave with a reset, some close their sending side after asking, and a check never asks.
    habit: Literal["plain", "resets", "half-closes", "only connects"] = "plain"
    method: str = "GET"


class Page(NamedTuple):
    stream: str
    asked_at: float
    seconds: float
    status: int


def send(port: int, streams: Sequence[Stream], seed: int) -> list[Page]:
    """The same seed sends the same visitors. Each has an address of its own, on loopback."""
    draws, pages, arrivals = random.Random(seed), list[Page](), []
    for stream in streams:
        gaps = (draws.expovariate(stream.rate) for _ in itertools.count())
        for offset in itertools.takewhile(float(stream.seconds).__gt__, itertools.accumulate(gaps)):
            arrivals.append((stream.start + offset, stream, draws.choice(stream.paths)))
    begin = time.monotonic()

    async def visit(number: int, stream: Stream, path: str) -> None:
        asked_at, status = time.monotonic() - begin, LEFT
        with socket.socket() as connection, suppress(OSError):
            connection.setblocking(False)
            connection.bind((f"127.1.{number // 250 % 250}.{number % 250 + 1}", 0))
            async with asyncio.timeout(stream.patience):
                await asyncio.get_running_loop().sock_connect(connection, ("127.0.0.1", port))
                if stream.habit == "only connects":
                    return
                status = await _fetch(connection, stream, path)
        pages.append(Page(stream.name, asked_at, time.monotonic() - begin - asked_at, status))

    async def arrive() -> None:
        async with asyncio.TaskGroup() as visits:
            for number, (at, stream, path) in enumerate(sorted(arrivals)):
                await asyncio.sleep(begin + at - time.monotonic())
                visits.create_task(visit(number, stream, path))

    asyncio.run(arrive())
    return pages


async def _fetch(connection: socket.socket, stream: Stream, path: str) -> int:
    request = f"{stream.method} {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    connection.send(request.encode())
    if stream.habit == "resets":
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    if stream.habit == "half-closes":
        connection.shutdown(socket.SHUT_WR)
    answer = b""
    while received := await asyncio.get_running_loop().sock_recv(connection, 2**16):
        answer += received
    return int(answer[9:12] or LEFT)
