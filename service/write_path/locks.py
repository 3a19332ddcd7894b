"""A lock for each controller, which PUTs, dry runs and GETs of it take."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from service.write_path.queues import Overloaded

MOST_WAITING_FOR_A_LOCK = 100


class ControllerLocks:
    """Lets one request at a time work on each controller, within this process.

    Describing or revising a controller can be slow. Without this, many requests for one controller
    could occupy all the shared threads. Correctness does not rest on it: the database has its own
    locks.
    """

    def __init__(self) -> None:
        self._locks: dict[str, asyncio.Lock] = {}
        self._waiting: Counter[str] = Counter()

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        """Wait for the controller's lock, or raise `Overloaded` if too many are waiting already."""
        if self._waiting[name] >= MOST_WAITING_FOR_A_LOCK:
            raise Overloaded(f"too many requests are waiting for {name} already")
        self._waiting[name] += 1
        try:
            async with self._locks.setdefault(name, asyncio.Lock()):
                yield
        finally:
            self._waiting[name] -= 1
            if not self._waiting[name]:
                del self._waiting[name], self._locks[name]
