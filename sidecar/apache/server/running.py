"""The running Apache: what it has loaded, and what is really in force."""

import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

from sidecar import sockets
from sidecar.apache.server import process
from sidecar.apache.server.config import Config, Setting
from sidecar.apache.server.edits import unloaded_edits
from sidecar.apache.server.hosts import HostsSummary
from sidecar.apache.server.local_client import LocalClient
from sidecar.apache.server.managed_config import ManagedConfig
from sidecar.apache.server.scoreboard import Scoreboard, ScoreboardSnapshot
from sidecar.apache.server.status import Status
from sidecar.apache.server.status_page import StatusPage
from sidecar.errors import Problem

# Start times come in ticks of 10 ms, and a new generation's first child follows the pid file.
START_TIME_ERROR = 0.02
# Time enough for a parent that has reaped a worker to clear its slot, even on a busy machine.
SECOND_LOOK_AFTER = 0.5


class Server:
    """One running Apache, followed through its reloads and restarts by `refresh`.

    `config` is what it has loaded, and `operator` is the same without the sidecar's tuned.conf.
    `setting` and `capacity` are what is really in force, which can be less than the config says:

        capacity = min(MaxRequestWorkers, the ServerLimit in force) - lost slots
    """

    def __init__(self, config_path: Path | None, status_url: str | None) -> None:
        self.httpd = process.find(config_path)
        self.managed = ManagedConfig(self.httpd.config_path)
        self.client = LocalClient()
        self.status_page = StatusPage(
            self.client, status_url, lambda: [worker.pid for worker in self.httpd.workers()]
        )
        self._observed_limit: int | None = None
        self._status_was_silent = False
        self.lost_slots = 0
        self.killed_by_reload = False
        self.adopt(self.httpd.read_config())

    def adopt(self, config: Config) -> None:
        """Take `config` as what Apache has just loaded."""
        try:
            loaded_at = config.pid_file.stat().st_mtime_ns
        except FileNotFoundError:
            raise Problem(f"Apache's PidFile {config.pid_file} is missing; reload Apache") from None
        self.listeners = self.httpd.listeners()
        self.config, self.operator = config, config.without(self.managed.file)
        self.hosts = HostsSummary.of(config, self.listeners)
        self.operators_hosts = HostsSummary.of(self.operator, self.listeners)
        self.scoreboard = Scoreboard.find(self.httpd.parent)
        self.managed.note_includes(config.files)
        # Apache writes its pid file again each time that it loads its config.
        self.loaded_at = loaded_at
        pending = unloaded_edits(config, self.managed, loaded_at)
        # With such a file, `config` is not what is in force, and nothing else can tell what is.
        self.unloaded_knobs = next(filter(config.sets_a_knob, pending), None)
        self.client.aim_at(self.listeners, has_tls="ssl" in config.modules)
        self.status_page.aim_at(config.status_paths)

    def refresh(self) -> bool:
        """Catch up with a restart or a reload, and say whether there was one."""
        if not self.httpd.alive:
            self.httpd = process.find(self.httpd.config_path)
            self._observed_limit, self.lost_slots, self.killed_by_reload = None, 0, False
        elif not self.reloaded():
            return False
        self.adopt(self.httpd.read_config())
        return True

    def reloaded(self) -> bool:
        with suppress(FileNotFoundError):
            return self.config.pid_file.stat().st_mtime_ns != self.loaded_at
        return False

    def read_scoreboard(self) -> ScoreboardSnapshot | None:
        if scoreboard := self.scoreboard:
            with suppress(FileNotFoundError, ProcessLookupError):  # Apache has stopped
                return scoreboard.read(self.config.threads_per_child)
        return None

    def read_status(self) -> Status | None:
        """Read the status from the scoreboard, or else from the status page.

        The sidecar's own requests are left out. Return None if there is no answer.
        """
        own_accesses = self.client.answered
        if self.scoreboard:
            board = self.read_scoreboard()
            status = board.as_status() if board else None
        else:
            try:
                status, own_accesses = self.status_page.read(), self.client.answered - 1
            except Problem:
                return None
        if status and status.accesses is not None and self.config.counts_requests:
            seconds = status.seconds and status.seconds / self.duration_overcount
            return status._replace(accesses=status.accesses - own_accesses, seconds=seconds)
        return status and status._replace(accesses=None, seconds=None)

    def pids_by_slot(self) -> dict[int, int]:
        board = self.read_scoreboard()
        return dict(enumerate(board.pids)) if board else self.status_page.pids()

    def status(self) -> Status | None:
        """Read the status, and with it any limit that the config does not show."""
        # A request that timed out stays in the queue, so do not add another each period.
        if self._status_was_silent and sockets.connections(self.listeners).queued:
            return None
        status = self.read_status()
        self._status_was_silent = status is None and not self.scoreboard
        is_unloaded = self.unloaded_knobs or self.managed.is_unloaded(self.loaded_at)
        if status is None or self.reloaded() or is_unloaded:
            return status
        # The scoreboard can be longer than the limit in force, but never shorter.
        if len(status.scoreboard) < self.config.setting.workers:
            self._observed_limit = len(status.scoreboard)
        elif len(status.scoreboard) > (self._observed_limit or 0):
            self._observed_limit = None
        return status

    def count_lost_slots(self, status: Status | None, workers: list[psutil.Process]) -> None:
        """Update `lost_slots`. A lost slot keeps its last letter, often G, and has no process."""
        if status is None or self.reloaded() or self.config.mpm != "prefork":
            return
        lost = self._slots_without_process(status, workers)
        if lost > self.lost_slots:
            # A worker that has only just left looks the same, but not twice running.
            time.sleep(SECOND_LOOK_AFTER)
            workers, status = self.httpd.workers(), self.read_status()
            if status is None or self.reloaded():
                return
            lost = min(lost, self._slots_without_process(status, workers + self.httpd.workers()))
        self.lost_slots = lost

    def _slots_without_process(self, status: Status, workers: list[psutil.Process]) -> int:
        """Count by each slot's pid or, as the status page has none, by the number of workers."""
        letters, living = status.scoreboard[: self.setting.workers], {w.pid for w in workers}
        taken = [slot for slot, letter in enumerate(letters) if letter not in ".S"]
        board = self.read_scoreboard()
        if board and not living.isdisjoint(board.pids):  # or they are of another namespace
            others = (board.pids[slot] for slot in taken if board.pids[slot] not in living)
            return sum(not psutil.pid_exists(pid) for pid in others if pid)
        stale = 0 if any(map(self._is_earlier, workers)) else letters.count("G")
        return max(stale, len(taken) - len(living))

    @property
    def managed_text(self) -> str:
        """The text of tuned.conf, or "" if the config that Apache loaded does not include it."""
        is_loaded = any(path.resolve() == self.managed.file for path in self.config.files)
        return (self.managed.text() or "") if is_loaded else ""

    @property
    def duration_overcount(self) -> int:
        """How many times Apache adds each request's duration to the scoreboard.

        Prefork and worker add it twice (http_request.c).
        """
        return 1 if self.config.mpm == "event" else 2

    @property
    def worker_limit(self) -> int:
        return self._observed_limit or self.config.worker_limit

    @property
    def setting(self) -> Setting:
        setting = self.config.setting
        return setting._replace(workers=min(setting.workers, self.worker_limit))

    @property
    def capacity(self) -> int:
        return max(self.setting.workers - self.lost_slots, 1)

    @property
    def idle_connections_hold_workers(self) -> bool:
        return self.config.mpm != "event" and self.operators_hosts.longest_keep_alive > 0

    @property
    def runs_php(self) -> bool:
        return any(re.search("php|fcgi|fastcgi", module) for module in self.config.modules)

    @property
    def can_guard(self) -> bool:
        # Over TLS 1.3, only the scoreboard tells a running request from an idle connection.
        tells_idle_from_busy = self.scoreboard is not None or "ssl" not in self.config.modules
        return self.idle_connections_hold_workers and tells_idle_from_busy

    def has_old_workers(self) -> bool:
        """Return whether workers from before the last reload are still serving.

        Helpers such as mod_cgid's daemon are as old, but hold no connection and no slot.
        """
        ports, earlier = {listener.port for listener in self.listeners}, self._earlier_workers()
        for worker in earlier:
            with suppress(psutil.NoSuchProcess):
                if any(s.raddr and s.laddr[1] in ports for s in worker.net_connections("tcp")):
                    return True
        status = self.read_status() if earlier else None
        return bool(status and "G" in status.scoreboard)

    def idle_connections(self) -> int:
        seen, board = sockets.connections(self.listeners), self.read_scoreboard()
        serving = sum(slot.letter == "W" for slot in board.slots) if board else 0
        return seen.idle_beside(serving)

    def kept_connections(self) -> int:
        """Count the idle connections that Apache means to keep, and is not already closing."""
        if board := self.read_scoreboard():
            return sum(s.letter == "K" or (s.is_busy and s.is_http2) for s in board.slots)
        each = sockets.connections(self.listeners).each
        return sum(one.looks_idle and not one.server_has_closed for one in each)

    def workers_in_use(self) -> int:
        """Count the connections that hold a worker or wait for one."""
        seen = sockets.connections(self.listeners)
        idle = self.idle_connections() if self.config.mpm == "event" else 0
        return max(seen.held + seen.queued - idle, 0)

    def all_workers_busy(self) -> bool:
        seen = sockets.connections(self.listeners)
        workers = len(self.httpd.workers()) * self.config.threads_per_child
        return seen.held >= min(workers, self.capacity) > 0

    def new_workers(self) -> int:
        """Count the worker processes that have started since the last reload."""
        return sum(not self._is_earlier(worker) for worker in self.httpd.workers())

    def _earlier_workers(self) -> list[psutil.Process]:
        return list(filter(self._is_earlier, self.httpd.workers()))

    def _is_earlier(self, worker: psutil.Process) -> bool:
        return process.started_at(worker) < self.loaded_at / 1e9 - START_TIME_ERROR
