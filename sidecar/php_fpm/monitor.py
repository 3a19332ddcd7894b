"""Looks at every pool several times a second, sheds where it must, and adds up each period."""

import statistics
import threading
import time

from reflexes.shedding import LOOK_SECONDS, Pressure
from sidecar import backlogs, polling
from sidecar.backlogs import Backlog
from sidecar.php_fpm.host import Host, Site
from sidecar.php_fpm.options import Options
from sidecar.php_fpm.scoreboard import Reloaded, ScoreboardSnapshot
from sidecar.php_fpm.server import Server
from sidecar.php_fpm.short_queue import ShortQueue
from sidecar.php_fpm.totals import PeriodTotals
from sidecar.php_fpm.waiters import UnixSockets, WaiterTracker

# A queue stays short through a reload, but not for longer than this with no scoreboard to go by.
LONGEST_BLINDNESS = 3.0  # seconds
STARVED_AFTER = 1.0  # seconds for which a pool's queue has stood


class PoolMonitor:
    """Follows one pool: each look feeds its shedding, and adds to the totals of its period."""

    def __init__(self, site: Site, options: Options) -> None:
        self.site, self._options = site, options
        self.short_queue = ShortQueue(site, options)
        self.totals: PeriodTotals | None = None  # None until a look has begun it
        self.queued_since: float | None = None
        self.in_flight = 0.0  # the mean of the last period
        self._ended, self._seen_at = 0, time.monotonic()
        self._waiters = WaiterTracker()
        self._turned_away, self._shedding_seconds = 0, 0.0

    def end_period(self) -> PeriodTotals | None:
        if not (totals := self.totals) or not totals.seconds:
            return None
        self.totals, self.in_flight = totals.successor(), totals.busy_seconds / totals.seconds
        return totals

    def take_reflexes(self, period: PeriodTotals | None) -> dict[str, float]:
        """Return what shedding has done since the last call, even if a reload came between.

        Those who found the queue full count only if it is short, and not at its own length.
        """
        refused = period.refused if period and self.short_queue.length is not None else 0
        done = {"shed": self._turned_away + refused, "shedding_seconds": self._shedding_seconds}
        self._turned_away, self._shedding_seconds = 0, 0.0
        return done

    def move_to(self, site: Site) -> None:
        """Follow the pool through a reload, which resets its counts.

        After a raise the shedder starts afresh, as the rate of answers that it knew no longer
        holds.
        """
        before, self.site, self.totals = self.site.pool, site, None
        if site.pool.limit > before.limit or site.pool.socket.inode != before.socket.inode:
            self.short_queue.restore()
            self.short_queue = ShortQueue(site, self._options)
        self.short_queue.site = site

    def look(self, backlog: Backlog | None, unix: UnixSockets, seconds: float) -> None:
        now = time.monotonic()
        try:
            reading = self.site.pool.board.read()
        except Reloaded:
            backlog = None
        if not backlog:
            self.totals = None
            if now - self._seen_at > LONGEST_BLINDNESS:
                self.short_queue.restore()
            return
        # A child that a kept connection holds is of no use to those who wait.
        held = sum(child.awaits_request for child in reading.children) if backlog.waiting else 0
        busy, self._seen_at = len(reading.busy) + held, now
        # A board is not read in one instant, so its count can seem to go back.
        ended = max(reading.ended - self._ended, 0) if self.totals else 0
        self._ended = self._ended + ended if self.totals else reading.ended
        self.queued_since = (self.queued_since or now) if backlog.waiting else None

        self._waiters.look(backlog, unix, ended, now)
        pressure = self._pressure(backlog, reading, ended, now)
        waits = [now - waiter.joined for waiter in self._waiters.queued]
        turned_away = self.short_queue.react(pressure, backlog, waits, seconds)
        del self._waiters.queued[:turned_away]
        self._turned_away += turned_away
        if self.short_queue.length is not None and (turned_away or self.short_queue.shedder.on):
            self._shedding_seconds += seconds

        waiting = max(backlog.waiting - turned_away, 0)
        if self.totals:
            self.totals.add(busy, waiting, backlog.is_full, seconds)
            self.totals.ended += ended
            self.totals.turned_away += turned_away
        else:
            self.totals = PeriodTotals(busy, waiting)

    def _pressure(
        self, backlog: Backlog, reading: ScoreboardSnapshot, ended: int, now: float
    ) -> Pressure:
        times = [child.last_seconds for child in reading.children]
        took = statistics.fmean(times) if times else 0
        return Pressure(
            backlog.waiting,
            self._waiters.abandoned(sum(child.has_answered for child in reading.children), now),
            self._waiters.silences(now),
            answer_times=[took] * ended,
            some_skip_the_queue=False,
        )


class Monitor:
    """Runs a `PoolMonitor` for every tuned pool in one thread, from its creation until `stop`.

    Other threads must hold `lock` to end a pool's period.
    """

    def __init__(self, host: Host, options: Options) -> None:
        self._host, self._options = host, options
        self.pools: dict[str, PoolMonitor] = {}  # by the name of its controller
        self.lock = threading.Lock()
        self._thread = polling.PollingThread(self._look, self._interval, self._stand_down)

    def stop(self) -> None:
        self._thread.stop()

    def queue_ages(self, server: Server) -> dict[str, float]:
        """Return the seconds for which each pool of this server has had a queue, if it has one."""
        now, pools = time.monotonic(), self._pools_of(server).items()
        return {name: now - since for name, pool in pools if (since := pool.queued_since)}

    def starved(self, server: Server) -> set[str]:
        """Return the pools that are short of children: their queue stands, or they are overloaded.

        An overload counts because a queue that is kept short is often empty.
        """
        pools, ages = self._pools_of(server).items(), self.queue_ages(server).items()
        overloaded = {name for name, pool in pools if pool.short_queue.shedder.in_episode}
        return overloaded | {name for name, age in ages if age > STARVED_AFTER}

    def _pools_of(self, server: Server) -> dict[str, PoolMonitor]:
        with self.lock:
            return {name: pool for name, pool in self.pools.items() if pool.site.server is server}

    def _look(self, seconds: float) -> None:
        sites = self._host.sites
        kinds = {
            backlogs.of_tcp if s.pool.socket.port else backlogs.of_unix for s in sites.values()
        }
        by_inode = {backlog.inode: backlog for read in kinds for backlog in read()}
        unix = UnixSockets()
        with self.lock:
            for name in self.pools.keys() - sites.keys():
                self.pools.pop(name).short_queue.restore()
            for name, site in sites.items():
                if name not in self.pools:
                    self.pools[name] = PoolMonitor(site, self._options)
                elif self.pools[name].site is not site:
                    self.pools[name].move_to(site)
                self.pools[name].look(by_inode.get(site.pool.socket.inode), unix, seconds)

    def _stand_down(self) -> None:
        with self.lock:
            for pool in self.pools.values():
                pool.short_queue.restore()

    def _interval(self, cpu_seconds: float) -> float:
        pools = self.pools.values()
        if any(pool.queued_since or pool.short_queue.shedder.in_episode for pool in pools):
            interval = max(LOOK_SECONDS, cpu_seconds / polling.CPU_SHARE_IN_TROUBLE)
        else:
            interval = max(polling.CALM_INTERVAL, cpu_seconds / polling.CPU_SHARE)
        return min(interval, self._options.period / polling.LOOKS_PER_PERIOD)
