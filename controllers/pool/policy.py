"""What a policy of the `pool` kind sees and says."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from controllers.policy import Policy
from controllers.pool.spec import PoolSpec
from controllers.shapes import Json

REQUIRED = ("arrivals", "answers", "refusals", "in_flight", "waiting")
FULL = 0.8  # of the limit, in flight on average: it then holds requests back
BUSY = 0.1  # of the CPU, idle: with less, it is the limit


@dataclass(frozen=True)
class Period:
    """One period's readings, as in a request, with NaN for what was not reported."""

    limit: float
    seconds: float = math.nan
    arrivals: float = math.nan
    answers: float = math.nan
    refusals: float = math.nan
    in_flight: float = math.nan
    waiting: float = math.nan
    failures: float = 0.0
    idle_cpu: float = math.nan
    free_memory: float = math.nan

    @property
    def missing(self) -> list[str]:
        return [name for name in REQUIRED if math.isnan(getattr(self, name))]

    def requests_within(self, seconds: float) -> float:
        """The largest of its numbers of requests, with the counts as for a period this long."""
        most = max(self.arrivals, self.answers, self.refusals, self.failures)
        return max(most * seconds / self.seconds, self.in_flight, self.waiting)

    @property
    def ended(self) -> float:
        """Requests that left the server, well or badly."""
        return self.answers + self.failures

    @property
    def demand(self) -> float:
        return self.arrivals / self.seconds if self.seconds else 0.0

    @property
    def throughput(self) -> float:
        return self.answers / self.seconds if self.seconds else 0.0

    @property
    def failed_share(self) -> float:
        return self.failures / self.ended if self.ended else 0.0

    @property
    def least_throughput(self) -> float:
        """The answers a second, less one deviation of their count: (n - √n) / seconds."""
        return max(self.answers - math.sqrt(self.answers), 0) / self.seconds

    @property
    def answer_time(self) -> float:
        """The mean time at the server, by Little's law: in flight / requests that end a second. If
        none has ended, one is taken to be about to."""
        return self.in_flight * self.seconds / max(self.ended, 1)

    @property
    def wait(self) -> float:
        """The mean wait for a slot, by Little's law: waiting / arrivals a second."""
        return self.waiting * self.seconds / max(self.arrivals, 1)

    @property
    def growth(self) -> float:
        """By how much the number in flight or waiting has grown."""
        return self.arrivals - self.answers - self.refusals - self.failures

    @property
    def is_full(self) -> bool:
        return self.in_flight >= FULL * self.limit

    @property
    def has_spare_cpu(self) -> bool:
        """Whether some CPU was reported idle, so that few requests wait for a core."""
        return self.idle_cpu >= BUSY

    @property
    def reach(self) -> float:
        """The limit, or the lowest that would change nothing if it is far from reached."""
        return max(min(self.limit, self.in_flight / FULL), 1)

    @property
    def is_draining(self) -> bool:
        """A cut admits nothing until those in flight have come down to it."""
        return self.in_flight > self.limit / FULL + 1

    def followed_by(self, later: "Period") -> "Period":
        """The two as one period."""
        if not self.seconds > 0:
            return later
        seconds = self.seconds + later.seconds
        share = later.seconds / seconds
        return replace(
            later,
            seconds=seconds,
            arrivals=self.arrivals + later.arrivals,
            answers=self.answers + later.answers,
            refusals=self.refusals + later.refusals,
            failures=self.failures + later.failures,
            in_flight=(1 - share) * self.in_flight + share * later.in_flight,
            waiting=(1 - share) * self.waiting + share * later.waiting,
        )


NOTHING = Period(limit=0, seconds=0, arrivals=0, answers=0, refusals=0, in_flight=0, waiting=0)


class Choice(NamedTuple):
    """The limit that a policy asks for, and why, in words for an operator."""

    limit: float
    reason: str = ""
    awaits_news: bool = False  # whether it holds only until the next period tells more


class PoolPolicy(Policy[PoolSpec, Period, Choice, Period]):
    """Chooses a pool's limit. It is given complete periods only, and may ask for any number, as the
    controller bounds it."""

    def __init__(self, spec: PoolSpec) -> None:
        self.deadline = spec.deadline
        self.lowest, self.highest, self.own = spec.limit.min, spec.limit.max, spec.limit.initial

    def bounded(self, limit: float) -> float:
        return min(max(limit, self.lowest), self.highest)

    @property
    def is_swamped(self) -> bool:
        """Whether it has found that requests pile up at the server, though none may have failed."""
        return False

    def next_report(self, period: Period, choice: Choice) -> Json:
        """When it would like to hear again, if sooner than usual: `within` and `above`."""
        return {}
