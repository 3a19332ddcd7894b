"""Turns the monitor's totals into decision requests, one for each pool."""

import time
from collections.abc import Mapping
from contextlib import suppress

import psutil

from sidecar import metrics, pool, reporting
from sidecar.client import EarlyReport, Json
from sidecar.cpu import CpuMeter, CpuTotals
from sidecar.errors import Problem
from sidecar.php_fpm.host import Host, Site
from sidecar.php_fpm.memory import Key, MemoryBudget, key_of
from sidecar.php_fpm.monitor import Monitor, PoolMonitor
from sidecar.php_fpm.options import Options
from sidecar.php_fpm.scoreboard import Reloaded
from sidecar.php_fpm.statuses import ErrorCounter
from sidecar.waiting import Stop

KNOB = "max_children"
# The time to an answer that the policy aims for, well within what visitors wait.
TARGET_SECONDS = 1.0
POLL_SECONDS = 0.25
# Without --apply only the report needs the children's size, and that changes slowly.
MEMORY_PERIODS = 3


def specs_of(host: Host, options: Options) -> dict[str, Json]:
    deadline = min(TARGET_SECONDS, options.deadline or TARGET_SECONDS)
    return {
        name: pool.spec(KNOB, site.pool.own, site.bounds, deadline) | _describe(site)
        for name, site in host.sites.items()
    }


def _describe(site: Site) -> Json:
    source, written = site.server.source, site.pool.written
    return reporting.server(
        "php-fpm",
        {KNOB: source.files.limit_files.get(written.name.lower())},
        min_limit=written.max_spare if written.manager == "dynamic" else None,
        max_limit=source.config.most_processes,
        section=written.name,
    )


class PeriodStart:
    """The time, the CPU totals and the place in the access log at which a pool's period began."""

    def __init__(self, site: Site, cpu: CpuTotals) -> None:
        self.site, self.cpu, self.began = site, cpu, time.monotonic()
        self.errors = ErrorCounter(site.server, site.pool)


class PhpFpmSensor:
    """Makes a decision request for each pool when its period ends.

    Each pool has periods of its own, as one in trouble is asked to report sooner.
    """

    def __init__(
        self, host: Host, monitor: Monitor, memory: MemoryBudget, options: Options, apply: bool
    ) -> None:
        self._host, self._monitor, self._options = host, monitor, options
        self._memory, self._apply = memory, apply
        self._cpu = CpuMeter()
        self._periods: dict[str, PeriodStart] = {}
        self._due: list[str] = []

    def specs(self) -> dict[str, Json]:
        return specs_of(self._host, self._options)

    def wait(self, stop: Stop, reports: Mapping[str, EarlyReport]) -> bool:
        give_up_at = time.monotonic() + self._options.period
        self._follow_reloads()
        while stop.sleep(POLL_SECONDS):
            self._host.refresh()
            self._follow_reloads()
            self._due = [n for n in self._periods if self._is_due(n, reports.get(n, EarlyReport()))]
            if self._due or time.monotonic() >= give_up_at:
                return True
        return False

    def measure(self) -> dict[str, Json]:
        rooms, cpu = self._rooms(), self._cpu_totals()
        return {name: self._end(name, cpu, rooms) for name in self._due}

    def _rooms(self) -> dict[Key, int]:
        if not self._apply:  # or the actuator measures
            with suppress(Problem, OSError, psutil.Error):
                self._memory.refresh(MEMORY_PERIODS * self._options.period)
        return self._memory.rooms()

    def _follow_reloads(self) -> None:
        """Begin a new period for each reloaded pool, as the old one says little of either limit."""
        sites = self._host.sites
        self._periods = {n: each for n, each in self._periods.items() if each.site is sites.get(n)}
        if new := sites.keys() - self._periods.keys():
            cpu = self._cpu_totals()
            self._periods |= {name: PeriodStart(sites[name], cpu) for name in sorted(new)}

    def _monitor_of(self, name: str) -> PoolMonitor | None:
        monitor = self._monitor.pools.get(name)
        return monitor if monitor and monitor.site is self._periods[name].site else None

    def _is_due(self, name: str, report: EarlyReport) -> bool:
        if (monitor := self._monitor_of(name)) and (totals := monitor.totals):
            present = totals.busy + totals.waiting
            return pool.is_due(totals.seconds, self._options.period, report, present)
        return time.monotonic() - self._periods[name].began > 2 * self._options.period

    def _end(self, name: str, cpu: CpuTotals, rooms: Mapping[Key, int]) -> Json:
        period = self._periods[name]
        site, knobs = period.site, {KNOB: float(period.site.pool.limit)}
        earlier, period.cpu, period.began = period.cpu, cpu, time.monotonic()
        with self._monitor.lock:
            monitor = self._monitor_of(name)
            totals = monitor.end_period() if monitor else None
            reflexes = monitor.take_reflexes(totals) if monitor else {}
        metrics.SHED_REQUESTS.inc(reflexes.get("shed", 0))
        room = rooms.get(key_of(site.server, site.pool))
        measured = reporting.measured(reflexes, {"affordable_workers": room})
        if not (monitor and totals and site.server.is_current):
            metrics.SENSOR_FAILURES.inc()
            return pool.request(self._options.period, pool.NO_READING, knobs) | measured
        idle_cpu = cpu.idle_share(earlier, site.server.master.pid, site.cores)
        reading = totals.reading(period.errors.take()) | {"idle_cpu": idle_cpu}
        return pool.request(totals.seconds, reading, knobs) | measured

    def _cpu_totals(self) -> CpuTotals:
        pids = []
        for server in self._host.servers.values():
            with suppress(Reloaded):
                pids += [child.pid for board in server.boards for child in board.read().children]
        return self._cpu.totals(pids)
