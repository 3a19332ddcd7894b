"""A server's TCP connections, as the kernel lists them.

It needs none of the server's workers. Unlike /proc/net/tcp it leaves out other ports and
TIME_WAIT, and tells who spoke last, which is how an idle connection differs from a slow request.
"""

import socket
import struct
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from sidecar import sock_diag
from sidecar.sock_diag import CLOSE_WAIT, ESTABLISHED, FIN_WAIT1, FIN_WAIT2, LISTEN, TCP_SOCKET

# tcp_info: ms since sending, since receiving and since any packet; bytes delivered and received
TCP_INFO = struct.Struct("=44xI4xII60xQQ")

# A connection counts as idle this long after its last answer: not between two packets of one.
QUIET_SECONDS = 0.05


class Listener(NamedTuple):
    """An address and port on which a server accepts TCP connections."""

    family: int
    address: str
    port: int


class Connection(NamedTuple):
    """One TCP connection as seen from the server's end. `id` stays the same while it lasts."""

    id: int
    is_accepted: bool
    peer_has_closed: bool
    server_has_closed: bool
    server_spoke_last: bool
    silent_seconds: float  # since either side sent data; 0 while the server has more to send
    seconds_since_sending: float  # or, if the server has sent nothing, since it was opened
    seconds_since_packet: float  # from the peer, of any kind
    bytes_delivered: int
    bytes_received: int

    @property
    def looks_idle(self) -> bool:
        return self.server_spoke_last and self.silent_seconds >= QUIET_SECONDS


@dataclass
class Connections:
    """All the connections of a server at one moment, counted by their state."""

    held: int = 0  # accepted, and not yet closed by the server
    idle: int = 0  # of those: answered, and silent since
    queued: int = 0  # waiting to be accepted
    by_peer: Counter[bytes] = field(default_factory=Counter)
    each: list[Connection] = field(default_factory=list)  # held or queued

    def idle_beside(self, at_work: int) -> int:
        """Return the number of idle connections, given that `at_work` are known to be busy.

        TLS 1.3 sends its tickets after the request, which makes a running one look answered.
        """
        return min(self.idle, max(self.held - at_work, 0))


def connections(listeners: Iterable[Listener]) -> Connections:
    seen, states = Connections(), (ESTABLISHED, FIN_WAIT1, FIN_WAIT2, CLOSE_WAIT, LISTEN)
    for listener in listeners:
        address = socket.inet_pton(listener.family, listener.address).ljust(16, b"\0")
        for message in sock_diag.tcp_sockets(listener.family, states, listener.port):
            state, _, local, peer, cookie, waiting, unsent, inode = TCP_SOCKET.unpack_from(message)
            if any(address) and local != address:
                continue
            if state == LISTEN:
                seen.queued += waiting
                continue
            info = sock_diag.attributes(message[TCP_SOCKET.size :]).get(sock_diag.INET_DIAG_INFO)
            # A connection has no inode while it is in the queue, and after the server closed it.
            if not info or not (inode or state in (ESTABLISHED, CLOSE_WAIT)):
                continue
            sent, heard, packet, delivered, received = TCP_INFO.unpack_from(info)
            connection = Connection(
                id=cookie,
                is_accepted=bool(inode),
                peer_has_closed=state == CLOSE_WAIT,
                server_has_closed=state in (FIN_WAIT1, FIN_WAIT2),
                server_spoke_last=bool(delivered) and sent <= heard,
                silent_seconds=0 if unsent else min(sent, heard) / 1000,
                seconds_since_sending=sent / 1000,
                seconds_since_packet=packet / 1000,
                bytes_delivered=delivered,
                bytes_received=received - (state == CLOSE_WAIT),  # a FIN counts as a byte
            )
            seen.each.append(connection)
            if inode:
                seen.held += 1
                seen.by_peer[peer] += 1
                seen.idle += connection.looks_idle
    return seen
