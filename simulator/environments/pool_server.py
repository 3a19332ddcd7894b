"""A proxy with a limit and a queue, before a server with real servers' bad habits.

A request waits on an upstream, and then shares cores that may thrash. It is finished even if its
visitor has left, and a long poll holds its slot all the while.
"""

import heapq
import itertools
import math
import random
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

TICK = 0.1  # seconds between a sidecar's looks, and between those for expired requests
SHORTEST_PERIOD = 0.5  # seconds, as in the sidecars
RETRY_AFTER = 0.5  # seconds until a client that failed asks again
LISTEN_QUEUE = 511  # Apache's and nginx's


class Traits(NamedTuple):
    """What holds through a whole run."""

    limit: int = 200  # the operator's
    deadline: float = 1.0
    queue_timeout: float = 0.5
    patience: float = 5.0  # of a visitor
    server_timeout: float = 50.0  # Debian's
    frees_slots: bool = False  # when a visitor leaves, as with HAProxy's `option abortonclose`
    workers: int = 256  # the server's own; more requests wait inside it
    thrashing: float = math.inf  # so many more requests than cores take it half way to its worst
    worst: float = 0.15  # the share of its capacity that thrashing leaves
    spread: float = 0.5  # of the logarithm of a request's work and of its wait
    poll_seconds: float = 20.0
    error_seconds: float = 3.0


class Phase(NamedTuple):
    """A stretch of time with steady traffic and a steady server."""

    seconds: float
    rate: float = 0.0  # of visitors who each come once
    clients: int = 0  # who each ask again once they have an answer
    think: float = 0.1  # and have thought for so many seconds
    pollers: int = 0  # clients with one long poll after another
    cores: float = 8.0
    work: float = 0.1  # seconds on one core
    upstream: float = 0.05  # seconds
    hanging: float = 0.0  # the share of requests that the upstream never answers
    errors: float = 0.0  # the share that get a 500, slowly
    sockets: int = 0  # WebSockets that open in the course of the phase, and stay


@dataclass
class Totals:
    """What became of the requests during one run of the server."""

    arrivals: int = 0
    answers: int = 0
    refusals: int = 0
    failures: int = 0
    samples: int = 0
    in_flight: int = 0  # summed over the samples, as are the next two
    waiting: int = 0
    busy: float = 0.0
    received: int = 0  # answers that a visitor was still there for
    in_time: int = 0


@dataclass(slots=True, eq=False)
class _Request:
    """One request, from its arrival until the server is done with it."""

    came: float
    work: float
    wait: float
    then: Callable[[float], None] | None  # its client's next step, given a delay
    sent: float = 0.0
    is_socket: bool = False
    is_error: bool = False
    holds_slot: bool = False
    over: bool = False  # for its visitor


class PoolServer:
    """A queue, a limit and a server whose cores are shared, simulated tick by tick."""

    def __init__(self, traits: Traits, phases: Iterable[Phase], seed: int) -> None:
        self.traits, self.limit, self.now = traits, traits.limit, 0.0
        self._phases, self._totals = itertools.cycle(phases), Totals()
        # Apart, so that the same visitors come whatever the limit is.
        self._visitors, self._regulars = random.Random(2 * seed), random.Random(2 * seed + 1)
        self._events: list[tuple[float, int, Callable[..., None], tuple[object, ...]]] = []
        self._order = itertools.count()
        self._queue: deque[_Request] = deque()
        self._pages: deque[_Request] = deque()  # whose visitors may yet leave
        self._sent: deque[_Request] = deque()  # that may yet time out
        self._backlog: deque[_Request] = deque()
        self._computing: list[tuple[float, int, _Request]] = []
        self._progress = 0.0  # the work that any one request has had, since the start
        self._in_flight = self._working = 0
        self._clients, self._pollers = 0, 0
        self._after(TICK / 2, self._tick)
        self._begin_phase()

    def run(self, seconds: float, limit: int, alarm: float = math.inf) -> Totals:
        """It ends early once more than `alarm` requests are in flight or waiting."""
        self._totals, self.limit, self._alarm = Totals(), limit, alarm
        self._earliest_end, self._end = self.now + SHORTEST_PERIOD, self.now + seconds
        events, computing = self._events, self._computing
        self._admit()
        while True:
            speed = self._speed()
            done = self.now + (computing[0][0] - self._progress) / speed if computing else math.inf
            then = min(done, events[0][0], self._end)
            self._progress += (then - self.now) * speed
            self.now = then
            if then == self._end:
                return self._totals
            if then == done:
                self._finish(heapq.heappop(computing)[2])
            else:
                _, _, happen, arguments = heapq.heappop(events)
                happen(*arguments)

    def _begin_phase(self) -> None:
        self._phase = phase = next(self._phases)
        self._after(phase.seconds, self._begin_phase)
        self._next_visitor(until=self.now + phase.seconds)
        for _ in range(phase.sockets):
            self._after(self._regulars.uniform(0, phase.seconds), self._socket_opens)
        for _ in range(self._clients, phase.clients):
            self._clients += 1
            self._after(self._regulars.random(), self._client_asks)
        for _ in range(self._pollers, phase.pollers):
            self._pollers += 1
            self._after(self._regulars.random(), self._poller_asks)

    def _speed(self) -> float:
        crowding = len(self._computing) / self._phase.cores
        if crowding <= 1:
            return 1.0
        worst, excess = (
            self.traits.worst,
            (len(self._computing) - self._phase.cores) / self.traits.thrashing,
        )
        return (worst + (1 - worst) / (1 + excess * excess)) / crowding

    def _after(self, delay: float, happen: Callable[..., None], *arguments: object) -> None:
        heapq.heappush(self._events, (self.now + delay, next(self._order), happen, arguments))

    def _tick(self) -> None:
        self._refuse_expired()
        while self._pages and self._pages[0].came + self.traits.patience < self.now:
            if not (request := self._pages.popleft()).over:
                self._leave(request)
        while self._sent and self._sent[0].sent + self.traits.server_timeout < self.now:
            self._fail(self._sent.popleft())
        totals = self._totals
        totals.samples += 1
        totals.in_flight += self._in_flight
        totals.waiting += len(self._queue)
        totals.busy += min(len(self._computing) / self._phase.cores, 1)
        if self._in_flight + len(self._queue) > self._alarm and self.now >= self._earliest_end:
            self._end = self.now
        self._after(TICK, self._tick)

    def _next_visitor(self, until: float) -> None:
        if rate := self._phase.rate:
            gap = self._visitors.expovariate(rate)
            if self.now + gap < until:
                self._after(gap, self._visitor_asks, until)

    def _visitor_asks(self, until: float) -> None:
        self._arrive(self._visitors, None, False)
        self._next_visitor(until)

    def _client_asks(self) -> None:
        def again(delay: float) -> None:
            thinking = self._regulars.uniform(0, 2 * self._phase.think)
            self._after(delay + thinking, self._client_asks)

        if self._clients > self._phase.clients:
            self._clients -= 1
        else:
            self._arrive(self._regulars, again, False)

    def _poller_asks(self) -> None:
        if self._pollers > self._phase.pollers:
            self._pollers -= 1
        else:
            self._arrive(self._regulars, lambda delay: self._after(delay, self._poller_asks), True)

    def _socket_opens(self) -> None:
        self._enqueue(_Request(self.now, 0, 0, None, is_socket=True))

    def _arrive(
        self, draws: random.Random, then: Callable[[float], None] | None, is_poll: bool
    ) -> None:
        phase, traits = self._phase, self.traits
        mean = -(traits.spread**2) / 2
        work = phase.work * math.exp(draws.gauss(mean, traits.spread))
        wait = phase.upstream * math.exp(draws.gauss(mean, traits.spread))
        request, fate = _Request(self.now, work, wait, then), draws.random()
        if is_poll:
            request.wait = traits.poll_seconds * (0.5 + fate)
        else:
            self._pages.append(request)
            if fate < phase.hanging:
                request.wait = traits.server_timeout
            elif fate < phase.hanging + phase.errors:
                request.wait, request.is_error = traits.error_seconds, True
        self._enqueue(request)

    def _enqueue(self, request: _Request) -> None:
        self._totals.arrivals += 1
        self._queue.append(request)
        self._admit()

    def _admit(self) -> None:
        self._refuse_expired()
        while self._queue and self._in_flight < self.limit:
            self._send(self._queue.popleft())

    def _refuse_expired(self) -> None:
        while self._queue and self._queue[0].came + self.traits.queue_timeout < self.now:
            self._totals.refusals += 1
            self._end_visit(self._queue.popleft(), RETRY_AFTER)

    def _leave(self, request: _Request) -> None:
        self._end_visit(request, RETRY_AFTER)
        if not self.traits.frees_slots:
            return
        if request.holds_slot:
            self._fail(request)
        else:
            self._queue.remove(request)
            self._totals.refusals += 1

    def _send(self, request: _Request) -> None:
        request.holds_slot, request.sent = True, self.now
        self._in_flight += 1
        if request.is_socket:
            self._totals.answers += 1
            return
        self._sent.append(request)
        if self._working < self.traits.workers:
            self._take_up(request)
        elif len(self._backlog) < LISTEN_QUEUE:
            self._backlog.append(request)
        else:
            self._after(0, self._fail, request)

    def _take_up(self, request: _Request) -> None:
        self._working += 1
        self._after(request.wait, self._compute, request)

    def _compute(self, request: _Request) -> None:
        due = self._progress + request.work
        heapq.heappush(self._computing, (due, next(self._order), request))

    def _finish(self, request: _Request) -> None:
        self._working -= 1
        if self._backlog:
            self._take_up(self._backlog.popleft())
        if request.is_error:
            self._fail(request)
        elif request.holds_slot:
            self._totals.answers += 1
            self._totals.received += not request.over
            self._totals.in_time += self.now - request.came <= self.traits.deadline
            self._end_visit(request, 0)
            self._free_slot(request)

    def _fail(self, request: _Request) -> None:
        """For the proxy it is over. The server may still be at it."""
        if request.holds_slot:
            self._totals.failures += 1
            self._end_visit(request, RETRY_AFTER)
            self._free_slot(request)

    def _free_slot(self, request: _Request) -> None:
        request.holds_slot = False
        self._in_flight -= 1
        self._admit()

    def _end_visit(self, request: _Request, delay: float) -> None:
        if request.then and not request.over:
            request.then(delay)
        request.over = True
