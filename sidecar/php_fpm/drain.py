"""Lets every child finish its request and end, while the master is paused.

By default a reload kills the requests in flight, and a `process_control_timeout` neither protects
the reload that loads it nor spares a request that outlasts it. A drain can be given up at any time,
and the master then replaces the children that have ended.

While a pool has no children its visitors wait, so those children go first that will take longest.
"""

import os
import signal
import time
from collections.abc import Collection

from sidecar import backlogs, processes
from sidecar.errors import Hold
from sidecar.php_fpm.scoreboard import Child
from sidecar.php_fpm.server import Server
from sidecar.waiting import Stop

POLL_SECONDS = 0.02
OLD_SECONDS = 2.0  # a request that has run this long may well run on
LONGEST_STALL = 3.0  # seconds, for a pool that was keeping up
# The web server sends a request at once, so a connection that is silent this long is only kept.
KEPT_ALIVE_SECONDS = 0.25


def oldest_request(server: Server) -> float:
    """Its age in seconds, or 0 if there is none."""
    now = time.monotonic()
    busy = (child for board in server.boards for child in board.read().busy)
    return max((now - child.accepted_at for child in busy), default=0)


def drain(server: Server, starved: Collection[str], patience: float, stop: Stop) -> None:
    """The `starved` pools are failing their visitors already. Raises `Hold` if it gives up."""
    first = {server.pools[name].board for name in starved}
    others = {pool.socket.inode: name for name, pool in server.pools.items() if name not in starved}
    began, told, ended = time.monotonic(), set[int](), set[int]()
    last_empty = dict.fromkeys(others, began)

    while not stop.requested:
        ended |= {pid for pid in told - ended if processes.state(pid) == "Z"}
        left = {b: [c for c in b.read().children if c.pid not in ended] for b in server.boards}
        everyone, now = [child for each in left.values() for child in each], time.monotonic()
        if not everyone:
            return
        old = [each for each in everyone if each.is_busy and now - each.accepted_at > OLD_SECONDS]
        for child in old or [each for board in first for each in left[board]] or everyone:
            _dismiss(child, told, now)

        for backlog in backlogs.of_unix() + backlogs.of_tcp():
            if backlog.inode in others and not backlog.waiting:
                last_empty[backlog.inode] = now
        if stalled := [
            others[inode] for inode, at in last_empty.items() if now - at > LONGEST_STALL
        ]:
            raise Hold(f"gave up a reload, which was keeping the visitors of {stalled[0]} waiting")
        if now - began > patience:
            raise Hold(f"gave up a reload after {patience:.0f} s, as it would kill requests")
        time.sleep(POLL_SECONDS)
    raise Hold("gave up a reload, as the sidecar is stopping")


def _dismiss(child: Child, told: set[int], now: float) -> None:
    """Its pid is safe to use, as a paused master reaps no child."""
    if not child.pid:
        return
    # It would wait on a kept connection for ever. If it is awake, a request has just come.
    is_kept = child.awaits_request and now - child.accepted_at > KEPT_ALIVE_SECONDS
    if child.pid not in told:
        told.add(child.pid)
        os.kill(child.pid, signal.SIGQUIT)
    elif is_kept and processes.state(child.pid) == "S":
        os.kill(child.pid, signal.SIGTERM)
