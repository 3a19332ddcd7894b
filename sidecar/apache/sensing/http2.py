"""The threads that run HTTP/2 requests. They are a pool of their own, and in no scoreboard."""

import math
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from sidecar.apache.server.scoreboard import ScoreboardSnapshot

OTHER_THREADS = 2  # a process's main thread, and its listener
RECOUNT_SECONDS = 1.0  # a count reads a file for each thread


class Http2Threads:
    """Counts the busy HTTP/2 threads from /proc, at most once in RECOUNT_SECONDS."""

    def __init__(self) -> None:
        self._busy: list[int] = []
        self._counted_at = -math.inf

    def busy(self, board: ScoreboardSnapshot) -> list[int]:
        """Return the number of busy HTTP/2 threads in each process that is serving HTTP/2."""
        if not any(slot.is_http2 for slot in board.slots):
            return []
        if time.monotonic() - self._counted_at > RECOUNT_SECONDS:
            slots = [slot for slot in board.slots if slot.is_busy]
            in_slots = Counter(map(board.pid_of, slots))
            pids = {board.pid_of(slot) for slot in slots if slot.is_http2}
            self._busy = [max(_at_work(pid) - in_slots[pid] - OTHER_THREADS, 0) for pid in pids]
            self._counted_at = time.monotonic() if pids else -math.inf
        return self._busy


def _at_work(pid: int) -> int:
    """Count a process's threads that have work. One that has none waits on a futex."""
    waits = []
    with suppress(OSError):
        for wait in Path(f"/proc/{pid}/task").glob("*/wchan"):
            waits.append(wait.read_text())
    # Some kernels name no wait at all.
    free = sum("futex" in wait for wait in waits)
    return len(waits) - free if set(waits) != {"0"} else 0
