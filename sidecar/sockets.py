"""A server's TCP connections, from the kernel's sock_diag interface. See sock_diag(7).

It needs none of the server's workers. Unlike /proc/net/tcp it leaves out other ports and
TIME_WAIT, and tells who spoke last, which is how an idle connection differs from a slow request.
"""

import os
import socket
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, DUMP_REQUEST = 4, 20, 0x301
NLMSG_ERROR, NLMSG_DONE, INET_DIAG_INFO = 2, 3, 2
ESTABLISHED, FIN_WAIT1, FIN_WAIT2, CLOSE_WAIT, LISTEN = 1, 4, 5, 8, 10
STATES = sum(1 << state for state in (ESTABLISHED, FIN_WAIT1, FIN_WAIT2, CLOSE_WAIT, LISTEN))

HEADER = struct.Struct("=IHHII")  # nlmsghdr
ATTRIBUTE = struct.Struct("=HH")  # rtattr
SOCKET = struct.Struct("=xB6x16s16s16xII4xI")  # inet_diag_msg: state, addresses, queues, inode
TCP_INFO = struct.Struct("=44xI4xI64xQ")  # tcp_info: ms since sending, ms since receiving, acked

# A connection counts as idle this long after its last answer: not between two packets of one.
QUIET_MILLISECONDS = 50


class Listener(NamedTuple):
    family: int
    address: str
    port: int


@dataclass
class Connections:
    held: int = 0  # accepted, and not yet closed by the server
    idle: int = 0  # of those: answered, and silent since
    queued: int = 0  # waiting to be accepted
    by_peer: Counter[bytes] = field(default_factory=Counter)


def connections(listeners: Iterable[Listener]) -> Connections:
    seen = Connections()
    for listener in listeners:
        address = socket.inet_pton(listener.family, listener.address).ljust(16, b"\0")
        for message in _dump(listener):
            state, local, peer, received, unsent, inode = SOCKET.unpack_from(message)
            if any(address) and local != address:
                continue
            if state == LISTEN:
                seen.queued += received
            elif inode:  # a connection still in the queue has none
                seen.held += 1
                seen.by_peer[peer] += 1
                seen.idle += not unsent and _answered_and_quiet(message)
    return seen


def _answered_and_quiet(message: memoryview) -> bool:
    offset = SOCKET.size
    while offset < len(message):
        length, kind = ATTRIBUTE.unpack_from(message, offset)
        if kind == INET_DIAG_INFO:
            sent, received, delivered = TCP_INFO.unpack_from(message, offset + ATTRIBUTE.size)
            return bool(delivered and QUIET_MILLISECONDS <= sent <= received)
        offset += _aligned(length)
    return False


def _dump(listener: Listener) -> Iterator[memoryview]:
    extensions = 1 << (INET_DIAG_INFO - 1)
    request = struct.pack("=BBBxI", listener.family, socket.IPPROTO_TCP, extensions, STATES)
    request += struct.pack("!H46x", listener.port)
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
