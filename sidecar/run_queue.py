"""How many of a site's threads are running or waiting for a core.

The machine's load average would count other programs, and miss a container's quota.
"""

import math
import re
import time
from collections.abc import Iterator

from sidecar import processes

PHP = r"php-fpm.*|php-cgi.*"  # the names of processes that run PHP outside the web server
SEARCH_SECONDS = 2.0  # between searches of /proc for new threads


class RunQueue:
    """Counts a site's runnable threads. It searches for new ones at most every SEARCH_SECONDS."""

    def __init__(self) -> None:
        self._threads: list[tuple[int, int]] = []
        self._searched_at = -math.inf

    def count(self, parent: int | None, names: str) -> int:
        """Count the runnable threads of `parent`'s children and of processes matching `names`."""
        if time.monotonic() - self._searched_at > SEARCH_SECONDS:
            self._threads, self._searched_at = list(_search(parent, names)), time.monotonic()
        stats = (processes.stat(pid, thread) for pid, thread in self._threads)
        return sum(stat.state == "R" for stat in stats if stat)


def _search(parent: int | None, names: str) -> Iterator[tuple[int, int]]:
    """Yield the pid and the thread id of each thread that counts."""
    for pid in processes.pids():
        stat = processes.stat(pid)
        if stat and (stat.parent == parent or re.fullmatch(names, stat.name)):
            yield from ((pid, thread) for thread in processes.threads(pid))
