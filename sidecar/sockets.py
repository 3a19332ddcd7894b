"""A server's connections and queues, from the kernel's sock_diag interface. See sock_diag(7).

It needs none of the server's workers. Unlike /proc/net/tcp it leaves out other ports and
TIME_WAIT, and tells who spoke last, which is how an idle connection differs from a slow request.
"""

import os
import socket
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, DUMP_REQUEST = 4, 20, 0x301
NLMSG_ERROR, NLMSG_DONE, INET_DIAG_INFO = 2, 3, 2
UNIX_DIAG_NAME, UNIX_DIAG_RQLEN, UDIAG_SHOW_NAME, UDIAG_SHOW_RQLEN = 0, 4, 0x01, 0x10
ESTABLISHED, FIN_WAIT1, FIN_WAIT2, CLOSE_WAIT, LISTEN = 1, 4, 5, 8, 10

HEADER = struct.Struct("=IHHII")  # nlmsghdr
ATTRIBUTE = struct.Struct("=HH")  # rtattr
# inet_diag_msg: state, addresses, cookie, queues, inode
SOCKET = struct.Struct("=xB6x16s16s4xQ4xII4xI")
UNIX_SOCKET_SIZE = 16  # unix_diag_msg
# tcp_info: ms since sending, since receiving and since any packet; bytes delivered and received
TCP_INFO = struct.Struct("=44xI4xII60xQQ")

# A connection counts as idle this long after its last answer: not between two packets of one.
QUIET_SECONDS = 0.05


class Listener(NamedTuple):
    family: int
    address: str
    port: int


class Connection(NamedTuple):
    id: int
    is_accepted: bool
    peer_has_closed: bool
    server_has_closed: bool
    server_spoke_last: bool
    silent_seconds: float  # since either side sent data; 0 while the server has more to send
    seconds_since_packet: float  # from the peer, of any kind
    bytes_delivered: int
    bytes_received: int

    @property
    def looks_idle(self) -> bool:
        return self.server_spoke_last and self.silent_seconds >= QUIET_SECONDS


@dataclass
class Connections:
    held: int = 0  # accepted, and not yet closed by the server
    idle: int = 0  # of those: answered, and silent since
    queued: int = 0  # waiting to be accepted
    by_peer: Counter[bytes] = field(default_factory=Counter)
    each: list[Connection] = field(default_factory=list)  # held or queued

    def idle_beside(self, at_work: int) -> int:
        """TLS 1.3 sends its tickets after the request, which makes a running one look answered."""
        return min(self.idle, max(self.held - at_work, 0))


def connections(listeners: Iterable[Listener]) -> Connections:
    seen, states = Connections(), (ESTABLISHED, FIN_WAIT1, FIN_WAIT2, CLOSE_WAIT, LISTEN)
    for listener in listeners:
        address = socket.inet_pton(listener.family, listener.address).ljust(16, b"\0")
        for message in _tcp_sockets(listener.family, listener.port, states):
            state, local, peer, cookie, waiting, unsent, inode = SOCKET.unpack_from(message)
            if any(address) and local != address:
                continue
            if state == LISTEN:
                seen.queued += waiting
                continue
            info = _attributes(message[SOCKET.size :]).get(INET_DIAG_INFO)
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


def tcp_queue(port: int) -> int | None:
    """Connections that wait to be accepted on this port, at any address. None if none listens."""
    families = (socket.AF_INET, socket.AF_INET6)
    listening = (each for family in families for each in _tcp_sockets(family, port, [LISTEN]))
    queues = [SOCKET.unpack_from(message)[4] for message in listening]
    return sum(queues) if queues else None


def unix_queue(path: str) -> int | None:
    """The same for a unix socket. One in another network namespace is not found."""
    shown, wanted = UDIAG_SHOW_NAME | UDIAG_SHOW_RQLEN, Path(path).resolve()
    with suppress(FileNotFoundError):  # the kernel lacks unix_diag
        for message in _dump(struct.pack("=B3xI4xI8x", socket.AF_UNIX, 1 << LISTEN, shown)):
            attributes = _attributes(message[UNIX_SOCKET_SIZE:])
            name = os.fsdecode(bytes(attributes.get(UNIX_DIAG_NAME, b"")).partition(b"\0")[0])
            if name.endswith(wanted.name) and Path(name).resolve() == wanted:
                return int(struct.unpack_from("=I", attributes[UNIX_DIAG_RQLEN])[0])
    return None


def _attributes(data: memoryview) -> dict[int, memoryview]:
    attributes = {}
    while data:
        length, kind = ATTRIBUTE.unpack_from(data)
        attributes[kind], data = data[ATTRIBUTE.size : length], data[_aligned(length) :]
    return attributes


def _tcp_sockets(family: int, port: int, states: Iterable[int]) -> Iterator[memoryview]:
    extensions, wanted = 1 << (INET_DIAG_INFO - 1), sum(1 << state for state in states)
    request = struct.pack("=BBBxI", family, socket.IPPROTO_TCP, extensions, wanted)
    return _dump(request + struct.pack("!H46x", port))


def _dump(request: bytes) -> Iterator[memoryview]:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_SOCK_DIAG) as kernel:
        size = HEADER.size + len(request)
        kernel.send(HEADER.pack(size, SOCK_DIAG_BY_FAMILY, DUMP_REQUEST, 0, 0) + request)
        while True:
            data = memoryview(kernel.recv(2**16))
            while data:
                length, kind, *_ = HEADER.unpack_from(data)
                if kind in (NLMSG_DONE, NLMSG_ERROR):
                    if code := -struct.unpack_from("=i", data, HEADER.size)[0]:
                        raise OSError(code, f"sock_diag: {os.strerror(code)}")
                    return
                yield data[HEADER.size : length]
                data = data[_aligned(length) :]


def _aligned(length: int) -> int:
    return (length + 3) & ~3
