"""Apache's prefork server, event by event: one worker for each open connection."""

import heapq
import itertools
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

REQUESTS_PER_SESSION = 6  # the mean of a geometric distribution
PATIENCE = 5.0  # seconds in the queue before a visitor leaves
SERVICE_TIME = 0.005

# Fitted to tests/data/apache_trace.csv, which was recorded on Apache 2.4 with mod_php.
BASE_MEMORY = 12.6  # MiB
WORKER_MEMORY = 2.6
REQUEST_CPU = 0.0027  # seconds
CONNECTION_CPU = 0.0001  # too small for that recording to tell from zero
RELOAD_CPU = 0.8

SPARE_WORKERS = 5  # Debian's MinSpareServers


@dataclass
class Totals:
    requests: int = 0
    connections: int = 0
    timeouts: int = 0
    reloads: int = 0
    demand_seconds: float = 0.0  # the integral of open and queued connections

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def cpu_seconds(self) -> float:
        work = self.requests * REQUEST_CPU + self.connections * CONNECTION_CPU
        return work + self.reloads * RELOAD_CPU

    @property
    def reuse(self) -> float:
        """The share of requests that opened no connection."""
        return 1 - self.connections / self.requests if self.requests else 0.0


class Prefork:
    """A visitor is the list of think times left in its session.

    With `pinned`, the pool always has `max_clients` workers. Otherwise it grows with demand.
    """

    def __init__(
        self, rng: Generator, keep_alive: float, max_clients: int, think_time: float, pinned: bool
    ) -> None:
        self.rng, self.think_time, self.pinned = rng, think_time, pinned
        self.keep_alive, self.max_clients = keep_alive, max_clients
        self.now = 0.0
        self.generation = 1
        self.busy = self.most_busy = self.accepted = 0
        self.totals = Totals()
        self.queue: deque[tuple[float, list[float]]] = deque()
        # (time, tie-break, the generation of the connection held or 0, visitor or None to close)
        self.events: list[tuple[float, int, int, list[float] | None]] = []
        self.order = itertools.count()

    @property
    def memory(self) -> float:
        """In MiB. Workers take turns to accept, and one has its full size once it has served."""
        pool = self.max_clients if self.pinned else self.most_busy + SPARE_WORKERS
        return BASE_MEMORY + WORKER_MEMORY * min(pool, self.max_clients, self.accepted)

    def configure(self, keep_alive: float, max_clients: int) -> None:
        if (keep_alive, max_clients) == (self.keep_alive, self.max_clients):
            return
        self.keep_alive, self.max_clients = keep_alive, max_clients
        self.generation += 1
        self.busy = self.most_busy = self.accepted = 0
        self.totals.reloads += 1
        self._accept()

    def run(self, seconds: float, sessions_per_second: float) -> Totals:
        end = self.now + seconds
        arrivals = self.rng.uniform(self.now, end, self.rng.poisson(sessions_per_second * seconds))
        pauses = self.rng.geometric(1 / REQUESTS_PER_SESSION, len(arrivals)) - 1
        thinks = iter(self.rng.exponential(self.think_time, int(np.sum(pauses))).tolist())
        for time, count in zip(arrivals.tolist(), pauses.tolist(), strict=True):
            self._schedule(time, 0, list(itertools.islice(thinks, count)))

        while self.events and self.events[0][0] < end:
            time, _, held, visitor = heapq.heappop(self.events)
            self._advance(time)
            if visitor is None:
                if held == self.generation:
                    self.busy -= 1
                    self._accept()
            elif held == self.generation:
                self._serve(visitor)
            else:
                self.queue.append((time, visitor))
                self._accept()
        self._advance(end)
        totals, self.totals = self.totals, Totals()
        return totals

    def _schedule(self, time: float, held: int, visitor: list[float] | None) -> None:
        heapq.heappush(self.events, (time, next(self.order), held, visitor))

    def _advance(self, time: float) -> None:
        self.totals.demand_seconds += (self.busy + len(self.queue)) * (time - self.now)
        self.now = time
        while self.queue and self.queue[0][0] + PATIENCE < time:
            self.queue.popleft()
            self.totals.timeouts += 1

    def _accept(self) -> None:
        while self.queue and self.busy < self.max_clients:
            self.busy += 1
            self.accepted += 1
            self.most_busy = max(self.most_busy, self.busy)
            self.totals.connections += 1
            self._serve(self.queue.popleft()[1])

    def _serve(self, visitor: list[float]) -> None:
        self.totals.requests += 1
        served = self.now + SERVICE_TIME
        if visitor and visitor[-1] < self.keep_alive:
            self._schedule(served + visitor.pop(), self.generation, visitor)
            return
        self._schedule(served + self.keep_alive, self.generation, None)
        if visitor:
            self._schedule(served + visitor.pop(), 0, visitor)
