"""The write path: compute outside any transaction, and answer once the version check commits."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from service.batch import Batch, Job, compute
from service.cache import Cache
from service.loaded import Loaded
from service.metrics import Metrics
from service.queues import Outcomes, Overloaded, Queues
from service.storage import store
from service.threads import Threads
from service.writer import Writer

# Lost races before a controller's lock is taken, which on SQLite holds up every other writer.
TRIES_WITHOUT_A_LOCK = 2
LONGEST_UNDER_SQLITES_LOCK = 0.5  # seconds
# A batch of a quick policy up to this size is computed on the event loop itself.
QUICK_JOBS = 32
QUICK_BYTES = 4096  # of each request


class Fleet:
    def __init__(self, threads: Threads, metrics: Metrics) -> None:
        self._threads, self._metrics = threads, metrics
        self._writer = Writer(threads.database, metrics)
        self._cache = Cache()
        self._queues = Queues(self._run)
        self.submit = self._queues.submit
        metrics.waiting.set_function(lambda: self._queues.waiting)
        metrics.cache_bytes.set_function(lambda: self._cache.bytes)

    async def close(self) -> None:
        await self._queues.drain()
        self._writer.close()

    async def _run(self, name: str, jobs: Sequence[Job]) -> Outcomes:
        batch = await self._commit(name, jobs)
        if batch.write:
            batch.loaded.committed(batch.write)
            self._metrics.count(batch)
        self._cache.put(name, batch.loaded)
        return batch.outcomes

    async def _commit(self, name: str, jobs: Sequence[Job]) -> Batch:
        cached = self._cache.take(name)
        if cached and all(
            not j.rewards or ("decision", j.rewards) in cached.awaiting for j in jobs
        ):
            # The usual case reads nothing: the commit itself proves that the cache was current and
            # the ids new. A refusal or a repeated answer has no commit, and so needs the read.
            batch = await self._compute(cached, jobs, cached.awaiting)
            if batch.write:
                if len(batch.write.events) == len(jobs) and await self._save(batch.write):
                    return batch
                cached = None

        for _ in range(TRIES_WITHOUT_A_LOCK):
            row, known = await self._threads.read(_fetch, name, cached, jobs)
            if row or not cached:
                cached = await self._threads.compute(Loaded.from_row, row)
            started = time.monotonic()
            batch = await self._compute(cached, jobs, known)
            took = time.monotonic() - started
            if not batch.write or await self._save(batch.write):
                return batch
            cached = None
        if self._threads.database.is_sqlite and took > LONGEST_UNDER_SQLITES_LOCK:
            raise Overloaded(f"another replica keeps changing {name} first")
        return await self._threads.write(_under_lock, name, jobs)

    async def _compute(self, loaded: Loaded, jobs: Sequence[Job], known: store.Known) -> Batch:
        small = len(jobs) <= QUICK_JOBS and all(job.size <= QUICK_BYTES for job in jobs)
        if small and loaded.controller.policy.quick:
            # The driver gives up the interpreter at every row, and would have to win it back from
            # this. Nothing is lost by waiting: the answer needs the next commit anyway.
            await self._writer.between_commits.wait()
            return compute(loaded, jobs, known)
        return await self._threads.compute(compute, loaded, jobs, known)

    async def _save(self, write: store.Write) -> bool:
        if not (saved := await self._writer.save(write)):
            self._metrics.conflicts.inc()
        return saved


def _fetch(
    connection: Connection, name: str, cached: Loaded | None, jobs: Sequence[Job]
) -> tuple[Any, store.Known]:
    """The controller's row, unless the cache is current, and the events that the jobs name."""
    if cached and cached.head == store.head_of(connection, name):
        row, controller_id = None, cached.head.id
    else:
        row = store.row_of(connection, name)
        controller_id = row.id
    ids = {id for job in jobs if (id := job.id)}
    return row, store.events_about(connection, controller_id, ids)


def _under_lock(connection: Connection, name: str, jobs: Sequence[Job]) -> Batch:
    store.head_of(connection, name, lock=True)
    row, known = _fetch(connection, name, None, jobs)
    batch = compute(Loaded.from_row(row), jobs, known)
    if batch.write:
        store.save(connection, [batch.write])
    return batch
