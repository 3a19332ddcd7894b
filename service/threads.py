"""The threads on which blocking work runs, so that the event loop stays free."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from service.storage.database import Database

T = TypeVar("T")
P = ParamSpec("P")

READING_THREADS = 6
WRITING_THREADS = 4
# Threads share one core, so more only help a short task to get past long ones.
COMPUTING_THREADS = 64


class ThreadPools:
    """Runs reads, writes and computations, each in its own pool so that none starves another."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._readers = ThreadPoolExecutor(READING_THREADS, "read")
        self._writers = ThreadPoolExecutor(WRITING_THREADS, "write")
        self._computers = ThreadPoolExecutor(COMPUTING_THREADS, "compute")

    async def read(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **keywords: P.kwargs
    ) -> T:
        """Call `work` with a connection for reading, and return its result."""

        def run() -> T:
            with self.database.reading() as connection:
                return work(connection, *args, **keywords)

        return await asyncio.wrap_future(self._readers.submit(run))

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **keywords: P.kwargs
    ) -> T:
        """Call `work` in a transaction of its own, and return its result once that commits."""

        def run() -> T:
            with self.database.writing() as connection:
                return work(connection, *args, **keywords)

        return await asyncio.wrap_future(self._writers.submit(run))

    async def compute(self, work: Callable[P, T], *args: P.args, **keywords: P.kwargs) -> T:
        """Call `work`, which is given no connection, and return its result."""
        return await asyncio.wrap_future(self._computers.submit(work, *args, **keywords))

    def close(self) -> None:
        for pool in (self._computers, self._writers, self._readers):
            pool.shutdown()
