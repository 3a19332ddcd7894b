"""Exponential backoff: after an attempt that failed, wait, and after each further one, longer."""

import math
from dataclasses import dataclass
from typing import NamedTuple


class Backoff(NamedTuple):
    """The n-th rest in a row lasts min(first × growth^(n - 1), longest)."""

    first: float
    growth: float
    longest: float


@dataclass
class Rest:
    """A time in which something is not tried again. Once it is over, its failure is slowly
    forgiven: the next rest shrinks toward the first, by a factor of e in the longest."""

    remaining: float = 0.0
    length: float = 0.0  # of the latest rest

    @property
    def is_on(self) -> bool:
        return self.remaining > 0

    def begin(self, backoff: Backoff, is_longer: bool = True) -> None:
        length = self.length * backoff.growth if is_longer else self.length
        self.remaining = self.length = min(max(length, backoff.first), backoff.longest)

    def end(self) -> None:
        """End it early. The next will still be longer."""
        self.remaining = 0.0

    def advance(self, time: float, backoff: Backoff) -> None:
        if self.remaining:
            self.remaining = max(self.remaining - time, 0.0)
        else:
            self.length *= math.exp(-time / backoff.longest)
