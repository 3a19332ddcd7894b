"""A closed loop of requests over plain sockets, light enough not to be what is measured."""

import asyncio
import itertools
import json
import time
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

import uvloop

CONNECTIONS = 64

Call = tuple[str, str, object]  # a method, a path and a body


def rate(url: str, rounds: Iterable[list[Call]], seconds: float) -> float:
    """Send rounds of calls for up to `seconds`, and return how many were finished a second.

    One connection makes a round's calls in order. Any failure raises.
    """
    return uvloop.run(_measure(url, iter(rounds), seconds))


async def _measure(url: str, rounds: Iterator[list[Call]], seconds: float) -> float:
    address, started, done = urlsplit(url), time.perf_counter(), itertools.count()

    async def one_connection() -> None:
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for calls in rounds:
            for method, path, body in calls:
                content = json.dumps(body)
                writer.write(
                    f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n"
                    f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
                    f"{content}".encode()
                )
                head = await reader.readuntil(b"\r\n\r\n")
                length = head.partition(b"content-length: ")[2].partition(b"\r")[0]
                answer = await reader.readexactly(int(length))
                if not head.startswith(b"HTTP/1.1 20"):
                    raise RuntimeError(f"{method} {path}: {head[9:12]!r} {answer!r}")
            next(done)
            if time.perf_counter() - started > seconds:
                break
        writer.close()

    await asyncio.gather(*(one_connection() for _ in range(CONNECTIONS)))
    return next(done) / (time.perf_counter() - started)
