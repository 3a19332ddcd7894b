"""Who waits in a pool's listen queue, for how long, and who has left it.

nginx closes its connection to PHP-FPM when the visitor leaves, but that stays in the queue.
"""

from collections.abc import Sequence
from typing import NamedTuple

from reflexes.shedding import Abandoned
from sidecar import sockets
from sidecar.backlogs import Backlog
from sidecar.departures import SHORTEST_PATIENCE


class Waiter(NamedTuple):
    """Times are on the monotonic clock."""

    id: int  # 0 for one that had closed before it was seen
    joined: float
    left: float | None


def follow_unix(
    before: Sequence[Waiter], peers: Sequence[int], taken: int, now: float
) -> list[Waiter]:
    """The queue, oldest first. About `taken` have been accepted since it was `before`.

    The kernel shows no times, and no inode for a peer that has closed. But the order never changes,
    so one that is still there tells which is which.
    """
    places = {waiter.id: place for place, waiter in enumerate(before) if waiter.id}
    shifts = (places[peer] - place for place, peer in enumerate(peers) if peer in places)
    stayed = before[max(next(shifts, taken), len(before) - len(peers), 0) :]
    queue = []
    for place, peer in enumerate(peers):
        is_known = place < len(stayed) and peer in (0, stayed[place].id)
        waiter = stayed[place] if is_known else Waiter(peer, now, None)
        queue.append(waiter if peer else waiter._replace(left=waiter.left or now))
    return queue


def of_tcp(backlog: Backlog, now: float) -> list[Waiter]:
    """The queue, oldest first. The kernel knows when each asked, and when it closed."""
    seen = sockets.connections([sockets.Listener(backlog.family, backlog.address, backlog.port)])
    queue = [
        Waiter(
            each.id,
            now - each.seconds_since_sending,
            now - each.seconds_since_packet if each.peer_has_closed else None,
        )
        for each in seen.each
        if not each.is_accepted
    ]
    return sorted(queue, key=lambda waiter: waiter.joined)


def abandoned(queue: Sequence[Waiter], now: float) -> list[Abandoned]:
    """A check that connects and closes, or a client that half-closes, does so at once."""
    return [
        Abandoned(now - joined, left - joined)
        for _, joined, left in queue
        if left and left - joined >= SHORTEST_PATIENCE
    ]


def silences(queue: Sequence[Waiter], now: float) -> list[float]:
    return [now - waiter.joined for waiter in queue if waiter.left is None]
