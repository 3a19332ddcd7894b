"""Runs the guard and the shedder on each observation, and raises their flags."""

import logging

from reflexes.guard import Guard
from reflexes.shedding import Shedder
from sidecar import metrics
from sidecar.apache.flags.files import FlagFiles
from sidecar.apache.options import Options
from sidecar.apache.reflexes.busy_page import BusyPage
from sidecar.apache.reflexes.tally import ReflexTally
from sidecar.apache.sensing.observation import Observation
from sidecar.apache.sensing.proxies import mostly_proxied
from sidecar.apache.server.running import Server

log = logging.getLogger(__name__)


class ReflexRunner:
    """Keeps the flags for keep-alive and for shedding as the guard and the shedder want them.

    Without `flag_files`, as without --apply, it still detects and logs an overload, but does not
    act.
    """

    def __init__(
        self, server: Server, flag_files: FlagFiles | None, options: Options, cores: float
    ) -> None:
        self._server, self._flag_files, self._options = server, flag_files, options
        self._guard, self.shedder = Guard(), Shedder(cores, options.deadline)
        self._busy_page = BusyPage(flag_files) if flag_files and not options.no_shed else None
        self.is_guarding = self.is_shedding = self._was_in_episode = False
        self._shed_in_episode = 0
        self.tally = ReflexTally(server, flag_files)

    def react(self, observation: Observation, seconds: float) -> None:
        server, seen = self._server, observation.connections
        self.tally.add_time(seconds, self.is_guarding, self.is_shedding)
        self._guard.look(seen.held, seen.idle, seen.queued, server.capacity)
        self.shedder.look(observation.pressure, seconds)
        may_guard = self._options.always_tune_keep_alive or not mostly_proxied(seen)
        self.is_guarding = (
            bool(self._flag_files) and server.can_guard and may_guard and self._guard.on
        )
        self.is_shedding = bool(self._busy_page) and self.shedder.on
        if self._busy_page and self.is_shedding:
            self._busy_page.put_in_place()
        self._set_flags()
        self._announce(observation)

    def take_shed_count(self) -> int:
        count = self._busy_page.take_count() if self._busy_page else 0
        self._shed_in_episode += count
        self.tally.add_shed(count)
        metrics.SHED_REQUESTS.inc(count)
        return count

    def stand_down(self) -> None:
        self.is_guarding = self.is_shedding = False
        self._set_flags()

    def _set_flags(self) -> None:
        if self._flag_files:
            self._flag_files.hold("keep-alive-off", "guard", self.is_guarding)
            self._flag_files.hold("shed", "shedder", self.is_shedding)

    def _announce(self, observation: Observation) -> None:
        if self._was_in_episode == self.shedder.in_episode:
            return
        self._was_in_episode = self.shedder.in_episode
        if not self.shedder.in_episode:
            log.info("the overload is over; %d requests were shed", self._shed_in_episode)
            self._shed_in_episode = 0
            return
        action = "shedding the surplus" if self._busy_page else "--apply would shed the surplus"
        log.warning(
            "overloaded: %d requests queue, for longer than visitors wait; %s",
            observation.pressure.queue,
            "--no-shed forbids shedding" if self._options.no_shed else action,
        )
