"""Empties the worker slots that a lower MaxRequestWorkers would lose.

Prefork looks for its children only in the slots under MaxRequestWorkers. A worker that is in a
higher slot when the limit is lowered, busy or not, is forgotten, and so is its slot.
"""

import signal
from contextlib import suppress

import psutil

from sidecar.apache.server.running import Server

# Workers are retired only while this many stay idle. Apache replaces one a second, in low slots.
IDLE_TO_KEEP = 2


def retire_above(server: Server, limit: int) -> bool:
    """Ask workers in slots from `limit` up to finish and leave. Return whether none is there."""
    # The scoreboard last, so that a caller acts on it while it is fresh.
    pids, workers = server.pids_by_slot(), {w.pid: w for w in server.httpd.workers()}
    status = server.read_status()
    if status is None:
        return False
    taken = [
        slot
        for slot, letter in enumerate(status.scoreboard)
        # A slot that was lost earlier has a letter, and no process.
        if slot >= limit
        and letter not in ".G"
        and (letter in "_S" or slot not in pids or pids[slot] in workers)
    ]
    spare = status.scoreboard.count("_") - IDLE_TO_KEEP
    for slot in [slot for slot in taken if pids.get(slot) in workers][: max(spare, 0)]:
        with suppress(psutil.NoSuchProcess):
            workers[pids[slot]].send_signal(signal.SIGUSR1)
    return not taken
