"""Shapes of traffic: new sessions a second, as a function of the time in seconds."""

import math
from collections.abc import Callable

Traffic = Callable[[float], float]

PERIOD = 10.0
DAY = 2880 * PERIOD  # a day of the usual number of periods
QUIET_RATE, FLASH_RATE = 0.5, 14.0
# (seconds, new sessions a second), as in the trial on a real server.
RUSH = ((40, 0.5), (100, 6.0), (240, 12.0), (160, 5.0))


def daily_cycle(time: float) -> float:
    return QUIET_RATE + 11.5 * (1 - math.cos(2 * math.pi * time / DAY)) / 2


def flash_crowd(time: float) -> float:
    """Seven times the usual traffic, from one period to the next, for a sixth of the day."""
    return FLASH_RATE if 1 / 3 <= time / DAY % 1 < 1 / 2 else 2.0


def rush(time: float) -> float:
    """Nine minutes of rising and falling traffic, then as long again of quiet, repeated."""
    time %= 2 * sum(seconds for seconds, _ in RUSH)
    for seconds, rate in RUSH:
        if time < seconds:
            return rate
        time -= seconds
    return QUIET_RATE


SHAPES: dict[str, Traffic] = {"daily-cycle": daily_cycle, "flash-crowd": flash_crowd, "rush": rush}
