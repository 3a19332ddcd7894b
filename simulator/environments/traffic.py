"""Shapes of traffic: new sessions a second, as a function of the time in seconds."""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence

Traffic = Callable[[float], float]

PERIOD = 10.0
DAY = 2880 * PERIOD  # a day of the usual number of periods
QUIET_RATE, FLASH_RATE = 0.5, 14.0
# (seconds, new sessions a second), as in the trial on a real server.
RUSH = ((40, 0.5), (100, 6.0), (240, 12.0), (160, 5.0))
# The same, for WordPress: 0.4 and 1.6 times the 14 pages a second that its core serves.
STAMPEDE = ((60, 5.6), (120, 22.4), (120, 5.6))


def daily_cycle(time: float) -> float:
    return QUIET_RATE + 11.5 * (1 - math.cos(2 * math.pi * time / DAY)) / 2


def flash_crowd(time: float) -> float:
    """Seven times the usual traffic, from one period to the next, for a sixth of the day."""
    return FLASH_RATE if 1 / 3 <= time / DAY % 1 < 1 / 2 else 2.0


def rush(time: float) -> float:
    """Nine minutes of rising and falling traffic, then as long again of quiet, repeated."""
    quiet = (sum(seconds for seconds, _ in RUSH), QUIET_RATE)
    return _rate_in_cycle([*RUSH, quiet], time)


def stampede(time: float) -> float:
    """Two minutes in every five with more visitors than one core can serve with WordPress."""
    return _rate_in_cycle(STAMPEDE, time)


def _rate_in_cycle(phases: Sequence[tuple[float, float]], time: float) -> float:
    ends = list(itertools.accumulate(seconds for seconds, _ in phases))
    return phases[bisect.bisect(ends, time % ends[-1])][1]


SHAPES: dict[str, Traffic] = {
    "daily-cycle": daily_cycle,
    "flash-crowd": flash_crowd,
    "rush": rush,
    "stampede": stampede,
}
