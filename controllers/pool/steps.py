"""How far one move may go. The curve is only a model, and a wrong move costs visitors."""

import math

import numpy as np

from controllers.pool.choice import HEADROOM
from controllers.pool.curve import Curves
from controllers.pool.points import Point
from controllers.pool.policy import BUSY, Period
from controllers.pool.strain import FEWEST, SURE, Strain, comparable, is_slowed

GENTLE = 0.7  # a cut that may well be needless keeps this share of what is in flight
BOLDEST = 2.0  # times the requests at work: a larger raise can bring on a collapse
AMPLE = 1.3  # times what the demand needs
LEAST_ROOM = 2  # slots
LEAST_BUSY = 0.01  # of the CPU
ROOMY = 0.25  # of the CPU, idle: with less, a raise has little to gain
# A jump goes to this many times what the demand needs, so that the queue drains before it is stale.
JUMP = 2.0
UNMET = 0.1  # of the arrivals: they are then all that the visitors want


def lowest(
    period: Period, strain: Strain, usual: Point | None, is_tuned: bool, deadline: float
) -> float:
    """The lowest limit that the evidence so far can justify in one move."""
    is_late = period.answer_time > deadline
    is_known = comparable(usual, period) is not None
    has_slowed = is_known and is_slowed(period, usual, deadline)
    is_collapsing = strain.finding == "collapsing"
    if not strain.finding or not (
        is_tuned or has_slowed or is_collapsing or (is_late and not is_known)
    ):
        return period.limit
    if is_tuned:
        step = 0 if is_late else GENTLE * period.in_flight
    elif is_known and strain.finding != "crowded":
        step = 0
    else:  # it may be healthy, so this risks about as much as is being lost
        spell = strain.later if strain.later.seconds else period
        step = GENTLE * spell.in_flight * min(spell.answers / max(spell.arrivals, 1), 1)
    # It was well with its usual number, and some of those may be long polls.
    return max(step, usual.in_flight + 1 if usual else 0)


def highest(period: Period, curves: Curves, is_cut: bool) -> float:
    """The highest limit that is worth trying in one move, and that memory allows."""
    if not period.is_full:
        return period.reach
    if period.idle_cpu < BUSY and not is_cut:
        return period.limit
    working = float(np.median(curves.working(np.array([period.limit]))))
    boldest = (
        max(1 / max(1 - period.idle_cpu, LEAST_BUSY), BOLDEST) if period.has_spare_cpu else BOLDEST
    )
    wanted = max(AMPLE * period.demand * period.answer_time, period.in_flight + period.waiting / 2)
    most = min(period.limit + (boldest - 1) * working, max(wanted, period.limit)) + LEAST_ROOM
    return _within_memory(most, period)


def jump(full: Period, demand: float) -> float:
    """The limit for a server whose requests wait while its CPU is idle: what the demand needs, or
    what would fill the CPU if that is less. Both are by Little's law."""
    fills_the_cpu = full.in_flight / max(1 - full.idle_cpu, LEAST_BUSY)
    wanted = max(JUMP * demand * full.answer_time, full.in_flight + full.waiting / 2)
    return _within_memory(min(wanted, AMPLE * fills_the_cpu) + LEAST_ROOM, full)


def _within_memory(limit: float, period: Period) -> float:
    if period.free_memory < 1:  # as if all that is in use belonged to the requests
        limit = min(limit, period.in_flight / (1 - period.free_memory))
    return max(math.floor(limit), period.limit)


def demand(period: Period, usual: Point | None) -> float:
    """The most that it is worth serving. Clients who wait their turn ask more if they get more."""
    if period.refusals + period.growth < FEWEST + UNMET * period.arrivals:
        return math.inf
    return max(period.demand, usual.throughput if usual else 0)


def ample_for(usual: Point) -> float:
    """A limit that the usual traffic does not reach."""
    return HEADROOM * usual.in_flight + SURE * math.sqrt(usual.in_flight) + LEAST_ROOM
