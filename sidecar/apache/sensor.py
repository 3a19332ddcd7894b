"""Turns one period of the server's life into signals."""

import logging
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import psutil

from sidecar import usage
from sidecar.apache.server import Server
from sidecar.apache.status import Status
from sidecar.apache.watch import Tally, Watch
from sidecar.machine import Machine

log = logging.getLogger(__name__)

# The guard hides the saturation that it prevents: while it is on, connections that would have been
# kept are not. It holds about this share of the workers, so as much is added for that time, and the
# policy goes on to cure the cause.
GUARD_SATURATION = 0.75
# Connections that queue for less of a period than this are only the usual wait for accept().
QUEUEING_SHARE = 0.1
# A worker is small until it has served, so the size seen in the last hour or so is remembered:
# each period it sinks to this share.
WORKER_SIZE_MEMORY = 0.997


@dataclass(frozen=True)
class Period:
    """None is a missing reading."""

    cpu: float | None = None  # a share of the cores
    memory: usage.Memory | None = None
    saturation: float | None = None
    load: float | None = None  # requests a second
    tally: Tally = field(default_factory=Tally)
    busy_workers: int = 0  # at its peak

    @property
    def short_of_workers(self) -> bool:
        tally = self.tally
        return max(tally.queueing_seconds, tally.guarded_seconds) > QUEUEING_SHARE * tally.seconds


class Counters(NamedTuple):
    time: float
    cpu_seconds: float
    accesses: int | None


def rates(before: Counters, after: Counters) -> tuple[float, float | None] | None:
    """Cores in use and requests a second, or None if the counters have started again."""
    seconds = after.time - before.time
    if seconds <= 0 or after.cpu_seconds < before.cpu_seconds:
        return None
    load = None
    if before.accesses is not None and after.accesses is not None:
        if after.accesses < before.accesses:
            return None
        load = max(after.accesses - before.accesses - 1, 0) / seconds  # one was the sidecar's
    return (after.cpu_seconds - before.cpu_seconds) / seconds, load


class Sensor:
    def __init__(self, server: Server, watch: Watch, machine: Machine) -> None:
        self._server, self._watch, self._machine = server, watch, machine
        self._counters: Counters | None = None
        self._worker_size = 0.0
        self.read()

    def read(self) -> Period:
        """The time since the last call. To leave a reload out, call it afterwards."""
        tally, before, self._counters = self._watch.take_tally(), self._counters, None
        status, family = self._server.status(), self._server.httpd.family()
        self._server.count_lost_slots(status, family.workers)
        try:
            cpu_seconds, memory = usage.cpu_seconds(family), usage.memory(family)
        except (psutil.Error, OSError) as error:
            log.warning("cannot measure Apache: %s", error)
            return Period()
        self._worker_size = max(memory.per_process, WORKER_SIZE_MEMORY * self._worker_size)
        memory = memory._replace(per_process=self._worker_size)
        self._counters = Counters(time.monotonic(), cpu_seconds, status and status.accesses)
        measured = before and rates(before, self._counters)
        if not measured or not tally.seconds:
            return Period()

        cores, load = measured
        taken, peak = self._workers_taken(tally, status)
        saturation = None
        if taken is not None:
            saturation = (taken + tally.queued / tally.seconds) / self._server.capacity
            saturation += GUARD_SATURATION * tally.guarded_seconds / tally.seconds
        return Period(cores / self._machine.cores, memory, saturation, load, tally, peak)

    def _workers_taken(self, tally: Tally, status: Status | None) -> tuple[float | None, int]:
        """On average, and at the peak."""
        if self._server.config.mpm != "event":
            return tally.held / tally.seconds, tally.most_open
        # On event an idle connection holds no thread.
        if status:
            return max(status.busy - 1, 0), status.busy  # one was serving the sidecar
        capacity = self._server.capacity
        return (capacity if tally.most_active >= capacity else None), capacity
