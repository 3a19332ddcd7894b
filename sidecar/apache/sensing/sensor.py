"""Turns one period of the server's life into signals."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil

from reflexes.guard import HIDDEN_SATURATION
from sidecar import usage
from sidecar.apache.sensing.idle_cpu import IdleCpu
from sidecar.apache.sensing.period import PeriodReadings, PeriodTotals, VisitorOutcomes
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
    """Apache's cumulative CPU time, requests and request time, as read at one moment."""

    time: float
    cpu_seconds: float
    accesses: int | None
    access_seconds: float | None = None

    def since(self, before: "Counters") -> "Counters | None":
        """Return the rise of each counter since `before`, or None if they were reset meanwhile."""
        accesses = access_seconds = None
        if self.accesses is not None and before.accesses is not None:
            accesses = self.accesses - before.accesses
        if self.access_seconds is not None and before.access_seconds is not None:
            access_seconds = max(self.access_seconds - before.access_seconds, 0)
        seconds, cpu_seconds = self.time - before.time, self.cpu_seconds - before.cpu_seconds
        if seconds <= 0 or cpu_seconds < 0 or (accesses or 0) < -OWN_ACCESSES_UNDER_WAY:
            return None
        return Counters(seconds, cpu_seconds, accesses and max(accesses, 0), access_seconds)


def visitors_of(totals: PeriodTotals, rise: Counters | None) -> VisitorOutcomes:
    answers = answer_seconds = None
    if rise and rise.accesses is not None:
        worked_on = max(rise.accesses - totals.shed, 0)
        answers = max(worked_on - totals.wasted, 0)
        if worked_on and rise.access_seconds:
            # Apache's clock starts when a worker has the request. Little's law gives the rest.
            answer_seconds = rise.access_seconds / worked_on + totals.queued / rise.accesses
    queue = totals.waiting / totals.seconds
    return VisitorOutcomes(
        totals.seconds,
        answers,
        answer_seconds,
        queue,
        totals.left,
        totals.shed,
        totals.shedding_seconds,
        totals.longest_wait,
    )


class Sensor:
    """Ends a period at each `read`, and works out its signals from the totals and the counters.

    cpu = CPU seconds / seconds / cores
    load = requests / seconds
    saturation = mean workers wanted / capacity + HIDDEN_SATURATION * share of time guarded
    """

    def __init__(
        self, server: Server, take_totals: Callable[[], PeriodTotals], machine: Machine
    ) -> None:
        self._server, self._take_totals, self._machine = server, take_totals, machine
        self._counters: Counters | None = None
        self._worker_size, self._idle_cpu = 0.0, IdleCpu(server, machine.cores)
        self.read()

    def read(self) -> PeriodReadings:
        """Return the readings since the last call. To leave a reload out, call it afterwards."""
        totals, before, self._counters = self._take_totals(), self._counters, None
        status, family = self._server.status(), self._server.httpd.family()
        self._server.count_lost_slots(status, family.workers)
        try:
            cpu_seconds, memory = usage.cpu_seconds(family), usage.memory(family)
        except (psutil.Error, OSError) as error:
            log.warning("cannot measure Apache: %s", error)
            return PeriodReadings()
        self._worker_size = max(memory.per_process, WORKER_SIZE_MEMORY * self._worker_size)
        memory = memory._replace(per_process=self._worker_size)
        counted = (status.accesses, status.seconds) if status else (None, None)
        self._counters = Counters(time.monotonic(), cpu_seconds, *counted)
        rise = before and self._counters.since(before)
        idle_cpu = self._idle_cpu.read(family, cpu_seconds)
        if not totals.seconds:
            return PeriodReadings()
        visitors = visitors_of(totals, rise)
        if not rise:
            return PeriodReadings(visitors=visitors)

        taken, peak = self._workers_taken(totals, status)
        saturation = None if taken is None else self._saturation(taken, totals, visitors)
        cpu = rise.cpu_seconds / rise.time / self._machine.cores
        load = None if rise.accesses is None else rise.accesses / rise.time
        idle_workers = totals.idle / totals.seconds if self._server.can_guard else None
        return PeriodReadings(
            cpu, memory, saturation, load, totals, peak, visitors, idle_cpu, idle_workers
        )

    def _workers_taken(
        self, totals: PeriodTotals, status: Status | None
    ) -> tuple[float | None, int]:
        """Return the mean and the peak number of workers that were taken."""
        if totals.workers_taken is not None:
            return totals.workers_taken / totals.seconds, totals.most_taken
        if status:
            return status.busy, status.busy
        capacity = self._server.capacity
        return (capacity if totals.most_active >= capacity else None), capacity

    def _saturation(self, taken: float, totals: PeriodTotals, visitors: VisitorOutcomes) -> float:
        """Return the saturation, including the demand that the reflexes hid.

        Workers are wanted by the connections that hold or await one, and by shed requests, each of
        which would have held one for the mean time of an answer.
        """
        shed_seconds = totals.shed * (visitors.answer_seconds or 0)
        wanted = taken + (totals.queued + shed_seconds) / totals.seconds
        guarded_share = totals.guarded_seconds / totals.seconds
        return wanted / self._server.capacity + HIDDEN_SATURATION * guarded_share
