"""A bounded queue for each controller, so that its requests are taken in order and in batches."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from controllers.shapes import Json
from service.write_path.batch import Job

# Several seconds of work. A caller that would wait longer is better told to come back.
MOST_WAITING = 10_000
MOST_WAITING_BYTES = 2**25
# Of both limits, so that one stuck controller leaves room for the others.
ONE_CONTROLLERS_SHARE = 0.25

Outcomes = list[Json | Exception]


class Overloaded(Exception):
    """The service cannot take this request now. Nothing was changed, and it may be sent again."""


class _Queue:
    """The jobs that wait for one controller, each with the future of its answer."""

    def __init__(self) -> None:
        self.entries: list[tuple[Job, asyncio.Future[Json]]] = []
        self.bytes = 0


class JobQueues:
    """Queues jobs by controller, and passes each controller's jobs to `run` in batches.

    One controller has one batch under way at a time, and different controllers do not wait for each
    other. `run` returns an answer or an error for each job. A queue exists only while it has work.
    """

    def __init__(self, run: Callable[[str, Sequence[Job]], Awaitable[Outcomes]]) -> None:
        self._run = run
        self._queues: dict[str, _Queue] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self.waiting = self._bytes = 0

    def submit(self, name: str, job: Job) -> asyncio.Future[Json]:
        """Queue a job and return the future of its answer, or raise `Overloaded`.

        Once it is queued, the job runs whether or not its caller stays for the answer.
        """
        if _is_full(self.waiting, self._bytes):
            raise Overloaded("too many requests are waiting already")
        if (queue := self._queues.get(name)) is None:
            queue = self._queues[name] = _Queue()
            task = asyncio.create_task(self._serve(name, queue))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        elif _is_full(len(queue.entries), queue.bytes, ONE_CONTROLLERS_SHARE):
            raise Overloaded(f"too many requests are waiting for {name} already")
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        queue.entries.append((job, answer))
        queue.bytes += job.size
        self.waiting += 1
        self._bytes += job.size
        return answer

    async def drain(self) -> None:
        """Wait until every job that is queued now has been run."""
        await asyncio.gather(*self._tasks)

    async def _serve(self, name: str, queue: _Queue) -> None:
        while queue.entries:
            entries, size, queue.entries, queue.bytes = queue.entries, queue.bytes, [], 0
            try:
                outcomes = await self._run(name, [job for job, _ in entries])
            except Exception as error:
                outcomes = [error] * len(entries)
            self.waiting -= len(entries)
            self._bytes -= size
            for (_, answer), outcome in zip(entries, outcomes, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)
        del self._queues[name]


def _is_full(count: int, size: int, share: float = 1.0) -> bool:
    return count >= share * MOST_WAITING or size >= share * MOST_WAITING_BYTES
