"""Counts how often a file is opened, by any process. See inotify(7)."""

import ctypes
import os
import struct
from contextlib import suppress
from pathlib import Path

IN_ACCESS, IN_CLOSE_NOWRITE, IN_OPEN = 0x01, 0x10, 0x20
EVENT = struct.Struct("=4xI8x")  # inotify_event, which has no name when a file is watched

_libc = ctypes.CDLL(None, use_errno=True)


class OpenCounter:
    """Counts the times that one file is opened, from now until `close`."""

    def __init__(self, path: Path) -> None:
        self._events = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        # The kernel merges an event with the one before if they are alike. The other two kinds
        # keep the openings apart.
        kinds = IN_OPEN | IN_ACCESS | IN_CLOSE_NOWRITE
        if self._events < 0 or _libc.inotify_add_watch(self._events, bytes(path), kinds) < 0:
            code = ctypes.get_errno()
            self.close()
            raise OSError(code, f"inotify: {os.strerror(code)}")

    def take(self) -> int:
        """Return how often the file was opened since the last call."""
        count = 0
        with suppress(BlockingIOError):
            while events := os.read(self._events, 4096 * EVENT.size):
                count += sum(kind == IN_OPEN for (kind,) in EVENT.iter_unpack(events))
        return count

    def close(self) -> None:
        if self._events >= 0:
            os.close(self._events)
