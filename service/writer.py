"""The one writer: it commits all that is waiting in a single transaction."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection

from service import store
from service.database import Database
from service.metrics import Metrics

T = TypeVar("T")


class Writer:
    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database, self._metrics = database, metrics
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="writer")
        self._waiting: list[tuple[store.Write, asyncio.Future[bool]]] = []
        self._task: asyncio.Task[None] | None = None

    async def save(self, write: store.Write) -> bool:
        """True once the write is committed; False if its controller has changed meanwhile."""
        saved = asyncio.get_running_loop().create_future()
        self._waiting.append((write, saved))
        if self._task is None:
            self._task = asyncio.create_task(self._drain())
        return bool(await saved)

    async def transact(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a transaction of its own, with no other writer beside it."""

        def run() -> T:
            with self._metrics.commit_seconds.time(), self._database.writing() as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)

    def close(self) -> None:
        self._thread.shutdown()

    async def _drain(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            try:
                results = await self.transact(partial(store.save, writes=[w for w, _ in group]))
            except Exception as error:
                for _, saved in group:
                    saved.set_exception(error)
            else:
                for (_, saved), result in zip(group, results, strict=True):
                    saved.set_result(result)
        self._task = None
