"""Holds a master still, so that it replaces no child that ends. See ptrace(2).

SIGSTOP would outlast a sidecar that is killed, and a container's process 1 ignores it. The kernel
lets a traced process go as soon as its tracer has gone.
"""

import ctypes
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sidecar import processes
from sidecar.errors import Hold

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, PTRACE_EVENT_STOP = 17, 0x4206, 0x4207, 128
ANY_CHILD = 0x40000000  # __WALL
ATTEMPTS, SECONDS_BETWEEN = 50, 0.02

_libc = ctypes.CDLL(None, use_errno=True)


@contextmanager
def paused(pid: int) -> Iterator[None]:
    """Keep the master stopped during the block. Signals sent to it wait until the end."""
    for _ in range(ATTEMPTS):
        _ptrace(PTRACE_SEIZE, pid)
        _ptrace(PTRACE_INTERRUPT, pid)
        _, status = os.waitpid(pid, ANY_CHILD)
        if not os.WIFSTOPPED(status):
            raise Hold("PHP-FPM has just stopped")
        caught_signal = 0 if status >> 16 == PTRACE_EVENT_STOP else os.WSTOPSIG(status)
        # Between system calls it may hold a scoreboard's lock, on which every child would spin.
        if not caught_signal and not processes.read(pid, "syscall").startswith(b"-1"):
            break
        _ptrace(PTRACE_DETACH, pid, caught_signal)
        time.sleep(SECONDS_BETWEEN)
    else:
        raise Hold("PHP-FPM's master is too busy to be paused")
    try:
        yield
    finally:
        try:
            _ptrace(PTRACE_DETACH, pid)
        except Hold:  # it was killed, and its parent hears of that only after its tracer
            with suppress(ChildProcessError):
                os.waitpid(pid, ANY_CHILD)


def _ptrace(request: int, pid: int, data: int = 0) -> None:
    if _libc.ptrace(ctypes.c_long(request), ctypes.c_long(pid), None, ctypes.c_long(data)) < 0:
        cause = os.strerror(ctypes.get_errno())
        raise Hold(
            f"PHP-FPM's master cannot be paused for a safe reload ({cause}): stop any debugger "
            f"that traces it, or {processes.HOW_TO_TRACE}"
        )
