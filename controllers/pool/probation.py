"""Every cut has to show that it helps. These are its tests, and they do not rely on the curve."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from controllers.core.rest import Backoff, Rest
from controllers.pool.points import Points
from controllers.pool.policy import NOTHING, Period
from controllers.pool.strain import CRAWLING, SURE, SURGE, exceeds

# A cut has failed if it leaves under this share of the answers, or this while it still drains.
LOST, BLOCKED = 0.85, 0.25
# So many answers, or seconds with at least so many due, are enough to tell without a margin.
ENOUGH_ANSWERS, ENOUGH_SECONDS, FEWEST_DUE = 150, 20.0, 20
COMPARABLE = 4.0  # times as many in flight: up to here, crowding slows in proportion at most
COLLAPSED = 2.0  # times fewer answers end a rest: the cut was then not what lost them

Verdict = Literal["open", "passed", "blocked", "lost"]


@dataclass(frozen=True)
class CutProbation:
    """The test of the latest cut: does the server still answer as many as it would have?"""

    promised: float = 0.0  # the answers a second without the cut; 0 if there is nothing to lose
    has_drained: bool = False
    seen: Period = NOTHING  # since the cut, or since it drained

    def after(self, before: Period, period: Period) -> "CutProbation":
        # The period in which a pile ends is a burst of answers.
        if not (self.has_drained or period.is_draining or before.is_draining):
            return replace(self, has_drained=True, seen=period)
        return replace(self, seen=self.seen.followed_by(period))

    def verdict(self, quick: float) -> Verdict:
        """`quick` is an answer time with which the cut has done its job, if it answers at all."""
        seen, due = self.seen, self.promised * self.seen.seconds
        if not self.promised:
            return "passed"
        # An overloaded server goes on answering as it drains. One whose slots are held does not.
        if seen.is_full and seen.answers + math.sqrt(due) / 2 < BLOCKED * due:
            return "blocked"
        if not self.has_drained:
            return "open"
        if not seen.is_full or (seen.answers > seen.failures and seen.answer_time <= quick):
            return "passed"
        is_enough = due >= ENOUGH_ANSWERS or (seen.seconds >= ENOUGH_SECONDS and due >= FEWEST_DUE)
        margin = 0 if is_enough else math.sqrt(due)
        if seen.answers + margin < LOST * due:
            return "lost"
        return "passed" if seen.answers - SURE * margin >= LOST * due else "open"


@dataclass
class Abstention:
    """After a move has failed, no other of its sort is tried for a rest, or until the server's
    demand or throughput is no longer what it was then."""

    rest: Rest = field(default_factory=Rest)
    throughput: float = 0.0
    demand: float = 0.0

    @property
    def is_on(self) -> bool:
        return self.rest.is_on

    def begin(self, throughput: float, demand: float, backoff: Backoff) -> None:
        self.rest.begin(backoff)
        self.throughput, self.demand = throughput, demand

    def advance(self, period: Period, spell: Period, backoff: Backoff) -> None:
        self.rest.advance(period.seconds, backoff)
        if not (self.is_on and spell.seconds > 0):
            return
        due = min(self.throughput, spell.demand)
        has_surged = exceeds(spell.demand, self.demand, spell.seconds, SURGE)
        if has_surged or exceeds(due, spell.throughput, spell.seconds, COLLAPSED):
            self.rest.end()


def is_slow_anyway(points: Points, deadline: float) -> bool:
    """Late, and far slower than its number in flight explains: load is then not the cause."""
    *earlier, latest = points.known
    return latest.answer_time > deadline and any(
        latest.answer_time > CRAWLING * point.answer_time * max(crowding, 1)
        for point in earlier
        if (crowding := latest.in_flight / point.in_flight) < COMPARABLE
    )
