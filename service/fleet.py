"""The write path. Each controller takes its requests in order, and answers after the commit."""

import asyncio
import secrets
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection

from controllers import registry
from controllers.controller import Controller
from controllers.shapes import SEED_LIMIT, Json
from service import store
from service.batch import Batch, Job, compute
from service.database import Database
from service.metrics import Metrics
from service.writer import Writer

T = TypeVar("T")

# Several seconds of work. A caller that would wait longer is better told to come back.
MOST_WAITING = 10_000
# Of cached controllers, by the length of their stored state plus a share for the objects. One that
# has dropped out is read again from the database.
CACHE_BYTES = 2**28
CONTROLLER_OVERHEAD = 16_000


class Overloaded(Exception):
    pass


class Fleet:
    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database, self._metrics = database, metrics
        self._writer = Writer(database, metrics)
        self._queues: dict[str, list[tuple[Job, asyncio.Future[Json]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._cache: OrderedDict[str, store.Stored] = OrderedDict()
        self._cached_bytes = self._waiting = 0
        metrics.waiting.set_function(lambda: self._waiting)

    async def put(self, name: str, body: object) -> tuple[bool, Json]:
        """Create or revise a controller. Returns whether it is new, and its description."""
        stored, revised = await self._read(partial(_revised, name=name, body=body))

        def write(connection: Connection) -> bool:
            with suppress(store.NotFound):
                if stored and store.version_of(connection, name) == (stored.id, stored.version):
                    return _put(connection, name, stored, revised)
            # It is new, or has moved on since it was read.
            return _put(connection, name, *_revised(connection, name, body))

        unchanged = stored is not None and revised.spec == stored.controller.spec
        created = not unchanged and await self._writer.transact(write)
        return created, await self._read(partial(store.describe, name=name))

    async def rehearse(self, name: str, body: object) -> None:
        """Raise what `put` would, and store nothing."""
        await self._read(partial(_revised, name=name, body=body))

    async def delete(self, name: str) -> None:
        await self._writer.transact(lambda connection: store.remove(connection, name))
        self._uncache(name)

    async def decide(self, name: str, body: object) -> Json:
        return await self._submit(name, Job(body))

    async def reward(self, name: str, decision_id: str, body: object) -> Json:
        return await self._submit(name, Job(body, reward_for=decision_id))

    async def _submit(self, name: str, job: Job) -> Json:
        if self._waiting >= MOST_WAITING:
            raise Overloaded(f"{MOST_WAITING} requests are waiting already")
        if name not in self._queues:
            self._queues[name] = []
            task = asyncio.create_task(self._serve(name))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._queues[name].append((job, answer))
        self._waiting += 1
        return await answer

    async def close(self) -> None:
        await asyncio.gather(*self._tasks)
        self._writer.close()

    async def _serve(self, name: str) -> None:
        while jobs := self._queues[name]:
            self._queues[name] = []
            try:
                outcomes = await self._commit(name, [job for job, _ in jobs])
            except Exception as error:
                outcomes = [error] * len(jobs)
            self._waiting -= len(jobs)
            for (_, answer), outcome in zip(jobs, outcomes, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)
        del self._queues[name]

    async def _commit(self, name: str, jobs: Sequence[Job]) -> list[Json | Exception]:
        # Out of the cache while it is ahead of the database, so that any failure drops it.
        cached = self._uncache(name)

        def under_lock(connection: Connection) -> Batch:
            batch = compute(connection, name, None, jobs)
            store.save(connection, [batch.write] if batch.write else [])
            return batch

        batch = await self._read(partial(compute, name=name, cached=cached, jobs=jobs))
        if batch.write and not await self._writer.save(batch.write):
            self._metrics.conflicts.inc()
            batch = await self._writer.transact(under_lock)
        if batch.write:
            batch.stored.version += len(batch.write.events)
            policy = batch.stored.controller.spec.policy
            for event in batch.write.events:
                self._metrics.committed[event.type].labels(policy).inc()
        self._cache[name] = batch.stored
        self._cached_bytes += batch.stored.state_size + CONTROLLER_OVERHEAD
        while self._cached_bytes > CACHE_BYTES:
            self._uncache(next(iter(self._cache)))
        return batch.outcomes

    async def _read(self, work: Callable[[Connection], T]) -> T:
        """Off the event loop, and outside any transaction."""

        def run() -> T:
            with self._database.reading() as connection:
                return work(connection)

        return await asyncio.to_thread(run)

    def _uncache(self, name: str) -> store.Stored | None:
        if stored := self._cache.pop(name, None):
            self._cached_bytes -= stored.state_size + CONTROLLER_OVERHEAD
        return stored


def _put(
    connection: Connection, name: str, stored: store.Stored | None, revised: Controller[Any]
) -> bool:
    if stored is None:
        store.create(connection, name, revised)
    elif revised.spec != stored.controller.spec:
        store.save_spec(connection, store.Stored(stored.id, stored.version, revised))
    return stored is None


def _revised(
    connection: Connection, name: str, body: object
) -> tuple[store.Stored | None, Controller[Any]]:
    """What is stored under the name, and the controller that the spec would make of it."""
    try:
        stored = store.load(connection, name)
    except store.NotFound:
        return None, registry.create(body, secrets.randbelow(SEED_LIMIT))
    revised = registry.create(body, stored.controller.spec.seed)
    revised.inherit(stored.controller)
    return stored, revised
