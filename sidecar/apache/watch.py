"""A thread that looks at the connections several times a second, and works the guard."""

import logging
import threading
import time
from dataclasses import dataclass

from sidecar import metrics, sockets
from sidecar.apache.flag import Flag
from sidecar.apache.guard import Guard, Peers
from sidecar.apache.server import Server

log = logging.getLogger(__name__)

# Seconds between looks: while over half of the workers are taken, and otherwise.
ALERT_INTERVAL = 0.1
CALM_INTERVAL = 0.3
# With many connections it looks less often, so as to use at most this share of a core.
CPU_SHARE = 0.0025
LOOKS_PER_PERIOD = 3  # but never fewer: a period with no look has no reading


@dataclass
class Tally:
    """Integrals over time, and peaks."""

    seconds: float = 0.0
    held: float = 0.0
    queued: float = 0.0
    queueing_seconds: float = 0.0
    guarded_seconds: float = 0.0
    most_open: int = 0
    most_active: int = 0

    def add(self, seen: sockets.Connections, guarded: bool, seconds: float) -> None:
        self.seconds += seconds
        self.held += seen.held * seconds
        self.queued += seen.queued * seconds
        self.queueing_seconds += (seen.queued > 0) * seconds
        self.guarded_seconds += guarded * seconds
        self.most_open = max(self.most_open, seen.held + seen.queued)
        self.most_active = max(self.most_active, seen.held + seen.queued - seen.idle)


class Watch:
    def __init__(
        self, server: Server, flag: Flag | None, despite_proxy: bool, period: float
    ) -> None:
        self._longest_interval = period / LOOKS_PER_PERIOD
        self._server, self._flag, self._despite_proxy = server, flag, despite_proxy
        self._guard, self.peers = Guard(), Peers()
        self.guarded_seconds = 0.0
        self._tally = Tally()
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def take_tally(self) -> Tally:
        with self._lock:
            tally, self._tally = self._tally, Tally()
        return tally

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        if self._flag:
            self._flag.hold("guard", up=False)

    def _run(self) -> None:
        interval, looked_at, failing = 0.0, time.monotonic(), False
        while not self._stopping.wait(interval):
            cpu, earlier, looked_at = time.thread_time(), looked_at, time.monotonic()
            alert = False
            try:
                alert, failing = self._look(looked_at - earlier), False
            except OSError as error:
                if not failing:
                    log.warning("the guard is not working: %s", error)
                failing = True
            usual = ALERT_INTERVAL if alert else CALM_INTERVAL
            interval = min(
                max(usual, (time.thread_time() - cpu) / CPU_SHARE), self._longest_interval
            )

    def _look(self, seconds: float) -> bool:
        server, guard, guarding = self._server, self._guard, False
        try:
            seen, workers = sockets.connections(server.listeners), server.capacity
            armed = self._flag is not None and server.idle_connections_hold_workers
            self.guarded_seconds += (armed and guard.on) * seconds
            metrics.GUARD_SECONDS.inc((armed and guard.on) * seconds)
            with self._lock:
                self._tally.add(seen, armed and guard.on, seconds)
            self.peers.look(seen, seconds)
            guard.look(seen, workers, self._despite_proxy)
            guarding = armed and guard.on
        finally:
            # A guard that cannot see must not leave keep-alive off.
            if self._flag:
                self._flag.hold("guard", guarding)
        return armed and (guard.on or seen.queued > 0 or seen.held > workers / 2)
