"""A pool's sockets, borrowed from PHP-FPM for one call. See pidfd_getfd(2).

None is ever kept, or PHP-FPM could not bind its address again after a restart.
"""

import ctypes
import errno
import itertools
import os
import select
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sidecar import processes
from sidecar.backlogs import Backlog
from sidecar.php_fpm.master import PROCESS_NAME

PIDFD_GETFD = 438  # on every architecture, since Linux 5.6
WAKING_SIGNAL, LONGEST_ACCEPT = signal.SIGURG, 0.05  # seconds

_libc = ctypes.CDLL(None, use_errno=True)


@contextmanager
def borrowed(inode: int, likely_holder: int) -> Iterator[socket.socket | None]:
    """Lend a copy of the listening socket with this inode, or None if no PHP-FPM has it.

    It goes by the inode because that outlives a reload, which a pid may not.
    """
    for pid in itertools.chain([likely_holder], processes.named(PROCESS_NAME)):
        if (descriptor := processes.sockets(pid).get(inode)) is None:
            continue
        if (copy := _copy(pid, descriptor)) is None:
            continue
        if os.fstat(copy).st_ino == inode:
            with socket.socket(fileno=copy) as listener:
                yield listener
            return
        os.close(copy)
    yield None


@contextmanager
def connection_of(child: int, pool: Backlog) -> Iterator[socket.socket | None]:
    """Lend a copy of the connection that a child has accepted from its pool's socket, or None."""
    for inode, descriptor in processes.sockets(child).items():
        if inode != pool.inode and (copy := _copy(child, descriptor)) is not None:
            with socket.socket(fileno=copy) as connection:
                local = connection.getsockname() if connection.family == pool.family else None
                if local and (local[1] == pool.port if pool.port else local == pool.address):
                    yield connection
                    return
    yield None


def set_length(inode: int, length: int, likely_holder: int = 0) -> None:
    with borrowed(inode, likely_holder) as listener:
        if listener:
            listener.listen(length)


def allow_interruptions() -> None:
    """Call this in the main thread, before any other turns connections away."""
    signal.signal(WAKING_SIGNAL, lambda *_: None)


def turn_away(inode: int, count: int, likely_holder: int) -> int:
    """Close up to `count` of the connections that have waited longest, and return how many."""
    closed = 0
    with borrowed(inode, likely_holder) as listener:
        if listener:
            (queue := select.poll()).register(listener, select.POLLIN)
            while closed < count and queue.poll(0) and close_next(listener):
                closed += 1
    return closed


def close_next(listener: socket.socket) -> bool:
    """Accept and close one connection, and return whether there was one.

    The children share the socket's flags, so it must stay blocking. They may also empty it first,
    so a signal ends the wait.
    """
    alarm = threading.Timer(
        LONGEST_ACCEPT, signal.pthread_kill, [threading.get_ident(), WAKING_SIGNAL]
    )
    alarm.start()
    connection = _libc.accept(listener.fileno(), None, None)  # Python's own would try again
    alarm.cancel()
    if connection >= 0:
        os.close(connection)
    return connection >= 0


def _copy(pid: int, descriptor: int) -> int | None:
    """Duplicate another process's descriptor. Return None if either has just gone."""
    try:
        process = os.pidfd_open(pid)
    except ProcessLookupError:
        return None
    copy = _libc.syscall(PIDFD_GETFD, process, descriptor, 0)
    code = ctypes.get_errno()
    os.close(process)
    if copy < 0 and code not in (errno.ESRCH, errno.EBADF):
        raise OSError(code, f"pidfd_getfd: {os.strerror(code)}")
    return copy if copy >= 0 else None
