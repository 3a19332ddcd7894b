"""Where blocking work runs. Each sort has threads of its own, so that none can starve another."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from service.storage.database import Database

T = TypeVar("T")
P = ParamSpec("P")

READERS = 6
LONE_WRITERS = 4
# Threads share one core, so more only help a short task to get past long ones.
COMPUTERS = 64


class Threads:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._readers = ThreadPoolExecutor(READERS, "read")
        self._writers = ThreadPoolExecutor(LONE_WRITERS, "write")
        self._computers = ThreadPoolExecutor(COMPUTERS, "compute")

    async def read(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **keywords: P.kwargs
    ) -> T:
        def run() -> T:
            with self.database.reading() as connection:
                return work(connection, *args, **keywords)

        return await asyncio.wrap_future(self._readers.submit(run))

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **keywords: P.kwargs
    ) -> T:
        """In a transaction of its own."""

        def run() -> T:
            with self.database.writing() as connection:
                return work(connection, *args, **keywords)

        return await asyncio.wrap_future(self._writers.submit(run))

    async def compute(self, work: Callable[P, T], *args: P.args, **keywords: P.kwargs) -> T:
        return await asyncio.wrap_future(self._computers.submit(work, *args, **keywords))

    def close(self) -> None:
        for pool in (self._computers, self._writers, self._readers):
            pool.shutdown()
