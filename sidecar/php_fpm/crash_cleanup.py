"""Puts right what a sidecar that was killed has left: a short queue, or its config file.

Beside each sidecar a shell waits for a pipe to close, and then runs this module.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sidecar import state
from sidecar.php_fpm import listener, override
from sidecar.php_fpm.ledger import Ledger
from sidecar.php_fpm.master import find_masters
from sidecar.waiting import wait_until

# A sidecar that has cleaned up after itself says so with a line.
SCRIPT = 'trap "" HUP INT TERM; read -r _ || exec "$@"'


@contextmanager
def standing_by(ledger: Ledger) -> Iterator[None]:
    """Clean up before and after the block, and also if this process is killed within it."""
    clean_up(ledger)
    command = ["/bin/sh", "-c", SCRIPT, "sh", sys.executable, "-m", __name__, str(ledger.config)]
    package_root = Path(__file__).parents[2]  # Python looks for modules in its folder first
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, cwd=package_root, start_new_session=True
    ) as shell:
        try:
            yield
        finally:
            clean_up(ledger)
            shell.communicate(b"\n")


def clean_up(ledger: Ledger) -> None:
    notes = ledger.refresh()
    if not (notes.queue_lengths or notes.override):
        return
    for inode, length in notes.queue_lengths.items():
        listener.set_length(int(inode), length)
    if notes.override and Path(notes.override).exists():
        # A master that is not found may be in the middle of reading it.
        wait_until(lambda: find_masters([ledger.config]).masters, override.LOAD_SECONDS)
        Path(notes.override).unlink(missing_ok=True)
    if ledger.is_ours:
        with ledger.writing():
            notes.queue_lengths, notes.override = {}, None


if __name__ == "__main__":
    left_behind = Ledger(Path(sys.argv[1]))
    if not state.is_locked(left_behind.lock_file):  # a new sidecar cleans up by itself
        clean_up(left_behind)
