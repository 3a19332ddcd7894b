"""Counts a pool's answers with a status of 5xx, which only an access log shows.

A pool with none gets one of bare statuses for as long as its limit is raised.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from sidecar import processes
from sidecar.php_fpm.config import UNDEFINED
from sidecar.php_fpm.server import Pool, Server

DEFAULT_FORMAT = '%R - %u %t "%m %r" %s'
PLACEHOLDER = re.compile(r"(%(?:\{[^}]*\})?.)")
EMPTIED_AT = 2**16  # bytes in the sidecar's own log
MOST_READ = 2**22  # bytes at once, so that a flood costs no more than this


class ErrorCounter:
    """Counts the 5xx answers that are added to a pool's access log, even across a rotation."""

    def __init__(self, server: Server, pool: Pool) -> None:
        own_log = _own_log(pool)
        self._may_empty = not own_log and server.ledger.is_ours
        self._path = own_log or server.ledger.status_log(pool.name)
        self._line = line_pattern(pool.written.access_format if own_log else "%s")
        self._inode = self._offset = 0
        with suppress(OSError):
            self._inode, self._offset = self._path.stat().st_ino, self._path.stat().st_size

    def take(self) -> int:
        """Return the number of 5xx answers since the last call, or 0 if the log cannot be read."""
        if not self._line or not _is_plain_file(self._path):
            return 0
        with suppress(OSError), self._path.open("rb") as file:
            about = os.fstat(file.fileno())
            if about.st_ino != self._inode or about.st_size < self._offset:  # it was rotated
                self._inode, self._offset = about.st_ino, 0
            file.seek(max(self._offset, about.st_size - MOST_READ))
            *lines, unfinished = file.read(MOST_READ).split(b"\n")
            self._offset = file.tell() - len(unfinished)
            if self._may_empty and self._offset > EMPTIED_AT:
                os.truncate(self._path, 0)
                self._offset = 0
            return sum(bool((f := self._line.match(line)) and f[1] >= b"500") for line in lines)
        return 0


def line_pattern(access_format: str) -> re.Pattern[bytes] | None:
    """Return a pattern whose one group is a line's status, or None if the format has no %s.

    Visitors write parts of a line, so the pattern never backtracks into an earlier field.
    """
    steps = [""]
    for part in PLACEHOLDER.split(DEFAULT_FORMAT if access_format == UNDEFINED else access_format):
        if part == "%s":
            steps[-1] += r"([1-5]\d\d)"
        elif part != "%%" and PLACEHOLDER.fullmatch(part):
            steps.append(".*?")
        else:
            steps[-1] += re.escape("%" if part == "%%" else part)
    pattern = re.compile(os.fsencode("".join(f"(?>{step})" for step in steps)))
    return pattern if pattern.groups else None


def why_errors_are_unseen(server: Server, pool: Pool) -> str | None:
    if own_log := _own_log(pool):
        if not _is_plain_file(own_log):
            return f"its access.log, {own_log}, is no file that can be read"
        return None if line_pattern(pool.written.access_format) else "its access.format has no %s"
    # A log that the master cannot open would kill it, and its test runs under the sidecar's rules.
    label = processes.label(server.master.pid)
    if label and b"unconfined" not in label and label != processes.label(os.getpid()):
        return "it has no access.log, and a security module confines PHP-FPM"
    return None


def prepare_log(server: Server, pool: Pool) -> Path | None:
    """Create a status log for a pool with no access log, if the master is sure to open it."""
    if pool.written.access_log or why_errors_are_unseen(server, pool):
        return None
    path = server.ledger.status_log(pool.name)
    with suppress(OSError):
        path.touch(mode=0o600)
        os.close(os.open(server.master.sees(path), os.O_WRONLY | os.O_APPEND))
        return path if server.master.sees(path).samefile(path) else None
    return None


def _own_log(pool: Pool) -> Path | None:
    return Path(pool.written.access_log) if pool.written.access_log else None


def _is_plain_file(path: Path) -> bool:
    """Rule out paths such as Docker's /proc/self/fd/2, which would be the sidecar's output."""
    return not path.is_relative_to("/proc") and not path.is_relative_to("/dev") and path.is_file()
