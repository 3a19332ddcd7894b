"""The limit that is worth most, over the curves that the server may have."""

import math
from typing import NamedTuple

import numpy as np

from controllers.arrays import Array
from controllers.pool.curve import Curves
from controllers.pool.policy import Period

CANDIDATES = 48
HEADROOM = 1.5  # times the demand: requests come in bunches
NO_QUEUE = 0.75  # of what it can answer: with less demand, next to nobody waits
# A late answer is worth so much of a timely one, if it took no more than so many times the best.
LATE_IS_WORTH, TOLERATED_SLOWING = 0.3, 3.0
# Of two limits that serve as many, the quicker is better (a mild form of Kleinrock's power).
SPEED_MATTERS = 0.06
# A limit that proves worse is soon left, and one that proves better is kept for about as long again
# as the present one has been. So what a move may gain counts this many times more than what it may
# lose, and once more for each so many deadlines.
OPTIMISM, BOLDER_EVERY = 3.0, 5.0


class BestLimit(NamedTuple):
    """The limit that is worth most, and what the server is expected to do with it."""

    limit: float
    hope: float  # what it may gain over the present limit, as a share of the best
    throughput: float  # the median forecasts
    answer_time: float


def worth(curves: Curves, limits: Array, period: Period, demand: float, deadline: float) -> Array:
    """Answers in time a second, for each curve and limit, with the server full."""
    time = curves.time(limits)
    throughput = curves.working(limits) / time
    # The wait for a slot goes once the server can answer more than it is asked.
    queueing = np.clip((period.demand / throughput - NO_QUEUE) / (1 - NO_QUEUE), 0, 1)
    in_time = _share_within(deadline - queueing * period.wait, time)
    tolerable = _share_within(np.maximum(deadline, TOLERATED_SLOWING * curves.base), time)
    served = np.minimum(throughput, HEADROOM * demand)
    return served * (in_time + LATE_IS_WORTH * tolerable) * time**-SPEED_MATTERS


def _share_within(seconds: Array, mean: Array) -> Array:
    """The share of answers that take at most `seconds`. Their times are taken as log-logistic,
    which is near enough to log-normal."""
    odds = (np.maximum(seconds, 0) / mean) ** 4
    return odds / (1 + odds)


def best_limit(
    curves: Curves,
    period: Period,
    between: tuple[float, float],
    demand: float,
    deadline: float,
    lasted: float,
) -> BestLimit:
    limits = np.unique(np.round(np.geomspace(*between, CANDIDATES)))
    with_present = np.append(limits, period.reach)
    values = worth(curves, with_present, period, demand, deadline)
    gains = (values[:, :-1] - values[:, -1:]) / (values.max(axis=1, keepdims=True) + math.ulp(0))
    optimism = OPTIMISM + lasted / deadline / BOLDER_EVERY
    hopes = np.where(gains > 0, gains, gains / optimism).mean(axis=0)
    best = limits[[hopes.argmax()]]
    throughput, time = np.median(curves.throughput(best)), np.median(curves.time(best))
    return BestLimit(best.item(), float(hopes.max()), min(float(throughput), demand), float(time))
