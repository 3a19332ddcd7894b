"""A raise above the operator's limit has to bring more answers, and no errors.

What the extra requests wait for may be unable to take them: a lock, a database that has run out of
connections, or an outside service that hangs. These tests do not rely on the curve.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

from controllers.pool.policy import NOTHING, Period
from controllers.pool.strain import FEWEST, LONG_GRACE, SURE

# Of the gain that the extra requests would bring if nothing held them back, up to a doubling.
LEAST_GAIN = 0.25
IN_USE = 1.3  # times the earlier limit in flight; with fewer there is nothing to judge
# It is judged over these deadlines, or these answer times if that is longer.
JUDGED_DEADLINES, JUDGED_ANSWER_TIMES = 6.0, 2.0
LONGEST_ANSWER = 30.0  # seconds; where none ends, Little's law gives any figure
MORE_ERRORS = 0.1  # as a share of the requests
RECENT_SECONDS = 10.0  # of evidence, once it has been judged

Fault = Literal["", "errors", "hangs", "no gain"]


@dataclass(frozen=True)
class RaiseProbation:
    """The test of the latest raise: does it bring more answers, and no errors or hangs?"""

    origin: float = 0.0  # the limit that it would go back to; 0 while there is no raise
    before: Period = NOTHING  # the server when it was full at that limit
    is_open: bool = False  # until it has shown a gain
    fault: Fault = ""
    age: float = 0.0
    silence: float = 0.0  # seconds with every slot taken, and no request ending
    recent: Period = NOTHING
    at_limit: Period = NOTHING  # since the present limit was last not reached

    def after(
        self, before: Period, period: Period, own: float, deadline: float
    ) -> "RaiseProbation":
        if period.limit == before.limit:
            # The period in which it filled up is partly from better times, and those just after
            # a raise are unsettled.
            had_queue = before.is_full or before.waiting >= before.limit
            is_full = had_queue and period.is_full and not self.is_open
            at_limit = _joined(self.at_limit, period, RECENT_SECONDS) if is_full else NOTHING
            followed = replace(self, at_limit=at_limit)
        elif period.limit <= own:
            followed = RaiseProbation()
        elif period.limit > before.limit and self.at_limit.seconds:
            followed = RaiseProbation(max(before.limit, own), self.at_limit, is_open=True)
        else:  # it came down, or was not raised for a queue: only errors and hangs can fail it
            earlier = self.before if self.origin else before
            followed = RaiseProbation(own, earlier if earlier.seconds > 0 else NOTHING)
        return followed._judged(period, deadline) if followed.origin else followed

    def _judged(self, period: Period, deadline: float) -> "RaiseProbation":
        if self.fault:
            return self
        answer_time = min(self.before.answer_time, LONGEST_ANSWER)
        needed = max(JUDGED_DEADLINES * deadline, JUDGED_ANSWER_TIMES * answer_time)
        # The extra requests need one answer time to show in the count.
        is_filling = self.is_open and self.age + period.seconds / 2 < answer_time
        recent = _joined(self.recent, period, max(needed, RECENT_SECONDS))
        raised = replace(
            self,
            age=self.age + period.seconds,
            silence=self.silence + period.seconds if period.is_full and not period.ended else 0,
            recent=NOTHING if is_filling else recent,
        )
        if _has_more_errors(recent, self.before):
            return replace(raised, fault="errors", recent=recent)
        grace = 0 if self.is_open else LONG_GRACE * deadline  # for one that has helped
        if raised.silence > answer_time + needed + grace:
            return replace(raised, fault="hangs", recent=recent)
        if not self.is_open or is_filling:
            return raised
        extra = recent.in_flight / self.origin - 1
        cautious = (self.before.throughput + self.before.least_throughput) / 2
        due = cautious * (1 + LEAST_GAIN * min(max(extra, 0), 1)) * recent.seconds
        if recent.answers - SURE * math.sqrt(recent.answers) > due:
            return replace(raised, is_open=False)
        if raised.age < answer_time + needed:
            return raised
        is_futile = recent.in_flight >= IN_USE * self.origin and recent.answers <= due
        fault: Fault = "no gain" if recent.ended else "hangs"
        return replace(raised, is_open=False, fault=fault if is_futile else "")


def _has_more_errors(recent: Period, before: Period) -> bool:
    expected = before.failed_share * recent.ended
    least = max(MORE_ERRORS * recent.ended, SURE * math.sqrt(expected), FEWEST)
    return recent.failures - expected >= least


def _joined(earlier: Period, later: Period, seconds: float) -> Period:
    """The two periods as one, with only as much of the earlier as makes up `seconds` in all."""
    if not earlier.seconds or later.seconds >= seconds:
        return later
    kept = min((seconds - later.seconds) / earlier.seconds, 1)
    counts = ("seconds", "arrivals", "answers", "refusals", "failures")
    faded = replace(earlier, **{name: kept * getattr(earlier, name) for name in counts})
    joined = faded.followed_by(later)
    idle_cpu = (faded.idle_cpu * faded.seconds + later.idle_cpu * later.seconds) / joined.seconds
    return joined if math.isnan(idle_cpu) else replace(joined, idle_cpu=idle_cpu)
