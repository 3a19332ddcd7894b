"""The sidecar's place among the threads that want a core.

Beside a hundred busy workers, a thread of the usual priority gets a hundredth of a core, and a look
that should take milliseconds takes a second.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

URGENT = -15  # a nice value, with the weight of about thirty other threads
USUAL = os.getpriority(os.PRIO_PROCESS, 0)


def raise_priority() -> None:
    """Raise the priority of this thread and of those that it starts, if this user may."""
    with suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, min(URGENT, USUAL))


@contextmanager
def as_usual() -> Iterator[None]:
    """Drop to the usual priority for the block, so that a program started in it inherits that."""
    before = os.getpriority(os.PRIO_PROCESS, 0)
    os.setpriority(os.PRIO_PROCESS, 0, USUAL)
    try:
        yield
    finally:
        os.setpriority(os.PRIO_PROCESS, 0, before)
