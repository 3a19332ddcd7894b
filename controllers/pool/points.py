"""What has been seen of a server's curve: its throughput at some numbers in flight."""

import math
from dataclasses import dataclass, field, replace

from controllers.core.change import ChangeDetector, surprise_of
from controllers.core.tuning import Tuning
from controllers.pool.policy import Period

KEPT = 12  # points. Like periods share one, so these reach back over an overload or two
MEMORY_SECONDS = 30.0  # within one point, older periods fade over this time
SETTLED_SECONDS = 4.0  # a shorter calm may be the start of the traffic, or a lull
MISFIT = 0.06  # in logarithms: no real server follows any of the shapes more closely
COUNTING = 0.7  # the variance of a logarithm of throughput, times the answers counted
LOOKS_A_SECOND, LEAST_IN_FLIGHT = 10, 0.01  # a sidecar's, which may all miss a quick server's work
CHANGING = 0.3  # the doubt about a period in which the server changed
FAR = 3.0  # times as many, after so many are added for chance among a few
SAME_PLACE = 0.08  # as a share of the number in flight


@dataclass(frozen=True)
class Point:
    """The mean throughput at one number in flight, over like periods."""

    in_flight: float = 0.0
    throughput: float = 0.0
    seconds: float = 0.0  # the weight of the two means; 0 if the point is not in use
    lasted: float = 0.0
    unsteady: float = 0.0  # the doubt, in logarithms, from a backlog that grew or shrank
    calm: bool = False

    @classmethod
    def of(cls, period: Period, calm: bool, after_a_move: bool = False) -> "Point":
        # Work that is half done is in no count, so the rate lies between those out and in.
        admitted = max(period.arrivals - period.refusals, 0)
        drift = 0 if calm else math.log((admitted + 1) / (period.answers + 1))
        throughput = max(period.answers, 0.5) / period.seconds * math.exp(max(drift, 0) / 4)
        # After a move, the first answers are to requests that ran under the old limit.
        mixed = min(period.answer_time / period.seconds, 1) * after_a_move
        unsteady = (abs(drift) + mixed) / 3
        in_flight = max(period.in_flight, LEAST_IN_FLIGHT)
        return cls(in_flight, throughput, period.seconds, period.seconds, unsteady, calm)

    @property
    def answer_time(self) -> float:
        return self.in_flight / self.throughput

    @property
    def answers(self) -> float:
        return self.throughput * self.seconds

    @property
    def variance(self) -> float:
        # Where little is in flight, looking now and then measures it badly.
        glimpses = LOOKS_A_SECOND * self.in_flight * self.seconds
        return MISFIT**2 + COUNTING / (self.answers + 1) + 1 / (glimpses + 1) + self.unsteady**2

    def is_beside(self, other: "Point") -> bool:
        return abs(self.in_flight - other.in_flight) <= SAME_PLACE * self.in_flight

    def is_far_from(self, later: "Point") -> bool:
        """Whether the later would swamp this one's means, though it may be a bad reading."""
        answers = self.throughput * later.seconds, later.answers
        pairs = answers, (self.in_flight, later.in_flight)
        return any(max(pair) > FAR * (min(pair) + FAR) for pair in pairs)

    def surprise_at(self, later: "Point", tuning: Tuning) -> float:
        """How far a later answer time is from this one, beside what counting explains."""
        counting = sum(COUNTING / (p.answers + 1) for p in (self, later))
        apart = math.log(later.answer_time / self.answer_time)
        return surprise_of(apart, counting + MISFIT**2 / 2, tuning)

    def joined(self, later: "Point") -> "Point":
        seconds = self.seconds * math.exp(-later.seconds / MEMORY_SECONDS) + later.seconds
        share = later.seconds / seconds
        means = {
            name: (1 - share) * getattr(self, name) + share * getattr(later, name)
            for name in ("in_flight", "throughput", "unsteady")
        }
        return replace(self, seconds=seconds, lasted=self.lasted + later.lasted, **means)


@dataclass
class Points:
    """The latest points. A period joins the last one for as long as the server stays the same."""

    slots: list[Point] = field(default_factory=lambda: [Point()] * KEPT)  # the oldest first
    detector: ChangeDetector = field(default_factory=ChangeDetector)  # within the latest

    @property
    def known(self) -> list[Point]:
        return [point for point in self.slots if point.seconds]

    @property
    def usual(self) -> Point | None:
        """The server as it was when last it kept up."""
        settled = (point for point in reversed(self.slots) if point.lasted >= SETTLED_SECONDS)
        return next((point for point in settled if point.calm), None)

    def forget(self) -> None:
        self.slots = [Point()] * KEPT

    def add(self, point: Point, tuning: Tuning, is_new: bool = False) -> None:
        latest = self.slots[-1]
        if latest.seconds and not is_new and self._goes_on(point, tuning):
            self.slots[-1] = latest.joined(point)
            return
        self.detector = ChangeDetector()
        if latest.seconds and not point.calm and latest.is_beside(point):
            # The server changed some time within this period, which so shows a mix of two curves.
            point = replace(point, unsteady=max(point.unsteady, CHANGING))
        # The usual point is what an overload is compared with, however long that lasts.
        del self.slots[1 if self.slots[0] is self.usual else 0]
        self.slots.append(point)

    def _goes_on(self, point: Point, tuning: Tuning) -> bool:
        latest = self.slots[-1]
        if latest.calm or point.calm:
            return latest.calm and point.calm and not latest.is_far_from(point)
        surprise = latest.surprise_at(point, tuning)
        return latest.is_beside(point) and not self.detector.fires_on(surprise, tuning)
