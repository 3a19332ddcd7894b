"""Tells a server that is overloaded from one that is only slow.

A healthy server answers as many requests as come, however long each takes. When its upstream turns
slow, requests pile up too, but only for as long as one of them takes. So a pile is given some
grace, and is an overload only if it then goes on growing while the answers do not recover.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

from controllers.pool.points import Point
from controllers.pool.policy import BUSY, NOTHING, Period

Finding = Literal["", "full", "collapsing", "behind", "failing", "crowded"]

REFUSED_SHARE, WAITING_SHARE = 0.02, 0.1  # of the arrivals and of the limit: more is no accident
SLOWED, CRAWLING = 2.0, 4.0  # times the usual answer time
SURGE, CHANGED = 1.5, 1.3  # times another rate
TRICKLE = 1 / 30  # of the demand: so few health checks say nothing of what real pages take
STALLED = 0.25  # of those admitted, coming back
NEXT_TO_NONE, AMONG = 0.05, 40  # good answers for each failure, of at least so many
NOTHING_TO_LOSE = 0.07  # of the arrivals, answered
SURE = 3.0  # deviations
FEWEST = 5  # requests, from which to conclude anything
NOTICEABLE = 0.25  # of a deadline: a shallower pile harms nobody
# In deadlines. The grace is short if more visitors or a busy CPU explain the pile. It is long if
# nothing comes back or the CPU is idle, which is not how an overload begins.
SHORT_GRACE, GRACE, LONG_GRACE = 1.5, 4.0, 15.0
LONGEST_BURST = 0.9  # in deadlines
# Long polls and hung requests last between so many seconds. While they build up beside other pages,
# the pile grows by less than this share of the arrivals.
SHORTEST_POLL, LONGEST_POLL, SLOW_GROWTH = 8.0, 70.0, 0.2
WINDOW = LONGEST_POLL / 2  # seconds of evidence, so that it is about the server as it is now


@dataclass(frozen=True)
class Strain:
    """An unbroken spell of suspect periods."""

    finding: Finding = ""  # once the spell has proved to be an overload
    periods: int = 0
    seconds: float = 0.0
    surge: bool = False  # whether more visitors explain it
    dipped: bool = False  # whether it has answered fewer than usual
    earlier: Period = NOTHING  # the grace
    later: Period = NOTHING

    @property
    def whole(self) -> Period:
        return self.earlier.followed_by(self.later) if self.later.seconds else self.earlier

    def lasting_throughput(self, period: Period) -> float:
        """What the server would go on answering untouched, as far as its trend tells."""
        latest = self.later if self.later.seconds else period
        if self.finding == "crowded":
            return latest.throughput
        if (self.surge and self.dipped) or latest.answers < NOTHING_TO_LOSE * latest.arrivals:
            return 0.0
        trend = latest.throughput / self.earlier.throughput if self.earlier.answers else 1
        return latest.least_throughput * min(trend, 1) ** 2

    def after(
        self, before: Period, period: Period, usual: Point | None, deadline: float
    ) -> "Strain":
        usual = comparable(usual, period)
        if not _is_suspect(period, usual, deadline):
            return Strain()
        spell = self._extended(before, period, usual, deadline)
        finding = spell._judge(period, usual, deadline)
        is_unsettled = finding or spell.later.failures > spell.later.answers
        if spell.later.seconds > WINDOW and (is_unsettled or spell._is_growing(period)):
            spell = replace(spell, earlier=spell.later, later=NOTHING)
        return replace(spell, finding=finding)

    def settled(self, period: Period, usual: Point | None, deadline: float) -> Period | None:
        """The end of the spell, if that has proved to be just how the server now is."""
        latest = self.later if self.later.seconds else self.earlier
        if self.periods and period.seconds >= GRACE * deadline and not comparable(usual, period):
            latest = period
        if self.finding or latest.failures > latest.answers or latest.seconds < GRACE * deadline:
            return None
        is_steady = latest.growth + latest.refusals < math.sqrt(2 * latest.in_flight)
        is_first = is_steady and not comparable(usual, latest)
        return latest if is_first or self.later.seconds > WINDOW else None

    def _extended(
        self, before: Period, period: Period, usual: Point | None, deadline: float
    ) -> "Strain":
        whole = self.whole.followed_by(period)
        surges = usual and exceeds(whole.demand, usual.throughput, whole.seconds, SURGE)
        # A small site needs two short periods to show it, and a rush's first answers can hide it.
        windows = (whole, period, before.followed_by(period)) if surges or self.surge else (whole,)
        dips = usual and any(_answers_fewer(window, usual) for window in windows)
        # It began some time within its first period, and at least as long ago as the pile is deep.
        pile = max(period.growth + period.refusals, 0) + (before.growth if before.growth > 0 else 0)
        depth = pile / max(period.demand, 1)
        spell = replace(
            self,
            periods=self.periods + 1,
            seconds=self.seconds
            + (period.seconds if self.periods else min(depth, 2 * period.seconds)),
            surge=self.surge or bool(surges),
            dipped=self.dipped or bool(dips),
        )
        if not self.later.seconds and self.seconds < spell._grace(period, deadline):
            return replace(spell, earlier=self.earlier.followed_by(period))
        later = self.later.followed_by(period)
        if exceeds(later.throughput, self.earlier.throughput, later.seconds, CHANGED):
            return replace(spell, earlier=later, later=NOTHING)  # it is recovering
        return replace(spell, later=later)

    def _is_explained(self, period: Period) -> bool:
        return period.idle_cpu < BUSY or (self.surge and not period.has_spare_cpu)

    def _grace(self, period: Period, deadline: float) -> float:
        if self._is_explained(period):
            return SHORT_GRACE * deadline
        start, long = self.earlier.followed_by(period), LONG_GRACE * deadline
        is_stalled = start.ended < STALLED * (start.arrivals - start.refusals)
        has_had_it = period.in_flight > long * period.demand  # before anyone was watching
        return long if (is_stalled or period.has_spare_cpu) and not has_had_it else GRACE * deadline

    def _judge(self, period: Period, usual: Point | None, deadline: float) -> Finding:
        has_lasted = self.periods > 1 and self.seconds > SHORT_GRACE * deadline
        if is_failing(period, deadline):
            # Where a steady share of the pages fails, the others would only lose by a cut.
            is_total = self.surge or any(
                seen.failures >= AMONG and seen.answers <= NEXT_TO_NONE * seen.failures
                for seen in (period, self.later)
            )
            return "failing" if has_lasted and is_total else ""
        if holds_back(period) and has_lasted:
            return "full"
        if period.answer_time <= deadline:
            return ""
        if usual and self._is_collapsing(period, usual, deadline):
            return "collapsing"
        if not self.later.seconds:
            return ""
        is_steep = self.later.growth > SLOW_GROWTH * self.later.arrivals
        is_no_poll = is_steep or self.seconds - self.later.seconds > LONGEST_POLL
        # Two long periods may hold no more than the start and the middle of a slow answer.
        is_clear = is_no_poll and (self.periods > 2 or self._is_explained(period))
        if is_clear and is_slowed(period, usual, deadline) and self._is_growing(period):
            return "behind"
        if usual and self.later.seconds > GRACE * deadline and self._is_crowded(usual):
            return "crowded"
        return ""

    def _is_collapsing(self, period: Period, usual: Point, deadline: float) -> bool:
        """Nothing healthy answers fewer than usual for being sent more, but in a short burst."""
        piles_up = period.growth + period.refusals > max(period.answers, FEWEST)
        if not (piles_up and self._is_explained(period)):
            return False
        if self.seconds > SHORT_GRACE * deadline:
            # A small site has too few answers to be sure of a dip, so there no rise is enough.
            is_small = usual.throughput * self.seconds < FEWEST * SURE
            is_no_more = self.periods > 1 and self.whole.throughput <= usual.throughput
            return self.dipped or (is_small and is_no_more)
        still_surges = exceeds(period.demand, usual.throughput, period.seconds, SURGE)
        has_lasted = self.periods > 1 and self.seconds > LONGEST_BURST * deadline
        return self.dipped and still_surges and has_lasted

    def _is_growing(self, period: Period) -> bool:
        """The number in flight at a healthy server is about Poisson, at either end of the time."""
        in_flight = max(self.later.in_flight, period.in_flight + period.growth / 2)
        return self.later.growth > SURE * math.sqrt(2 * in_flight)

    def _is_crowded(self, usual: Point) -> bool:
        """Clients who wait for each answer ask less often when it is late, so no pile grows.

        What gives them away is that their rate changed with the answer time. Other visitors' does
        not, and new long polls take no answers from the other pages.
        """
        later, extra = self.later, self.later.in_flight - usual.in_flight
        is_crawling = later.answer_time > CRAWLING * usual.answer_time and extra > usual.in_flight
        if not is_crawling or later.has_spare_cpu:
            return False
        # Both rates are in doubt, and they are compared again and again, so this asks for more.
        seconds = 1 / (1 / later.seconds + 1 / usual.seconds) / 2
        may_be_polls = extra > SHORTEST_POLL * (later.demand - usual.throughput)
        return (
            later.idle_cpu < BUSY
            or (self.surge and self.dipped)
            or exceeds(usual.throughput, later.demand, seconds, CHANGED)
            or (exceeds(later.demand, usual.throughput, seconds, CHANGED) and not may_be_polls)
        )


def comparable(usual: Point | None, period: Period) -> Point | None:
    """The usual point, unless it is of so little traffic that it tells nothing about now."""
    return usual if usual and usual.throughput >= TRICKLE * period.demand else None


def is_slowed(period: Period, usual: Point | None, deadline: float) -> bool:
    """A pile that is still growing makes Little's law overstate, so arrivals count too."""
    passing = max(period.arrivals - period.refusals, period.answers, 1) / period.seconds
    least = max(SLOWED * usual.answer_time if usual else 0, NOTICEABLE * deadline)
    return period.in_flight / passing > least


def holds_back(period: Period) -> bool:
    """Whether the limit is reached, and requests are refused or wait because of it."""
    return period.is_full and (
        period.refusals > REFUSED_SHARE * period.arrivals
        or period.waiting > WAITING_SHARE * period.limit
    )


def is_failing(period: Period, deadline: float) -> bool:
    """Whether most requests fail, and slowly. Quick errors are the application's own."""
    return period.failures > period.answers and period.answer_time > deadline


def _answers_fewer(period: Period, usual: Point) -> bool:
    return exceeds(min(usual.throughput, period.demand), period.throughput, period.seconds, SURGE)


def _is_suspect(period: Period, usual: Point | None, deadline: float) -> bool:
    if period.in_flight + period.waiting + period.refusals < FEWEST:
        return False
    # Long polls make the usual answer time so long that a pile hardly shows in it.
    pile = period.in_flight - (usual.in_flight if usual else 0)
    piles_up = pile > max(NOTICEABLE * deadline * period.demand, SURE * math.sqrt(period.in_flight))
    return (
        piles_up
        or is_slowed(period, usual, deadline)
        or holds_back(period)
        or is_failing(period, deadline)
    )


def exceeds(rate: float, other: float, seconds: float, factor: float) -> bool:
    """Whether `rate` is over `factor` times `other`, and by more than chance. The root of a count
    has a deviation of a half."""
    apart = math.sqrt(rate * seconds) - math.sqrt(other * seconds)
    return rate > factor * other and apart > SURE / 2
