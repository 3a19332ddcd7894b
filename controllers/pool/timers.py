"""For how long a pool has been one way or another."""

from dataclasses import dataclass

from controllers.core.price import Price
from controllers.pool.policy import Period

CALM_SECONDS = 45.0  # before the operator's limit returns: a rush often has lulls
LONGEST_ECHO = 30.0  # seconds after failures, in which a server may still work for those who left
ONWARD = 0.5  # the unrest of a move that goes on the same way; one that turns back adds 1


@dataclass
class Timers:
    """The seconds for which the pool has been calm, failing, stuck and so on."""

    calm: float = 0.0  # less the time in between that was not
    failing: float = 0.0  # without a break
    mostly_failing: float = 0.0  # less the time in between that was not
    echo: float = 0.0  # still to go
    stuck: float = 0.0  # with every slot taken, and no request ending
    unmoved: float = 0.0
    last_move: float = 0.0

    def advance(self, period: Period, is_calm: bool, is_failing: bool) -> None:
        seconds = period.seconds
        self.calm = min(max(self.calm + (seconds if is_calm else -seconds), 0), CALM_SECONDS)
        # Under a low limit, a short period may pass between one failure and the next.
        is_failing |= self.failing > 0 and period.is_full and not period.answers
        self.failing = self.failing + seconds if is_failing else 0
        self.mostly_failing = max(self.mostly_failing + (seconds if is_failing else -seconds), 0)
        self.echo = LONGEST_ECHO if is_failing else max(self.echo - seconds, 0)
        is_stuck = period.is_full and not period.ended
        self.stuck = self.stuck + seconds if is_stuck else 0
        self.unmoved += seconds

    def note_move(self, by: float, is_first: bool, price: Price) -> None:
        """The first move of an overload is a guess, so it and its mending cause no unrest."""
        if self.last_move and not is_first:
            price.note_unrest(1 if by * self.last_move < 0 else ONWARD)
        self.last_move = 0 if is_first else by
        if is_first:
            self.mostly_failing = 0.0
        self.calm = self.stuck = self.unmoved = 0
