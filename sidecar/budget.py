"""How often a server may be changed."""

import random
from dataclasses import dataclass

from sidecar.errors import Hold

# This share of the burst is kept for moves that relieve a broken ceiling.
RESERVED_SHARE = 0.25
# Hosts that see the same traffic would reload together. Each wait is up to this share longer.
JITTER = 0.5


@dataclass
class Spending:
    """How much of a `Budget` was used as of `counted_at`, a time on the wall clock.

    It is kept on disk, so that a restart forgets nothing.
    """

    used: float = 0.0
    counted_at: float = 0.0
    cool_down: float = 0.0  # seconds from `counted_at`


@dataclass(frozen=True)
class Budget:
    """A token bucket that allows `burst` changes at once, and `per_hour` in the long run.

        used now = max(used - per_hour * hours since it was counted, 0)

    A change is allowed once the last one's cool-down is over, if used now + 1 + reserve <= burst.
    There is no reserve for a change that relieves a broken ceiling. The checks raise `Hold`.
    """

    burst: int
    per_hour: float

    def check_cool_down(self, spending: Spending, now: float) -> None:
        # Were the clock set back, the wait would otherwise last until it caught up.
        spending.counted_at = min(spending.counted_at, now)
        if (left := spending.counted_at + spending.cool_down - now) > 0:
            raise Hold(f"cooling down for {left:.0f} s more after the last change")

    def check(self, spending: Spending, now: float, relieves: bool) -> None:
        self.check_cool_down(spending, now)
        reserve = 0 if relieves else int(self.burst * RESERVED_SHARE)
        if (short := self._used(spending, now) + 1 + reserve - self.burst) > 0:
            refill = f" for {60 * short / self.per_hour:.0f} more minutes" if self.per_hour else ""
            kept = "; the rest is kept for broken ceilings" if reserve else ""
            raise Hold(f"the budget of changes is spent{refill}{kept}")

    def spend(self, spending: Spending, now: float, cool_down: float, count: int = 1) -> Spending:
        # A change that costs a little less, at random, spreads out the hosts' refills too.
        used = self._used(spending, now) + count * (1 - random.uniform(0, JITTER) / self.burst)
        return Spending(used, now, cool_down * random.uniform(1, 1 + JITTER))

    def _used(self, spending: Spending, now: float) -> float:
        return max(spending.used - max(now - spending.counted_at, 0) * self.per_hour / 3600, 0)
