"""Finds the visitors who left before their answer, by following their connections.

Such a visitor asked, heard nothing for a while, and hung up, and the server has not noticed. A TCP
check never asks, a client that half-closes does so at once, and an idle connection is closed by the
server as soon as its client has gone.
"""

from collections.abc import Sequence
from typing import NamedTuple

from reflexes.shedding import Abandoned
from sidecar.sockets import Connection

SHORTEST_PATIENCE = 0.5  # seconds
# If the server spoke last, the connection may have been idle, and a server that is short of CPU is
# slow to close those. So it must go on holding it for this long.
UNNOTICED_SECONDS = 1.0
GOODBYE_BYTES = 80  # what TLS and HTTP/2 send as they hang up


class Silence(NamedTuple):
    """A spell in which no data moved on a connection. Times are on the monotonic clock."""

    connection: Connection  # as it was during the silence
    began: float
    ended: float | None = None  # when the visitor hung up

    def as_abandoned(self, now: float) -> Abandoned:
        return Abandoned(now - self.began, (self.ended or now) - self.began)


class DepartureTracker:
    """Follows connections from one look to the next, to find the visitors who hung up.

    After each look, `abandoned` has the requests that the server still holds for such visitors, and
    `silences` has the seconds for which each other connection has been silent.
    """

    def __init__(self) -> None:
        self._waits: dict[int, Silence] = {}
        self._closed: set[int] = set()
        self._reset: list[Silence] = []
        self.abandoned: list[Abandoned] = []
        self.silences: list[float] = []  # of the others
        # Since the start: those who left, and of their requests, those that the server is rid of.
        self.left = self.wasted = 0

    def look(self, connections: Sequence[Connection], unconnected: int, now: float) -> None:
        """Take in the present connections. `unconnected` counts busy workers that have none."""
        before, closed_before, reset_before = self._waits, self._closed, self._reset
        self._waits = {
            each.id: _follow(before.pop(each.id, None), each, now) for each in connections
        }
        self._closed = {key for key, wait in self._waits.items() if _has_left(wait, now)}
        self._closed |= closed_before & self._waits.keys()

        # A reset takes a connection out of the kernel's table, just as an answer does. Only the
        # number of workers that are left without one tells how many of those were resets.
        vanished = [
            wait._replace(ended=now)
            for wait in before.values()
            if wait.connection.is_accepted and not wait.ended
            if now - wait.began >= SHORTEST_PATIENCE
        ]
        new_resets = vanished[: max(unconnected - len(reset_before), 0)]
        self._reset = (reset_before + new_resets)[-unconnected:] if unconnected > 0 else []

        abandoned = [*(self._waits[key] for key in self._closed), *self._reset]
        self.abandoned = [wait.as_abandoned(now) for wait in abandoned]
        self.silences = [
            now - wait.began
            for wait in self._waits.values()
            if wait.ended is None or wait.ended - wait.began < SHORTEST_PATIENCE
        ]
        self.left += len(self._closed - closed_before) + len(new_resets)
        self.wasted = self.left - len(abandoned)


def _follow(wait: Silence | None, connection: Connection, now: float) -> Silence:
    if wait and wait.ended:
        return wait
    if not wait or not connection.peer_has_closed or _has_spoken(wait.connection, connection):
        wait = Silence(connection, began=now - connection.silent_seconds)
    if connection.peer_has_closed:
        return wait._replace(ended=now - connection.seconds_since_packet)
    return wait


def _has_spoken(before: Connection, after: Connection) -> bool:
    has_asked = after.bytes_received - before.bytes_received > GOODBYE_BYTES
    is_first_request = not before.bytes_received
    return has_asked or is_first_request or after.bytes_delivered > before.bytes_delivered


def _has_left(wait: Silence, now: float) -> bool:
    if wait.ended is None or not wait.connection.bytes_received:
        return False
    is_unnoticed = not wait.connection.server_spoke_last or now - wait.ended >= UNNOTICED_SECONDS
    return wait.ended - wait.began >= SHORTEST_PATIENCE and is_unnoticed
