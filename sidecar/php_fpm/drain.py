"""Lets every child finish its request and end, while the master is paused.

By default a reload kills the requests in flight, and a `process_control_timeout` neither protects
the reload that loads it nor spares a request that outlasts it. A drain can be given up at any time,
and the master then replaces the children that have ended.

While a pool has no children its visitors wait. So the pools in trouble go first, and the others
serve until those have drained.
"""

import os
import re
import signal
import socket
import statistics
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from sidecar import backlogs, processes
from sidecar.errors import Hold
from sidecar.php_fpm import listener
from sidecar.php_fpm.scoreboard import Child, Scoreboard
from sidecar.php_fpm.server import Server
from sidecar.waiting import Stop

POLL_SECONDS = 0.02
OLD_SECONDS = 2.0  # a request that has run this long may well run on
LONGEST_STALL = 3.0  # seconds, for a pool that was keeping up
# A drain may take twice as long as requests do in the pools in trouble, within these seconds. The
# longest is just over the minute after which PHP gives up on a silent outside service.
SHORTEST_PATIENCE, LONGEST_PATIENCE = 10.0, 65.0
# Where connections are kept, a busy child has these seconds to be found idle before it is told.
IDLE_MOMENT_SECONDS = 1.0
OPERATORS_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR2)


def patience_for(server: Server, troubled: Collection[str], is_urgent: bool) -> float:
    """Return the seconds that a drain may take. Raise `Hold` if a request would outlast them.

        patience = 4 * median age of the requests in troubled pools

    It is kept between SHORTEST_PATIENCE and LONGEST_PATIENCE.
    """
    now = time.monotonic()
    busy = {name: pool.board.read().busy for name, pool in server.pools.items()}
    ages = [now - child.accepted_at for name in troubled for child in busy[name]]
    # Half of the requests in flight are past the middle of their time.
    usual = 2 * statistics.median_low(ages or [0])
    patience = min(max(2 * usual, SHORTEST_PATIENCE), LONGEST_PATIENCE)
    oldest_allowed = max(min(usual, LONGEST_PATIENCE), patience / 2) if is_urgent else OLD_SECONDS
    for name, children in busy.items():
        for child in children:
            if (age := now - child.accepted_at) > oldest_allowed:
                what = f"a request has been running for {age:.0f} s in {name} (pid {child.pid})"
                raise Hold(f"{what}, and a reload has to wait for it")
    return patience


class Drain:
    """Ends every child of a paused master, and lets each finish its request first.

    The children's pids are safe to signal, as a paused master reaps none.
    """

    def __init__(self, server: Server, troubled: Collection[str]) -> None:
        self._server, self._began = server, time.monotonic()
        self._first = {server.pools[name].board for name in troubled}
        self._healthy = {p.socket.inode: n for n, p in server.pools.items() if n not in troubled}
        self._last_empty = dict.fromkeys(self._healthy, self._began)
        self._pools = {pool.board: pool for pool in server.pools.values()}
        self._keeps_connections: set[Scoreboard] = set()
        self._turn_since: dict[int, float] = {}  # by pid
        self._told: set[int] = set()
        self._ended: set[int] = set()

    def run(self, patience: float, stop: Stop) -> None:
        """Return once every child has ended, or give up and raise `Hold`."""
        while left := self._children():
            now = time.monotonic()
            self._give_up_if_due(now, patience, stop)
            for board, child in self._due(left, now):
                self._dismiss(board, child, now)
            for board, child in left:
                self._enforce_timeout(board, child, now)
            time.sleep(POLL_SECONDS)
        self._give_way_to_the_operator()

    def _children(self) -> list[tuple[Scoreboard, Child]]:
        leaving = self._turn_since.keys() - self._ended
        self._ended |= {pid for pid in leaving if processes.state(pid) == "Z"}
        every = [(board, child) for board in self._server.boards for child in board.read().children]
        self._keeps_connections |= {board for board, child in every if _is_idle_but_kept(child)}
        return [(board, child) for board, child in every if child.pid not in self._ended]

    def _due(
        self, left: list[tuple[Scoreboard, Child]], now: float
    ) -> list[tuple[Scoreboard, Child]]:
        def goes_first(board: Scoreboard, child: Child) -> bool:
            return board in self._first or (child.is_busy and now - child.accepted_at > OLD_SECONDS)

        due = [each for each in left if goes_first(*each)] or left
        # Kept connections are closed only once no child would take the ones that replace them.
        not_yet = {board for board, child in due if child.is_free} & self._keeps_connections
        # The signal would make a flock() fail, and the script might run on without its lock.
        waiting_for_locks = _waiting_for_locks()
        return [
            (board, child)
            for board, child in due
            if child.pid and child.pid not in waiting_for_locks
            if child.is_free or board not in not_yet
        ]

    def _dismiss(self, board: Scoreboard, child: Child, now: float) -> None:
        waited = now - self._turn_since.setdefault(child.pid, now)
        if _is_idle_but_kept(child):
            self._hang_up(board, child.pid)
        elif not (
            child.is_busy and board in self._keeps_connections and waited < IDLE_MOMENT_SECONDS
        ):
            self._tell(child.pid)

    def _tell(self, pid: int) -> None:
        if pid not in self._told:
            self._told.add(pid)
            os.kill(pid, signal.SIGQUIT)

    def _hang_up(self, board: Scoreboard, pid: int) -> None:
        """End an idle child that has a kept connection, and close that connection first.

        A child that ends leaves it open while PHP shuts down, and a request that the web server
        sent on it meanwhile would be lost.
        """
        if not (pool := self._pools.get(board)):  # the status page's own pool
            os.kill(pid, signal.SIGTERM)
            return
        with listener.connection_of(pid, pool.socket) as connection, suppress(OSError):
            afresh = [child for child in board.read().children if child.pid == pid]
            if connection and any(map(_is_idle_but_kept, afresh)):
                self._tell(pid)
                connection.shutdown(socket.SHUT_RDWR)

    def _enforce_timeout(self, board: Scoreboard, child: Child, now: float) -> None:
        """Enforce the operator's `request_terminate_timeout`, as the paused master cannot."""
        timeout = self._pools[board].written.timeout if board in self._pools else 0
        is_running = child.is_busy and not child.has_answered
        if timeout and is_running and now - child.accepted_at >= timeout:
            self._turn_since.setdefault(child.pid, now)
            os.kill(child.pid, signal.SIGTERM)

    def _give_up_if_due(self, now: float, patience: float, stop: Stop) -> None:
        for backlog in backlogs.every():
            if backlog.inode in self._healthy and not backlog.waiting:
                self._last_empty[backlog.inode] = now
        for inode, name in self._healthy.items():
            if now - self._last_empty[inode] > LONGEST_STALL:
                raise Hold(f"gave up a reload, which was keeping the visitors of {name} waiting")
        if now - self._began > patience:
            raise Hold(f"gave up a reload after {patience:.0f} s, as it would kill requests")
        if stop.requested:
            raise Hold("gave up a reload, as the sidecar is stopping")
        self._give_way_to_the_operator()

    def _give_way_to_the_operator(self) -> None:
        status = Path(f"/proc/{self._server.master.pid}/status").read_text(errors="replace")
        pending = int(re.findall(r"ShdPnd:\s*(\w+)", status)[0], 16)
        if any(pending >> (number - 1) & 1 for number in OPERATORS_SIGNALS):
            raise Hold("gave up a reload, as someone else is stopping or reloading PHP-FPM")


def _is_idle_but_kept(child: Child) -> bool:
    """Return whether a child sleeps on a kept connection, where it would wait for ever.

    If it is awake, a request has just come.
    """
    return child.awaits_request and processes.state(child.pid) == "S"


def _waiting_for_locks() -> set[int]:
    waits = re.findall(r"-> \w+ +\w+ +\w+ (\d+)", Path("/proc/locks").read_text())
    return set(map(int, waits))
