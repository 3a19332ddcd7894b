"""Joins sensing to the reflexes, in a thread that runs whatever the service is doing."""

import threading

from reflexes.shedding import LOOK_SECONDS
from sidecar import metrics
from sidecar.apache.flags.files import RENEWAL_SECONDS, FlagFiles
from sidecar.apache.options import Options
from sidecar.apache.reflexes.runner import ReflexRunner
from sidecar.apache.sensing.observation import Observation
from sidecar.apache.sensing.observer import Observer
from sidecar.apache.sensing.period import PeriodTotals
from sidecar.apache.sensing.proxies import ProxyDetector, mostly_proxied
from sidecar.apache.server.running import Server
from sidecar.polling import (
    CALM_INTERVAL,
    CPU_SHARE,
    CPU_SHARE_IN_TROUBLE,
    LOOKS_PER_PERIOD,
    PollingThread,
)

# A queue for the cores or for PHP that has stood this long is an overload in the making.
STRAINED_AFTER = 1.0  # seconds


class Monitor:
    """Observes Apache several times a second, from its creation until `stop`.

    Each observation goes to the reflexes, and is added to the totals of the present period. It
    observes more often as trouble nears, within a limit on its own use of CPU.
    """

    def __init__(
        self, server: Server, flag_files: FlagFiles | None, options: Options, cores: float
    ) -> None:
        self._server, self._longest_interval = server, options.period / LOOKS_PER_PERIOD
        self._observer, self.proxy_detector = Observer(server, cores), ProxyDetector()
        self._reflexes = ReflexRunner(server, flag_files, options, cores)
        self.latest: Observation | None = None
        self.guarded_seconds = 0.0
        self._totals = PeriodTotals()
        self._lock = threading.Lock()
        self._thread = PollingThread(self._look, self._interval, self._reflexes.stand_down)

    @property
    def sees_overload(self) -> bool:
        """Whether an overload is under way, or a queue for the cores or for PHP foretells one."""
        shedder, latest = self._reflexes.shedder, self.latest
        is_short_inside = latest is not None and latest.waiting_for_cpu_or_php > shedder.bound
        return shedder.in_episode or (is_short_inside and shedder.standing_seconds > STRAINED_AFTER)

    def has_seen_a_proxy(self) -> bool:
        """Whether a few peers hold most connections, over time or just now."""
        is_so_now = self.latest is not None and mostly_proxied(self.latest.connections)
        return self.proxy_detector.behind_proxy or is_so_now

    def take_totals(self) -> PeriodTotals:
        """Return the totals since the last call, and begin new ones."""
        with self._lock:
            totals, self._totals = self._totals, PeriodTotals()
            totals.shed += self._reflexes.take_shed_count()
        return totals

    def take_reflexes(self) -> dict[str, float]:
        """Return what the guard and shedding have done since the last call."""
        with self._lock:
            return self._reflexes.tally.take()

    def stop(self) -> None:
        self._thread.stop()

    def _look(self, seconds: float) -> None:
        departures, was_guarding = self._observer.departures, self._reflexes.is_guarding
        left, wasted = departures.left, departures.wasted
        self.latest = observation = self._observer.observe(
            in_a_hurry=self._reflexes.shedder.in_episode
        )
        self.guarded_seconds += was_guarding * seconds
        metrics.GUARD_SECONDS.inc(was_guarding * seconds)
        self.proxy_detector.look(observation.connections, seconds)
        with self._lock:
            self._totals.shedding_seconds += self._reflexes.is_shedding * seconds
            self._reflexes.react(observation, seconds)
            self._totals.add(observation, was_guarding, seconds)
            self._totals.left += departures.left - left
            self._totals.wasted += departures.wasted - wasted
            self._totals.shed += self._reflexes.take_shed_count()

    def _interval(self, cpu_seconds: float) -> float:
        shedder, server = self._reflexes.shedder, self._server
        if shedder.in_episode or shedder.standing_seconds or self._reflexes.is_guarding:
            longest = min(RENEWAL_SECONDS, self._longest_interval)
            return min(max(LOOK_SECONDS, cpu_seconds / CPU_SHARE_IN_TROUBLE), longest)
        seen = self.latest and self.latest.connections
        is_filling = seen and server.can_guard and (seen.queued or seen.held > server.capacity / 2)
        shortest = LOOK_SECONDS if is_filling else CALM_INTERVAL
        return min(max(shortest, cpu_seconds / CPU_SHARE), self._longest_interval)
