"""The kernel's tables of sockets. See sock_diag(7)."""

import os
import socket
import struct
from collections.abc import Iterable, Iterator

NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, DUMP_REQUEST = 4, 20, 0x301
NLMSG_ERROR, NLMSG_DONE, INET_DIAG_INFO = 2, 3, 2
ESTABLISHED, FIN_WAIT1, FIN_WAIT2, CLOSE_WAIT, LISTEN = 1, 4, 5, 8, 10

HEADER = struct.Struct("=IHHII")  # nlmsghdr
ATTRIBUTE = struct.Struct("=HH")  # rtattr
# inet_diag_msg: state, port, addresses, cookie, queues, inode
TCP_SOCKET = struct.Struct("=xB2x2s2x16s16s4xQ4xII4xI")
UNIX_SOCKET = struct.Struct("=4xI8x")  # unix_diag_msg: inode


def tcp_sockets(
    family: int, states: Iterable[int], port: int = 0, peer_port: int = 0
) -> Iterator[memoryview]:
    """Yield the kernel's message for each TCP socket in these states. A port of 0 means any."""
    extensions, wanted = 1 << (INET_DIAG_INFO - 1), sum(1 << state for state in states)
    request = struct.pack("=BBBxI", family, socket.IPPROTO_TCP, extensions, wanted)
    with _connect() as kernel:
        yield from _dump(kernel, request + struct.pack("!HH44x", port, peer_port))


def unix_sockets(state: int, shown: int) -> Iterator[tuple[int, dict[int, memoryview]]]:
    """Yield the inode and attributes of each unix socket in this state and network namespace."""
    with _connect() as kernel:
        # The kernel sizes its messages by the last read, and leaves out a socket that does not fit
        # one. So this reads an empty list first.
        for states in (0, 1 << state):
            for message in _dump(kernel, struct.pack("=B3xI4xI8x", socket.AF_UNIX, states, shown)):
                yield UNIX_SOCKET.unpack_from(message)[0], attributes(message[UNIX_SOCKET.size :])


def attributes(data: memoryview) -> dict[int, memoryview]:
    found = {}
    while data:
        length, kind = ATTRIBUTE.unpack_from(data)
        found[kind], data = data[ATTRIBUTE.size : length], data[_aligned(length) :]
    return found


def _connect() -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_SOCK_DIAG)


def _dump(kernel: socket.socket, request: bytes) -> Iterator[memoryview]:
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
