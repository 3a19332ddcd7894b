"""Turns one period of the server's life into signals."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil

from reflexes.guard import HIDDEN_SATURATION
from sidecar import usage
from sidecar.apache.sensing.period import Period, Tally, Visitors
from sidecar.apache.server.running import Server
from sidecar.apache.server.status import Status
from sidecar.machine import Machine

log = logging.getLogger(__name__)

# A worker is small until it has served, so the size seen in the last hour or so is remembered:
# each period it sinks to this share.
WORKER_SIZE_MEMORY = 0.997
# Apache counts a request of the sidecar's a moment after the sidecar has taken it off.
OWN_ACCESSES_UNDER_WAY = 2


class Counters(NamedTuple):
    time: float
    cpu_seconds: float
    accesses: int | None
    access_seconds: float | None = None

    def since(self, before: "Counters") -> "Counters | None":
        """None if they have started again."""
        accesses = access_seconds = None
        if self.accesses is not None and before.accesses is not None:
            accesses = self.accesses - before.accesses
        if self.access_seconds is not None and before.access_seconds is not None:
            access_seconds = max(self.access_seconds - before.access_seconds, 0)
        seconds, cpu_seconds = self.time - before.time, self.cpu_seconds - before.cpu_seconds
        if seconds <= 0 or cpu_seconds < 0 or (accesses or 0) < -OWN_ACCESSES_UNDER_WAY:
            return None
        return Counters(seconds, cpu_seconds, accesses and max(accesses, 0), access_seconds)


def visitors_of(tally: Tally, rise: Counters | None) -> Visitors:
    answers = answer_seconds = None
    if rise and rise.accesses is not None:
        worked_on = max(rise.accesses - tally.shed, 0)
        answers = max(worked_on - tally.wasted, 0)
        if worked_on and rise.access_seconds:
            # Apache's clock starts when a worker has the request. Little's law gives the rest.
            answer_seconds = rise.access_seconds / worked_on + tally.queued / rise.accesses
    queue = tally.waiting / tally.seconds
    return Visitors(
        tally.seconds,
        answers,
        answer_seconds,
        queue,
        tally.left,
        tally.shed,
        tally.shedding_seconds,
    )


class Sensor:
    def __init__(self, server: Server, take_tally: Callable[[], Tally], machine: Machine) -> None:
        self._server, self._take_tally, self._machine = server, take_tally, machine
        self._counters: Counters | None = None
        self._worker_size = 0.0
        self.read()

    def read(self) -> Period:
        """The time since the last call. To leave a reload out, call it afterwards."""
        tally, before, self._counters = self._take_tally(), self._counters, None
        status, family = self._server.status(), self._server.httpd.family()
        self._server.count_lost_slots(status, family.workers)
        try:
            cpu_seconds, memory = usage.cpu_seconds(family), usage.memory(family)
        except (psutil.Error, OSError) as error:
            log.warning("cannot measure Apache: %s", error)
            return Period()
        self._worker_size = max(memory.per_process, WORKER_SIZE_MEMORY * self._worker_size)
        memory = memory._replace(per_process=self._worker_size)
        counted = (status.accesses, status.seconds) if status else (None, None)
        self._counters = Counters(time.monotonic(), cpu_seconds, *counted)
        rise = before and self._counters.since(before)
        if not tally.seconds:
            return Period()
        visitors = visitors_of(tally, rise)
        if not rise:
            return Period(visitors=visitors)

        taken, peak = self._workers_taken(tally, status)
        saturation = None if taken is None else self._saturation(taken, tally, visitors)
        cpu = rise.cpu_seconds / rise.time / self._machine.cores
        load = None if rise.accesses is None else rise.accesses / rise.time
        return Period(cpu, memory, saturation, load, tally, peak, visitors)

    def _workers_taken(self, tally: Tally, status: Status | None) -> tuple[float | None, int]:
        """On average, and at the peak."""
        if tally.workers_taken is not None:
            return tally.workers_taken / tally.seconds, tally.most_taken
        if status:
            return status.busy, status.busy
        capacity = self._server.capacity
        return (capacity if tally.most_active >= capacity else None), capacity

    def _saturation(self, taken: float, tally: Tally, visitors: Visitors) -> float:
        """With what the reflexes hid. A shed request would have held a worker as others did."""
        shed_seconds = tally.shed * (visitors.answer_seconds or 0)
        wanted = taken + (tally.queued + shed_seconds) / tally.seconds
        guarded_share = tally.guarded_seconds / tally.seconds
        return wanted / self._server.capacity + HIDDEN_SATURATION * guarded_share
