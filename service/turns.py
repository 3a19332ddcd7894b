"""One request at a time for each controller, so that none can take all of the shared threads."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from service.queues import Overloaded

MOST_IN_LINE = 100


class Turns:
    def __init__(self) -> None:
        self._locks: dict[str, asyncio.Lock] = {}
        self._in_line: Counter[str] = Counter()

    @asynccontextmanager
    async def of(self, name: str) -> AsyncIterator[None]:
        if self._in_line[name] >= MOST_IN_LINE:
            raise Overloaded(f"too many requests are waiting for {name} already")
        self._in_line[name] += 1
        try:
            async with self._locks.setdefault(name, asyncio.Lock()):
                yield
        finally:
            self._in_line[name] -= 1
            if not self._in_line[name]:
                del self._in_line[name], self._locks[name]
