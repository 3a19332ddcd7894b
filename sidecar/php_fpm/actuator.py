"""Keeps each pool's limit within its bounds and the memory, and makes few reloads."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sidecar import metrics
from sidecar.budget import Budget
from sidecar.client import Advice, Knobs
from sidecar.errors import Hold, Problem
from sidecar.php_fpm import reload
from sidecar.php_fpm.host import Host, Site
from sidecar.php_fpm.memory import Key, MemoryBudget, key_of
from sidecar.php_fpm.monitor import STARVED_AFTER, Monitor
from sidecar.php_fpm.options import Options
from sidecar.php_fpm.sensor import KNOB
from sidecar.php_fpm.server import Server
from sidecar.pool import LEASE_PERIODS
from sidecar.reporting import Reporter
from sidecar.waiting import Stop

log = logging.getLogger(__name__)

BUDGET = Budget(burst=6, per_hour=4)  # reloads of each master
COOL_DOWN = 3.0  # seconds, in which the opcache fills again
# After a drain that was given up. It doubles with each in a row, up to the second figure.
FIRST_BACK_OFF, LONGEST_BACK_OFF = 5.0, 600.0
# A smaller step, as a share of the limit, is not worth a reload, unless it leads home.
SMALLEST_RAISE, SMALLEST_CUT = 0.2, 1 / 3
FEWEST_ADDED = 3  # children, unless fewer double the pool: the reload would cost more than they add
BUNCHING = 1.5  # times the mean in flight, which is often reached
# A starved pool whose queue is younger than this may be about to ask for a change too.
SPEAKS_WITHIN = 4.0  # seconds
MEMORY_SECONDS, FRESH_MEMORY_SECONDS = 5.0, 1.0  # the age of a measure: as a rule, and for a raise


class WantedLimit(NamedTuple):
    """The latest limit that was permitted for a pool. It waits for a reload to carry it.

    `is_pinned` means that the operator chose it, by pausing the controller.
    """

    limit: int
    is_pinned: bool
    made_at: float


class PhpFpmActuator:
    """Sets pm.max_children within each pool's bounds, the memory ceiling and a reload budget.

    One reload carries the wanted limits of all the pools of a master, and a step too small to be
    worth a reload is dropped. When the sidecar stops, limits that are not pinned go back.
    """

    def __init__(
        self,
        host: Host,
        monitor: Monitor,
        memory: MemoryBudget,
        options: Options,
        stop: Stop,
        reporter: Reporter,
    ) -> None:
        self._host, self._monitor, self._memory = host, monitor, memory
        self._options, self._stop, self._reporter = options, stop, reporter
        self._wanted: dict[str, WantedLimit] = {}  # the latest for each controller
        self._started = time.monotonic()
        self._back_off: dict[Path, float] = {}
        self._has_waited: set[Path] = set()

    def prepare(self) -> None:
        """Cut limits that break the memory ceiling, and undo cuts for which no advice comes."""
        self._memory.refresh(max(MEMORY_SECONDS, self._options.period / 2))
        memory, sites = self._memory, self._current_sites()
        cuts = memory.cuts({_key(site): site.bounds.lowest for site in sites.values()})
        if limits := {name: cuts[_key(site)] for name, site in sites.items() if _key(site) in cuts}:
            why = f"PHP-FPM takes {memory.in_use:.0f} MiB, and the ceiling is {memory.ceiling:.0f}"
            self._enforce(limits, why, is_urgent=True)
        elif limits := self._lapsed_cuts(sites):
            self._enforce(limits, "no advice comes", is_urgent=False)

    def permit(self, name: str, advice: Advice) -> tuple[Knobs, list[str]]:
        site = self._host.sites[name]
        limit, rules = self._allowed(site, advice.knobs[KNOB])
        now, is_home = site.pool.limit, limit == site.bounds.nearest(site.pool.own)
        is_small = -SMALLEST_CUT < limit / now - 1 < SMALLEST_RAISE and limit != now
        is_small |= now < limit < min(now + FEWEST_ADDED, 2 * now)
        if is_small and not (is_home or advice.paused):
            limit, rules = now, [*rules, f"a step to {limit} is not worth a reload"]
        self._wanted[name] = WantedLimit(limit, advice.paused, time.monotonic())
        return {KNOB: limit}, rules

    def change(self, name: str, knobs: Knobs) -> None:
        site = self._host.sites[name]
        if site.pool.limit == knobs[KNOB]:
            return  # another pool's reload has carried it
        server, due = site.server, self._due(site.server)
        starved = self._monitor.starved(server)
        needed = [n for n in due if n in starved or self._is_binding(n, due[n])]
        retreats = [n for n in needed if self._is_retreat(n, due[n])]
        taken_back = [n for n in retreats if self._is_taken_back(n)]
        if not retreats:
            BUDGET.check(server.ledger.notes.spending, time.time(), relieves=bool(needed))
        self._wait_for_others(server, due)
        self._reload(server, due, bool(needed), taken_back)
        metrics.ROLLBACKS.inc(len(taken_back))
        if self._host.sites[name].pool.limit != knobs[KNOB]:
            raise Hold("PHP-FPM has reloaded, but with another limit")

    def close(self) -> None:
        for server in self._host.servers.values():
            sites = {n: site for n, site in self._current_sites().items() if site.server is server}
            tuned = {n for n, site in sites.items() if site.pool.limit != site.pool.own}
            pinned = {n for n in tuned if n in self._wanted and self._wanted[n].is_pinned}
            for name in pinned:
                log.warning("%s stays as it is pinned; --undo puts it back", sites[name].pool.name)
            if home := {sites[name].pool.name for name in tuned - pinned}:
                kept = {n: pool.limit for n, pool in server.pools.items() if n not in home}
                try:
                    reload.reload(server, kept, Stop(), is_urgent=False)
                except (Hold, Problem, OSError) as why:
                    log.warning("the limits stay until --undo, or the next reload: %s", why)
                else:
                    log.info("set %s back to your own limit", ", ".join(sorted(home)))

    def _allowed(self, site: Site, wanted: float) -> tuple[int, list[str]]:
        limit, now, pools = site.bounds.nearest(wanted), site.pool.limit, site.server.pools
        if limit <= now:
            return limit, []
        self._memory.refresh(FRESH_MEMORY_SECONDS)
        memory, key = self._memory, _key(site)
        planned = {
            _key(self._host.sites[name]): limit
            for server in self._host.servers.values()
            for name, limit in self._due(server).items()
            if limit > self._host.sites[name].pool.limit
        }
        size, rules = memory.child_size(key), []
        if (room := max(memory.room_for(key, planned), now)) < limit:
            limit = room
            rules = [f"only {room} children of {size:.0f} MiB fit under {memory.ceiling:.0f} MiB"]
        if most := site.server.source.config.most_processes:
            others = (p for p in pools.values() if p is not site.pool)
            taken = sum(planned.get(key_of(site.server, p), p.limit) for p in others)
            if (room := max(most - taken, now, site.pool.own)) < limit:
                limit, rules = room, [f"process.max leaves room for {room}"]
        return limit, rules

    def _current_sites(self) -> dict[str, Site]:
        return {name: site for name, site in self._host.sites.items() if site.server.is_current}

    def _due(self, server: Server) -> dict[str, int]:
        sites, fresh = self._host.sites, time.monotonic() - 2 * self._options.period
        return {
            name: wanted.limit
            for name, wanted in self._wanted.items()
            if name in sites and sites[name].server is server
            if wanted.made_at > fresh and wanted.limit != sites[name].pool.limit
        }

    def _lapsed_cuts(self, sites: Mapping[str, Site]) -> dict[str, int]:
        """Return the operator's limit for each pool that is cut below it and gets no advice.

        Raises do not lapse: one does no harm by staying, and its end might.
        """
        lapsed_before = time.monotonic() - LEASE_PERIODS * self._options.period
        limits: dict[str, int] = {}
        for name, site in sites.items():
            wanted = self._wanted.get(name, WantedLimit(0, False, self._started))
            home = site.bounds.nearest(site.pool.own)
            if site.pool.limit < home and wanted.made_at < lapsed_before and not wanted.is_pinned:
                limits |= {name: home} if self._allowed(site, home)[0] == home else {}
        return limits

    def _is_binding(self, name: str, limit: int) -> bool:
        """Return whether the change makes a difference now, or the operator has asked for it."""
        site, monitor = self._host.sites[name], self._monitor.pools.get(name)
        is_outside = site.pool.limit != site.bounds.nearest(site.pool.limit)
        is_reached = monitor is not None and BUNCHING * monitor.in_flight >= limit
        return self._wanted[name].is_pinned or is_outside or is_reached

    def _is_retreat(self, name: str, limit: int) -> bool:
        """Return whether the change leads back towards the operator's limit.

        Such a change is exempt from the budget, which must not keep a bad move in force.
        """
        pool = self._host.sites[name].pool
        return min(pool.own, pool.limit) <= limit <= max(pool.own, pool.limit)

    def _is_taken_back(self, name: str) -> bool:
        pool = self._host.sites[name].pool
        return pool.limit > pool.own and not self._wanted[name].is_pinned

    def _wait_for_others(self, server: Server, due: Mapping[str, int]) -> None:
        config, ages = server.master.config, self._monitor.queue_ages(server)
        soon = [
            n for n, age in ages.items() if STARVED_AFTER < age < SPEAKS_WITHIN and n not in due
        ]
        if soon and config not in self._has_waited:
            self._has_waited.add(config)
            pool = self._host.sites[soon[0]].pool.name
            raise Hold(f"{pool} may need a change too, and one reload can carry both")

    def _enforce(self, limits: Mapping[str, int], why: str, is_urgent: bool) -> None:
        sites = self._host.sites
        for server in {sites[name].server for name in limits}:
            its_own = {
                name: limit for name, limit in limits.items() if sites[name].server is server
            }
            try:
                self._reload(server, its_own, is_urgent)
            except Hold as error:
                raise Hold(f"{why}, but {error}") from None
            for name, limit in its_own.items():
                log.warning("set %s to %d children, as %s", sites[name].pool.name, limit, why)
                self._reporter.note(name, f"set {KNOB} to {limit}, as {why}")

    def _reload(
        self,
        server: Server,
        due: Mapping[str, int],
        is_urgent: bool,
        gone_wrong: Sequence[str] = (),
    ) -> None:
        sites, config = self._host.sites, server.master.config
        BUDGET.check_cool_down(server.ledger.notes.spending, time.time())
        limits = {name: pool.limit for name, pool in server.pools.items()}
        limits |= {sites[name].pool.name: limit for name, limit in due.items()}
        troubled = {sites[name].pool.name for name in (*self._monitor.starved(server), *gone_wrong)}
        try:
            loaded = reload.reload(server, limits, self._stop, troubled, is_urgent)
        except reload.ReloadAbandoned:
            back_off = self._back_off.get(config, FIRST_BACK_OFF)
            self._back_off[config] = min(2 * back_off, LONGEST_BACK_OFF)
            self._spend(server, back_off, reloads=0)
            if server.is_current:
                self._host.adopt(server)  # so that the periods with the drain in them are dropped
            raise
        self._host.adopt(loaded)
        self._back_off.pop(config, None)
        self._has_waited.discard(config)
        self._wanted |= {
            n: self._wanted[n]._replace(limit=due[n]) for n in due if n in self._wanted
        }
        self._spend(server, COOL_DOWN, reloads=1)
        self._memory.measure()

    def _spend(self, server: Server, cool_down: float, reloads: int) -> None:
        with suppress(OSError), server.ledger.writing() as notes:
            notes.spending = BUDGET.spend(notes.spending, time.time(), cool_down, reloads)


def _key(site: Site) -> Key:
    return key_of(site.server, site.pool)
