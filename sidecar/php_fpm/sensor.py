"""Turns the watch's tallies into decision requests, one for each pool."""

import time
from collections.abc import Mapping
from contextlib import suppress

from sidecar import metrics, pool
from sidecar.client import Json, Report
from sidecar.php_fpm.cpu import CpuMeter, Totals
from sidecar.php_fpm.host import Host, Site
from sidecar.php_fpm.options import Options
from sidecar.php_fpm.scoreboard import Reloaded
from sidecar.php_fpm.statuses import Errors
from sidecar.php_fpm.tally import Tally
from sidecar.php_fpm.watch import PoolWatch, Watch
from sidecar.waiting import Stop

KNOB = "max_children"
# The time to an answer that the policy aims for, well within what visitors wait.
TARGET_SECONDS = 1.0
POLL_SECONDS = 0.25


def specs_of(host: Host, options: Options) -> dict[str, Json]:
    deadline = min(TARGET_SECONDS, options.deadline or TARGET_SECONDS)
    sites = host.sites.items()
    return {name: pool.spec(KNOB, site.pool.own, site.bounds, deadline) for name, site in sites}


class Period:
    """What is counted beside a tally."""

    def __init__(self, site: Site, cpu: Totals) -> None:
        self.site, self.cpu, self.began = site, cpu, time.monotonic()
        self.errors = Errors(site.server, site.pool)


class PhpFpmSensor:
    """Each pool has periods of its own, as one in trouble is asked to report sooner."""

    def __init__(self, host: Host, watch: Watch, options: Options) -> None:
        self._host, self._watch, self._options = host, watch, options
        self._cpu = CpuMeter()
        self._periods: dict[str, Period] = {}
        self._due: list[str] = []

    def specs(self) -> dict[str, Json]:
        return specs_of(self._host, self._options)

    def wait(self, stop: Stop, reports: Mapping[str, Report]) -> bool:
        give_up_at = time.monotonic() + self._options.period
        self._follow_reloads()
        while stop.sleep(POLL_SECONDS):
            self._host.refresh()
            self._follow_reloads()
            self._due = [n for n in self._periods if self._is_due(n, reports.get(n, Report()))]
            if self._due or time.monotonic() >= give_up_at:
                return True
        return False

    def measure(self) -> dict[str, Json]:
        cpu = self._cpu_totals()
        return {name: self._end(name, cpu) for name in self._due}

    def _follow_reloads(self) -> None:
        """A period with a reload in it says little about either limit, and is dropped."""
        sites = self._host.sites
        self._periods = {n: each for n, each in self._periods.items() if each.site is sites.get(n)}
        if new := sites.keys() - self._periods.keys():
            cpu = self._cpu_totals()
            self._periods |= {name: Period(sites[name], cpu) for name in sorted(new)}

    def _watch_of(self, name: str) -> PoolWatch | None:
        watch = self._watch.pools.get(name)
        return watch if watch and watch.site is self._periods[name].site else None

    def _is_due(self, name: str, report: Report) -> bool:
        if (watch := self._watch_of(name)) and (tally := watch.tally):
            present = tally.busy + tally.waiting
            return pool.is_due(tally.seconds, self._options.period, report, present)
        return time.monotonic() - self._periods[name].began > 2 * self._options.period

    def _end(self, name: str, cpu: Totals) -> Json:
        period = self._periods[name]
        site, knobs = period.site, {KNOB: float(period.site.pool.limit)}
        earlier, period.cpu, period.began = period.cpu, cpu, time.monotonic()
        with self._watch.lock:
            watch = self._watch_of(name)
            tally = watch.end_period() if watch else None
        if not (watch and tally and site.server.is_current):
            metrics.SENSOR_FAILURES.inc()
            return pool.request(self._options.period, pool.NO_READING, knobs)
        metrics.SHED_REQUESTS.inc(_shed(watch, tally))
        idle_cpu = cpu.idle_share(earlier, site.server.master.pid, site.cores)
        reading = tally.reading(period.errors.take()) | {"idle_cpu": idle_cpu}
        return pool.request(tally.seconds, reading, knobs)

    def _cpu_totals(self) -> Totals:
        pids = []
        for server in self._host.servers.values():
            with suppress(Reloaded):
                pids += [child.pid for board in server.boards for child in board.read().children]
        return self._cpu.totals(pids)


def _shed(watch: PoolWatch, tally: Tally) -> float:
    """A queue that is full at the operator's own length is none of the sidecar's doing."""
    return tally.turned_away + (tally.refused if watch.short_queue.length is not None else 0)
