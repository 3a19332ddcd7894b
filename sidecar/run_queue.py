"""How many of a site's threads are running or waiting for a core.

The machine's load average would count other programs, and miss a container's quota.
"""

import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# What a page waits for on this machine, besides the web server. By the names of their processes.
DATABASES = rb"mariadbd|mysqld|postgres"
PHP = rb"php-fpm.*|php-cgi.*"
SEARCH_SECONDS = 2.0  # between searches of /proc for new threads
STAT = re.compile(rb"\((.*)\) (\S) (\d+)")  # /proc/PID/stat: name, state, parent


class RunQueue:
    def __init__(self) -> None:
        self._threads: list[Path] = []
        self._searched_at = -math.inf

    def count(self, parent: int | None, names: bytes) -> int:
        """Among the children of `parent`, and the processes with these names."""
        if time.monotonic() - self._searched_at > SEARCH_SECONDS:
            self._threads, self._searched_at = list(_search(parent, names)), time.monotonic()
        return sum(bool((stat := _stat(thread)) and stat[2] == b"R") for thread in self._threads)


def _search(parent: int | None, names: bytes) -> Iterator[Path]:
    """The stat file of each thread."""
    for process in Path("/proc").glob("[0-9]*"):
        stat = _stat(process / "stat")
        if stat and (int(stat[3]) == parent or re.fullmatch(names, stat[1])):
            with suppress(FileNotFoundError, ProcessLookupError):
                yield from (thread / "stat" for thread in (process / "task").iterdir())


def _stat(path: Path) -> re.Match[bytes] | None:
    try:
        with path.open("rb", buffering=0) as file:
            return STAT.search(file.read(256))
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None
