"""One period of one pool, as the `pool` kind wants it."""

from dataclasses import dataclass

from sidecar.client import Json

# While a queue is this often full, the few who get in say too little about the others.
FULLEST = 0.9


@dataclass
class Tally:
    waiting_at_start: int = 0
    busy_at_start: int = 0
    seconds: float = 0.0
    ended: int = 0
    turned_away: int = 0
    busy: int = 0  # at the latest look
    waiting: int = 0
    busy_seconds: float = 0.0
    waiting_seconds: float = 0.0
    full_seconds: float = 0.0

    def add(self, busy: int, waiting: int, is_full: bool, seconds: float) -> None:
        self.seconds += seconds
        self.busy_seconds += (self.busy + busy) / 2 * seconds
        self.waiting_seconds += (self.waiting + waiting) / 2 * seconds
        self.full_seconds += is_full * seconds
        self.busy, self.waiting = busy, waiting

    def successor(self) -> "Tally":
        return Tally(self.waiting, self.busy, busy=self.busy, waiting=self.waiting)

    @property
    def admitted(self) -> int:
        growth = self.busy + self.waiting - self.busy_at_start - self.waiting_at_start
        return max(self.ended + self.turned_away + growth, 0)

    @property
    def refused(self) -> float:
        """The kernel does not count those who find a queue full. They come as often as the others."""
        full = min(self.full_seconds / self.seconds, FULLEST)
        return self.admitted * full / (1 - full)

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
