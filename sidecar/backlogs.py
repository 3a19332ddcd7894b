"""The queues of listening sockets: how long each is, and who is in it."""

import os
import socket
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sidecar import sock_diag
from sidecar.sock_diag import ESTABLISHED, LISTEN, TCP_SOCKET

UNIX_DIAG_NAME, UNIX_DIAG_PEER, UNIX_DIAG_ICONS, UNIX_DIAG_RQLEN = 0, 2, 3, 4
UDIAG_SHOW_NAME, UDIAG_SHOW_PEER, UDIAG_SHOW_ICONS, UDIAG_SHOW_RQLEN = 0x01, 0x04, 0x08, 0x10
FAMILIES = (socket.AF_INET, socket.AF_INET6)


class Backlog(NamedTuple):
    """A listening socket, with the number of connections that wait to be accepted there."""

    inode: int
    family: int
    address: str  # or a path
    port: int  # 0 for a unix socket
    waiting: int
    length: int  # as given to listen(); the kernel lets in one more

    @property
    def is_full(self) -> bool:
        return self.waiting > self.length


def of_tcp(port: int = 0) -> list[Backlog]:
    found = []
    for family in FAMILIES:
        for message in sock_diag.tcp_sockets(family, [LISTEN], port):
            _, its_port, local, _, _, waiting, length, inode = TCP_SOCKET.unpack_from(message)
            address = socket.inet_ntop(family, local[:4] if family == socket.AF_INET else local)
            found.append(Backlog(inode, family, address, int.from_bytes(its_port), waiting, length))
    return found


def of_unix() -> list[Backlog]:
    found = []
    with suppress(FileNotFoundError):  # the kernel lacks unix_diag
        for inode, shown in sock_diag.unix_sockets(LISTEN, UDIAG_SHOW_NAME | UDIAG_SHOW_RQLEN):
            waiting, length = struct.unpack("=II", shown[UNIX_DIAG_RQLEN])
            found.append(Backlog(inode, socket.AF_UNIX, _path(shown), 0, waiting, length))
    return found


def every() -> list[Backlog]:
    return of_unix() + of_tcp()


def tcp_queue(port: int) -> int | None:
    """Count the connections that wait on this port, at any address. None means no listener."""
    queues = [backlog.waiting for backlog in of_tcp(port)]
    return sum(queues) if queues else None


def unix_queue(path: str) -> int | None:
    """Count the connections that wait on a unix socket.

    None means that nothing listens there in this network namespace.
    """
    wanted = Path(path).resolve()
    for backlog in of_unix():
        if backlog.address.endswith(wanted.name) and Path(backlog.address).resolve() == wanted:
            return backlog.waiting
    return None


def unix_waiters() -> dict[int, list[int]]:
    """Map each listener's inode to those of its waiting peers, oldest first; 0 if closed."""
    return {
        inode: shown[UNIX_DIAG_ICONS].cast("I").tolist()
        for inode, shown in sock_diag.unix_sockets(LISTEN, UDIAG_SHOW_ICONS)
    }


def unix_accepted() -> dict[str, dict[int, int]]:
    """Map each listener's path to its accepted connections, as {inode: the peer's inode}."""
    found: dict[str, dict[int, int]] = {}
    for inode, shown in sock_diag.unix_sockets(ESTABLISHED, UDIAG_SHOW_NAME | UDIAG_SHOW_PEER):
        if UNIX_DIAG_NAME in shown and UNIX_DIAG_PEER in shown:
            found.setdefault(_path(shown), {})[inode] = shown[UNIX_DIAG_PEER].cast("I")[0]
    return found


def local_clients(backlog: Backlog) -> set[int]:
    """Return the inodes of local sockets that wait there or, for TCP, are connected to it."""
    if not backlog.port:
        return set(unix_waiters().get(backlog.inode, ())) - {0}
    return {
        TCP_SOCKET.unpack_from(message)[-1]
        for family in FAMILIES
        for message in sock_diag.tcp_sockets(family, [ESTABLISHED], peer_port=backlog.port)
    }


def _path(shown: dict[int, memoryview]) -> str:
    return os.fsdecode(bytes(shown.get(UNIX_DIAG_NAME, b"")).partition(b"\0")[0])
