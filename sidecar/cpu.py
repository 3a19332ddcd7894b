"""How much CPU more workers could get."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import psutil

from sidecar import processes

SEARCH_SECONDS = 30.0  # between searches for databases
NANOSECONDS = 1e9


class CpuTotals(NamedTuple):
    """Cumulative times in seconds. Only the difference between two readings has a meaning."""

    clock: float
    idle: list[float]  # of each of the machine's cores
    used: float  # by the site: its workers and the databases
    awaited: float  # by its workers, for a core

    def idle_share(self, earlier: "CpuTotals", pid: int, cores: float) -> float:
        """Return the share of the cores that more workers could have had since `earlier`.

            whole = cores * seconds
            share = max(min(idle, whole - used), whole - used - awaited) / whole

        The first term is what nobody used. The second is what the site did not want, which counts
        where other programs fill the cores. `cores` may be a container's quota, which the idle time
        of the machine does not show.
        """
        whole, used = cores * (self.clock - earlier.clock), self.used - earlier.used
        unwanted = whole - used - (self.awaited - earlier.awaited)
        return min(max(self.unused_share(earlier, pid, cores), unwanted / whole), 1)

    def unused_share(self, earlier: "CpuTotals", pid: int, cores: float) -> float:
        """Return the first term of `idle_share` alone."""
        whole, used = cores * (self.clock - earlier.clock), self.used - earlier.used
        allowed = os.sched_getaffinity(pid)
        pairs = enumerate(zip(self.idle, earlier.idle, strict=False))
        idle = sum(now - then for core, (now, then) in pairs if core in allowed)
        return min(max(min(idle, whole - used) / whole, 0), 1)


class CpuMeter:
    """Keeps the `CpuTotals` of a site's workers and local databases, as processes come and go."""

    def __init__(self) -> None:
        self._before: dict[int, tuple[float, float]] = {}
        self._used = self._awaited = 0.0
        self._databases: list[psutil.Process] = []
        self._searched_at = -SEARCH_SECONDS

    def totals(self, workers: Iterable[int], waiters: Iterable[int] = ()) -> CpuTotals:
        """`waiters` are threads whose use the caller counts, so only their waits are added."""
        now = {pid: _times(pid) for pid in workers} | self._of_databases()
        now |= {thread: (0.0, _times(thread)[1]) for thread in waiters}
        for pid, (used, awaited) in now.items():
            used_before, awaited_before = self._before.get(pid, (0, 0))
            self._used += max(used - used_before, 0)
            self._awaited += max(awaited - awaited_before, 0)
        self._before = now
        idle = [core.idle + core.iowait for core in psutil.cpu_times(percpu=True)]
        return CpuTotals(time.monotonic(), idle, self._used, self._awaited)

    def _of_databases(self) -> dict[int, tuple[float, float]]:
        if time.monotonic() - self._searched_at > SEARCH_SECONDS:
            self._databases, self._searched_at = [], time.monotonic()
            for pid in processes.named(processes.DATABASES):
                with suppress(psutil.NoSuchProcess):
                    self._databases.append(psutil.Process(pid))
        times = {}
        for database in self._databases:
            with suppress(psutil.Error):
                times[database.pid] = sum(database.cpu_times()[:4]), 0.0
        self._before = times | self._before  # what one used before it was found does not count
        return times


def _times(pid: int) -> tuple[float, float]:
    used, awaited, *_ = processes.read(pid, "schedstat").split() or (0, 0)
    return int(used) / NANOSECONDS, int(awaited) / NANOSECONDS
