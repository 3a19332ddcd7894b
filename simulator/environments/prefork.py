"""Apache's prefork server, event by event: one worker for each open connection, and one core.

It has the real one's bad habits. Pages share the core, a visitor who has left is served all the
same, and nothing is accepted while a reload waits for the core.
"""

import heapq
import itertools
import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

PATIENCE = 5.0  # seconds until a visitor leaves
BACKLOG = 511  # Apache's ListenBackLog. A visitor who finds it full gets no answer.
SPARE_WORKERS = 5  # Debian's MinSpareServers

# Seconds of CPU, fitted to tests/data/apache_trace.csv: Apache 2.4 with mod_php.
CONNECTION_CPU = 0.0001  # too small for that recording to tell from zero
RELOAD_CPU = 0.8
PARENTS_SHARE_OF_RELOAD = 0.25  # the rest is for new workers to start and fill the opcache


class Site(NamedTuple):
    """What a site's visitors ask for, and what that costs the server."""

    page_cpu: float  # seconds
    base_memory: float  # MiB
    worker_memory: float
    pages_per_visitor: float  # the mean of a geometric distribution
    visitors_hang_up: bool  # after their last page; a browser does not


SMALL_PAGE = Site(0.0027, 12.6, 2.6, pages_per_visitor=6, visitors_hang_up=False)  # as recorded
WORDPRESS = Site(0.07, 45.0, 4.2, pages_per_visitor=1, visitors_hang_up=True)  # as in its trial


@dataclass
class Totals:
    """What visitors got, added up over some time."""

    requests: int = 0  # that were worked on
    connections: int = 0
    timeouts: int = 0
    reloads: int = 0
    answers: int = 0  # to visitors who were still there
    shed: int = 0
    answer_seconds: float = 0.0
    cpu_seconds: float = 0.0
    # Integrals over time.
    demand_seconds: float = 0.0  # of open and queued connections
    waiting_seconds: float = 0.0  # of the requests that wait for a worker or the core
    idle_seconds: float = 0.0  # of the workers that idle connections hold

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def reuse(self) -> float:
        """The share of requests that opened no connection."""
        requests = self.requests + self.shed
        return 1 - self.connections / requests if requests else 0.0


@dataclass(slots=True)
class Request:
    """One request of a visitor's."""

    asked_at: float
    pauses: list[float]  # before each of its visitor's further requests
    generation: int = 0  # of its worker, once it has one
    started_at: float = math.inf
    is_settled: bool = False  # answered, shed or given up


class Prefork:
    """With `pinned`, the pool always has `max_clients` workers. Otherwise it grows with demand."""

    def __init__(
        self,
        rng: Generator,
        keep_alive: float,
        max_clients: int,
        think_time: float,
        pinned: bool,
        site: Site = SMALL_PAGE,
    ) -> None:
        self.rng, self.think_time, self.pinned, self.site = rng, think_time, pinned, site
        self.keep_alive, self.max_clients = keep_alive, max_clients
        self.keep_alive_is_off = self.is_shedding = False  # the sidecar's two flags
        self.now = 0.0
        self.generation = 1
        self.busy = self.most_busy = self.accepted = 0
        self.totals = Totals()
        self.queue: deque[Request] = deque()
        self.answer_times: deque[float] = deque(maxlen=BACKLOG)  # as the workers timed them
        self._unsettled: deque[Request] = deque()
        # (time, tie-break, the generation of the connection held or 0, pauses or None to close)
        self._events: list[tuple[float, int, int, list[float] | None]] = []
        # Jobs on the core advance alike, so each ends when `_progress` reaches its mark. One is a
        # request, or the generation that a reload brings, or None for new workers starting.
        self._jobs: list[tuple[float, int, Request | int | None]] = []
        self._progress = 0.0
        self._is_reloading = False
        self._order = itertools.count()

    @property
    def memory(self) -> float:
        """In MiB. Workers take turns to accept, and one has its full size once it has served."""
        pool = self.max_clients if self.pinned else self.most_busy + SPARE_WORKERS
        workers = min(pool, self.max_clients, self.accepted)
        return self.site.base_memory + self.site.worker_memory * workers

    @property
    def in_service(self) -> list[Request]:
        return [job for _, _, job in self._jobs if isinstance(job, Request)]

    def configure(self, keep_alive: float, max_clients: int) -> None:
        if (keep_alive, max_clients) == (self.keep_alive, self.max_clients):
            return
        self.keep_alive, self.max_clients = keep_alive, max_clients
        self.generation += 1
        self.busy = self.most_busy = self.accepted = 0
        self.totals.reloads += 1
        self._is_reloading = True
        self._start_job(PARENTS_SHARE_OF_RELOAD * RELOAD_CPU, self.generation)

    def run(self, seconds: float, sessions_per_second: float) -> Totals:
        end = self.now + seconds
        self.invite(seconds, sessions_per_second)
        self.run_until(end)
        return self.take_totals()

    def invite(self, seconds: float, sessions_per_second: float) -> None:
        """Draw the visitors who will come in this time."""
        count = self.rng.poisson(sessions_per_second * seconds)
        arrivals = self.rng.uniform(self.now, self.now + seconds, count)
        pauses = self.rng.geometric(1 / self.site.pages_per_visitor, count) - 1
        thinks = iter(self.rng.exponential(self.think_time, int(np.sum(pauses))).tolist())
        for time, many in zip(arrivals.tolist(), pauses.tolist(), strict=True):
            self._schedule(time, 0, list(itertools.islice(thinks, many)))

    def run_until(self, end: float) -> None:
        events, jobs = self._events, self._jobs
        while True:
            event_at = events[0][0] if events else math.inf
            job_at = self.now + (jobs[0][0] - self._progress) * len(jobs) if jobs else math.inf
            self._advance(min(event_at, job_at, end))
            if self.now >= end:
                return
            if job_at <= event_at:
                self._finish(heapq.heappop(jobs)[2])
            else:
                self._happen(*heapq.heappop(events)[2:])
            if self.queue:
                self._accept()

    def take_totals(self) -> Totals:
        totals, self.totals = self.totals, Totals()
        totals.cpu_seconds += totals.connections * CONNECTION_CPU
        return totals

    def _advance(self, time: float) -> None:
        seconds, totals, queued = time - self.now, self.totals, len(self.queue)
        totals.demand_seconds += (self.busy + queued) * seconds
        totals.waiting_seconds += queued * seconds
        running = len(self._jobs)
        totals.idle_seconds += max(self.busy - running, 0) * seconds
        if running:
            totals.waiting_seconds += (running - 1) * seconds
            totals.cpu_seconds += seconds
            self._progress += seconds / running
        self.now, unsettled = time, self._unsettled
        while unsettled and (unsettled[0].is_settled or unsettled[0].asked_at + PATIENCE < time):
            request = unsettled.popleft()
            totals.timeouts += not request.is_settled
            request.is_settled = True

    def _happen(self, held: int, pauses: list[float] | None) -> None:
        """A connection times out, or a visitor asks."""
        if pauses is None:
            self.busy -= held == self.generation
            return
        self._unsettled.append(request := Request(self.now, pauses))
        if held == self.generation:
            self._serve(request)
        elif len(self.queue) < BACKLOG:
            self.queue.append(request)

    def _accept(self) -> None:
        while self.queue and self.busy < self.max_clients and not self._is_reloading:
            self.busy += 1
            self.accepted += 1
            self.most_busy = max(self.most_busy, self.busy)
            self.totals.connections += 1
            self._serve(self.queue.popleft())

    def _serve(self, request: Request) -> None:
        if self.is_shedding:
            self.totals.shed += 1
            self.busy -= 1
            request.is_settled = True
            return
        request.generation, request.started_at = self.generation, self.now
        self._start_job(self.site.page_cpu, request)

    def _finish(self, job: Request | int | None) -> None:
        if isinstance(job, Request):
            self._answer(job)
        elif job == self.generation:
            self._is_reloading = False
            self._start_job((1 - PARENTS_SHARE_OF_RELOAD) * RELOAD_CPU, None)

    def _answer(self, request: Request) -> None:
        totals, has_left = self.totals, request.is_settled
        pauses, request.is_settled = [] if has_left else request.pauses, True
        totals.requests += 1
        totals.answers += not has_left
        totals.answer_seconds += self.now - request.asked_at
        self.answer_times.append(self.now - request.started_at)

        hangs_up = has_left or (not pauses and self.site.visitors_hang_up)
        kept_for = 0 if hangs_up or self.keep_alive_is_off else self.keep_alive
        if pauses and pauses[-1] < kept_for:
            self._schedule(self.now + pauses.pop(), request.generation, pauses)
            return
        self._schedule(self.now + kept_for, request.generation, None)
        if pauses:
            self._schedule(self.now + pauses.pop(), 0, pauses)

    def _start_job(self, cpu_seconds: float, job: Request | int | None) -> None:
        heapq.heappush(self._jobs, (self._progress + cpu_seconds, next(self._order), job))

    def _schedule(self, time: float, held: int, pauses: list[float] | None) -> None:
        heapq.heappush(self._events, (time, next(self._order), held, pauses))
