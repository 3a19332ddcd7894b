"""One period of one pool, as the `pool` kind wants it."""

import math
from dataclasses import dataclass

from sidecar.client import Json

# The rate of arrivals is also from earlier periods, which fade over these seconds.
RATE_FADES = 5.0
SHORTEST_OPENING = 0.5  # seconds; the few who get in during less say little about the others


@dataclass
class PeriodTotals:
    """Adds up the looks at one pool over one period.

    PHP-FPM does not count arrivals, so they are worked out:

        admitted = ended + turned away + growth of (busy + waiting)
        arrivals = admitted + refused
    """

    busy: int  # at the latest look
    waiting: int
    admitted_earlier: float = 0.0
    open_seconds_earlier: float = 0.0
    seconds: float = 0.0
    ended: int = 0
    turned_away: int = 0
    busy_seconds: float = 0.0
    waiting_seconds: float = 0.0
    full_seconds: float = 0.0

    def __post_init__(self) -> None:
        self._present_at_start = self.busy + self.waiting

    def add(self, busy: int, waiting: int, is_full: bool, seconds: float) -> None:
        self.seconds += seconds
        self.busy_seconds += (self.busy + busy) / 2 * seconds
        self.waiting_seconds += (self.waiting + waiting) / 2 * seconds
        self.full_seconds += is_full * seconds
        self.busy, self.waiting = busy, waiting

    def successor(self) -> "PeriodTotals":
        admitted, open_seconds = self._lately
        return PeriodTotals(self.busy, self.waiting, admitted, open_seconds)

    @property
    def admitted(self) -> int:
        growth = self.busy + self.waiting - self._present_at_start
        return max(self.ended + self.turned_away + growth, 0)

    @property
    def refused(self) -> float:
        """An estimate of the requests that found the queue full, which nothing counts.

        refused = seconds with a full queue * recent admissions a second while it had room
        """
        admitted, open_seconds = self._lately
        return self.full_seconds * admitted / max(open_seconds, SHORTEST_OPENING)

    @property
    def _lately(self) -> tuple[float, float]:
        """The number of recent admissions, and the seconds in which the queue had room."""
        kept, open_seconds = math.exp(-self.seconds / RATE_FADES), self.seconds - self.full_seconds
        seconds = min(self.open_seconds_earlier, RATE_FADES) * kept
        rate = self.admitted_earlier / self.open_seconds_earlier if seconds else 0
        return self.admitted + rate * seconds, open_seconds + seconds

    def reading(self, errors: int) -> Json:
        failures = min(errors, self.ended)
        return {
            "arrivals": self.admitted + self.refused,
            "answers": self.ended - failures,
            "failures": failures,
            "refusals": self.turned_away + self.refused,
            "in_flight": self.busy_seconds / self.seconds,
            "waiting": self.waiting_seconds / self.seconds,
        }
