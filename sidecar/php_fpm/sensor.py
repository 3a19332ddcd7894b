"""Turns the monitor's totals into decision requests, one for each pool."""

import time
from collections.abc import Mapping
from contextlib import suppress

from sidecar import metrics, pool
from sidecar.client import EarlyReport, Json
from sidecar.php_fpm.cpu import CpuMeter, CpuTotals
from sidecar.php_fpm.host import Host, Site
from sidecar.php_fpm.monitor import Monitor, PoolMonitor
from sidecar.php_fpm.options import Options
from sidecar.php_fpm.scoreboard import Reloaded
from sidecar.php_fpm.statuses import ErrorCounter
from sidecar.php_fpm.totals import PeriodTotals
from sidecar.waiting import Stop

KNOB = "max_children"
# The time to an answer that the policy aims for, well within what visitors wait.
TARGET_SECONDS = 1.0
POLL_SECONDS = 0.25


def specs_of(host: Host, options: Options) -> dict[str, Json]:
    deadline = min(TARGET_SECONDS, options.deadline or TARGET_SECONDS)
    sites = host.sites.items()
    return {name: pool.spec(KNOB, site.pool.own, site.bounds, deadline) for name, site in sites}


class PeriodStart:
    """The time, the CPU totals and the place in the access log at which a pool's period began."""

    def __init__(self, site: Site, cpu: CpuTotals) -> None:
        self.site, self.cpu, self.began = site, cpu, time.monotonic()
        self.errors = ErrorCounter(site.server, site.pool)


class PhpFpmSensor:
    """Makes a decision request for each pool when its period ends.

    Each pool has periods of its own, as one in trouble is asked to report sooner.
    """

    def __init__(self, host: Host, monitor: Monitor, options: Options) -> None:
        self._host, self._monitor, self._options = host, monitor, options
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
        cpu = self._cpu_totals()
        return {name: self._end(name, cpu) for name in self._due}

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

    def _end(self, name: str, cpu: CpuTotals) -> Json:
        period = self._periods[name]
        site, knobs = period.site, {KNOB: float(period.site.pool.limit)}
        earlier, period.cpu, period.began = period.cpu, cpu, time.monotonic()
        with self._monitor.lock:
            monitor = self._monitor_of(name)
            totals = monitor.end_period() if monitor else None
        if not (monitor and totals and site.server.is_current):
            metrics.SENSOR_FAILURES.inc()
            return pool.request(self._options.period, pool.NO_READING, knobs)
        metrics.SHED_REQUESTS.inc(_shed(monitor, totals))
        idle_cpu = cpu.idle_share(earlier, site.server.master.pid, site.cores)
        reading = totals.reading(period.errors.take()) | {"idle_cpu": idle_cpu}
        return pool.request(totals.seconds, reading, knobs)

    def _cpu_totals(self) -> CpuTotals:
        pids = []
        for server in self._host.servers.values():
            with suppress(Reloaded):
                pids += [child.pid for board in server.boards for child in board.read().children]
        return self._cpu.totals(pids)


def _shed(monitor: PoolMonitor, totals: PeriodTotals) -> float:
    """Count the requests that the sidecar refused, but not those of a queue at its own length."""
    return totals.turned_away + (totals.refused if monitor.short_queue.length is not None else 0)
