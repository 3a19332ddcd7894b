"""What every sidecar of the `pool` kind needs: its spec, its means, and when a period ends."""

from dataclasses import dataclass

from sidecar.client import EarlyReport, Json, Knobs

# No answer makes a period shorter than this, so a service cannot be flooded.
SHORTEST_PERIOD = 0.5
# A limit suits the traffic of the moment, so it lapses after this many periods with no advice.
LEASE_PERIODS = 12
NO_READING = dict.fromkeys(("arrivals", "answers", "refusals", "in_flight", "waiting"))


@dataclass(frozen=True)
class Bounds:
    """The lowest and the highest limit that a pool may be given, both included."""

    lowest: int
    highest: int

    def nearest(self, limit: float) -> int:
        return min(max(round(limit), self.lowest), self.highest)


def spec(knob: str, own: int, bounds: Bounds, deadline: float) -> Json:
    limit = {"min": bounds.lowest, "max": bounds.highest, "initial": bounds.nearest(own)}
    return {"kind": "pool", "deadline": deadline, "knobs": {knob: limit}}


def request(seconds: float, reading: Json, knobs: Knobs) -> Json:
    rounded = {key: value and round(value, 3) for key, value in reading.items()}
    return {"seconds": round(seconds, 3), **rounded, "knobs": knobs}


def is_due(seconds: float, period: float, report: EarlyReport, present: float) -> bool:
    """Return whether a period of `seconds` should end, with `present` requests there just now.

    Those are the requests in flight and those that wait.
    """
    is_wanted = seconds >= report.within or present > report.above
    return seconds >= period or (is_wanted and seconds >= SHORTEST_PERIOD)


class TimeAverage:
    """The mean over time of a number that is sampled now and then, by the trapezoid rule.

    value = sum((previous sample + sample) / 2 * seconds between them) / all seconds
    """

    def __init__(self, first: float) -> None:
        self._latest, self._area, self._seconds = first, 0.0, 0.0

    def add(self, value: float, after_seconds: float) -> None:
        self._area += (self._latest + value) / 2 * after_seconds
        self._latest, self._seconds = value, self._seconds + after_seconds

    @property
    def value(self) -> float:
        return self._area / self._seconds if self._seconds else self._latest
