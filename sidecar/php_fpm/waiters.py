"""Who waits for a pool's answers, for how long, and who has left.

nginx closes its connection to PHP-FPM when the visitor leaves, and PHP-FPM does not notice.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from reflexes.shedding import Abandoned
from sidecar import backlogs, sockets
from sidecar.backlogs import Backlog
from sidecar.departures import SHORTEST_PATIENCE


class Waiter(NamedTuple):
    """A request that awaits its answer: when it joined the queue and, if so, when its peer left.

    Times are on the monotonic clock.
    """

    id: int  # 0 for one that had closed before it was seen
    joined: float
    left: float | None = None

    def with_peer(self, peer: int, now: float) -> "Waiter":
        return self if peer else self._replace(left=self.left or now)


class UnixSockets:
    """The kernel's lists of unix sockets, each read at most once for one look at all pools."""

    @cached_property
    def waiting(self) -> dict[int, list[int]]:
        return backlogs.unix_waiters()

    @cached_property
    def accepted(self) -> dict[str, dict[int, int]]:
        return backlogs.unix_accepted()


class WaiterTracker:
    """Follows one pool's requests from the queue into service, and notes whose peers leave."""

    def __init__(self) -> None:
        self.queued: list[Waiter] = []  # oldest first
        self._in_service: dict[int, Waiter] = {}

    def look(self, backlog: Backlog, unix: UnixSockets, taken: int, now: float) -> None:
        """Update the waiters. About `taken` have left the queue for a child since the last look."""
        if not backlog.waiting:
            self.queued, self._in_service = [], {}
        elif backlog.port:
            self._list_tcp(backlog, now)
        else:
            accepted = unix.accepted.get(backlog.address, {})
            self.follow(unix.waiting.get(backlog.inode, []), accepted, taken, now)

    def follow(
        self, peers: Sequence[int], accepted: Mapping[int, int], taken: int, now: float
    ) -> None:
        """Match a unix socket's present peers to the waiters of the last look.

        The kernel shows no times, and no inode for a peer that has closed. But the order of a queue
        never changes, so one that is still in it tells which is which.
        """
        before = self.queued
        places = {waiter.id: place for place, waiter in enumerate(before) if waiter.id}
        shifts = (places[peer] - place for place, peer in enumerate(peers) if peer in places)
        stayed = before[max(next(shifts, taken), len(before) - len(peers), 0) :]
        self.queued = []
        for place, peer in enumerate(peers):
            is_known = place < len(stayed) and peer in (0, stayed[place].id)
            self.queued.append(
                (stayed[place] if is_known else Waiter(peer, now)).with_peer(peer, now)
            )

        def known_as(inode: int, peer: int) -> Waiter:
            from_queue = before[places[peer]] if peer in places else Waiter(peer, now)
            return self._in_service.get(inode, from_queue).with_peer(peer, now)

        self._in_service = {inode: known_as(inode, peer) for inode, peer in accepted.items()}

    def abandoned(self, answering: int, now: float) -> list[Abandoned]:
        """Return the requests whose visitors have left.

        `answering` children have sent their page, so as many peers may have closed for that reason.
        """
        in_service = [each for each in self._in_service.values() if each.left]
        in_service.sort(key=lambda each: -(each.left or 0))
        # A check that connects and closes, or a client that half-closes, does so at once.
        return [
            Abandoned(now - joined, left - joined)
            for _, joined, left in (*self.queued, *in_service[answering:])
            if left and left - joined >= SHORTEST_PATIENCE
        ]

    def silences(self, now: float) -> list[float]:
        everyone = (*self.queued, *self._in_service.values())
        return [now - waiter.joined for waiter in everyone if waiter.left is None]

    def _list_tcp(self, backlog: Backlog, now: float) -> None:
        """List the waiters afresh. For TCP the kernel knows when each connected, and closed."""
        listener = sockets.Listener(backlog.family, backlog.address, backlog.port)
        self.queued, self._in_service = [], {}
        for each in sockets.connections([listener]).each:
            left = now - each.seconds_since_packet if each.peer_has_closed else None
            waiter = Waiter(each.id, now - each.seconds_since_sending, left)
            if not each.is_accepted:
                self.queued.append(waiter)
            elif not each.server_spoke_last:
                self._in_service[each.id] = waiter
        self.queued.sort(key=lambda waiter: waiter.joined)
