"""Takes Apache from one setting to another without dropping its visitors."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from sidecar import sockets
from sidecar.apache import reload, slots
from sidecar.apache.config import Pool, Setting
from sidecar.apache.flag import Flag
from sidecar.apache.owned import render
from sidecar.apache.server import Server
from sidecar.errors import Hold
from sidecar.waiting import Stop, wait_until

POOL_HEADROOM = 1.25  # over the most workers lately in use
CLOSING_SECONDS = 2.5  # Apache waits 2 s for a client to close its side
LONGEST_DRAIN = 60.0
OLD_WORKERS_SECONDS = 30.0  # for requests in flight to finish before the limit is lowered
REGROWTH_SECONDS = 3.0  # the parent starts the rest of a pool after a second without deaths
COLLAPSED_BELOW = 0.75  # of the pool that was asked for


class Actuator:
    def __init__(self, server: Server, flag: Flag | None, stop: Stop) -> None:
        self._server, self._flag, self._stop = server, flag, stop

    @property
    def installed(self) -> bool:
        """Whether Apache has loaded the owned file, with the flag if it needs one."""
        text = self._server.owned.text()
        loaded = text is not None and self._server.owned.file in self._server.config.files
        return loaded and (not self._flag or str(self._flag.path) in str(text))

    def check_ready(self) -> None:
        reload.check_reloadable(self._server)
        if self._server.lingering():
            raise Hold("workers from before the last reload are still serving")

    def move_to(self, setting: Setting, busy_workers: int) -> None:
        """Raises `Hold` if the setting is not in force afterwards."""
        before = self._server.config.setting
        # A longer keep-alive holds more workers, though less than in proportion.
        longer = setting.keep_alive / before.keep_alive if before.keep_alive else 1
        pool = self._pool_for(busy_workers, growth=max(longer, 1))
        with self.keep_alive_off():
            try:
                self._transition(setting, pool)
            except reload.Unwell as unwell:
                try:
                    self._transition(before, pool)
                except Hold as failure:
                    raise reload.Failed(f"{unwell}, and on rolling back: {failure}") from None
                raise reload.Failed(f"{unwell}; the change was rolled back") from None

    def load(self, text: str | None, expected: Setting) -> None:
        status = self._server.status_page.try_read()
        reload.publish(self._server, text, expected)
        reload.verify(self._server, status and status.generation)

    def _pool_for(self, busy_workers: int, growth: float) -> Pool:
        own = self._server.operator.pool
        if self._server.config.mpm != "event":
            seen = sockets.connections(self._server.listeners)
            busy_workers = max(busy_workers, seen.held + seen.queued)
        size = max(math.ceil(POOL_HEADROOM * growth * busy_workers) + own.min_spare, own.start)
        return Pool(size, own.min_spare, max(own.max_spare, size))

    @contextmanager
    def keep_alive_off(self) -> Iterator[None]:
        """Drain idle connections. Each would keep an old worker, and its slot, past a reload."""
        if not self._flag:
            yield
            return
        self._flag.hold("drain", up=True)
        try:
            if self.installed and self._server.idle_connections_hold_workers:
                self._drain(self._flag)
            yield
        finally:
            self._flag.hold("drain", up=False)

    def _drain(self, flag: Flag) -> None:
        server = self._server

        def drained() -> bool:
            return self._stop.requested or not sockets.connections(server.listeners).idle

        time.sleep(2 * sockets.QUIET_MILLISECONDS / 1000)
        if not drained() and server.status_page.offers_keep_alive():
            raise Hold(f"Apache does not see the flag {flag.path}, so it cannot be drained")
        seconds = min(server.config.longest_keep_alive + CLOSING_SECONDS, LONGEST_DRAIN)
        wait_until(drained, seconds, poll=0.1)
        if self._stop.requested:
            raise Hold("the sidecar is stopping")

    def _transition(self, setting: Setting, pool: Pool) -> None:
        server = self._server
        status = server.status_page.try_read()
        if server.config.mpm == "prefork" and setting.workers < server.setting.workers:
            self._vacate_slots_from(setting.workers, pool)
        pool = Pool(*(min(size, setting.workers) for size in pool))
        pool = pool._replace(max_spare=max(pool.max_spare, server.operator.pool.max_spare))
        processes = math.ceil(pool.start / server.config.threads_per_child)
        # Apache starts its new pool once, into the slots that are free by then. If the old workers
        # were slow to leave, a second reload fills the pool far sooner than it would grow.
        for _ in range(2):
            reload.publish(server, self._text(setting, pool), setting)
            wait_until(lambda: server.new_workers() >= processes, REGROWTH_SECONDS, poll=0.25)
            collapsed = server.new_workers() < COLLAPSED_BELOW * processes
            if not collapsed or server.lingering() or not server.httpd.alive:
                break
        if self._flag:
            self._flag.hold("drain", up=False)
        reload.verify(server, status and status.generation)

    def _vacate_slots_from(self, limit: int, pool: Pool) -> None:
        """Reload at the old limit, with a pool that fits under the new one."""
        server, old_workers = self._server, self._server.httpd.workers()
        seen = sockets.connections(server.listeners)
        few = min(math.ceil(POOL_HEADROOM * (seen.held - seen.idle)) + pool.min_spare, limit)
        setting = server.config.setting
        reload.publish(server, self._text(setting, pool._replace(start=few)), setting)

        def vacated() -> bool:
            lingering = any(map(psutil.Process.is_running, old_workers))
            return not lingering and slots.retire_above(server, limit)

        done = wait_until(
            lambda: not server.httpd.alive or vacated(), OLD_WORKERS_SECONDS, poll=0.2
        )
        if not done or not server.httpd.alive:
            reload.verify(server, generation=None)
            raise reload.Failed(
                f"workers were still busy after {OLD_WORKERS_SECONDS:.0f} s, so lowering the "
                "limit would have lost worker slots"
            )

    def _text(self, setting: Setting, pool: Pool) -> str:
        flag = self._flag.path if self._flag else None
        return render(self._server.operator, setting, pool, flag)
