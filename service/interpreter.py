"""Settings of the Python interpreter that decide the slowest answers."""

import gc
import sys

# Seconds for which a computing thread may keep the interpreter from the event loop. A request
# needs it back a dozen times, so Python's own 5 ms would show in every answer.
SWITCH_INTERVAL = 0.001
# A full collection walks every cached controller and open connection, which takes a large fleet
# a third of a second. Python's own 10 brings one in every period.
YOUNG_COLLECTIONS_PER_FULL = 300
# Python 3.11's own, which keep each young collection short. The command line starts with others.
YOUNG_THRESHOLDS = (700, 10)


def keep_pauses_short() -> None:
    """Tune thread switching and garbage collection. Call this once everything is imported."""
    sys.setswitchinterval(SWITCH_INTERVAL)
    gc.freeze()
    gc.set_threshold(*YOUNG_THRESHOLDS, YOUNG_COLLECTIONS_PER_FULL)
