"""The measured load, in any unit, as a change that the model can explain signals with."""

import math
from dataclasses import dataclass

# Each period, the remembered peak sinks to this share: it halves in 70, as bursts come back.
PEAK_MEMORY = 0.99
# Of the peak. Added before the logarithm, so that one request more on an idle server is no surge.
LOAD_OFFSET = 0.05


@dataclass
class Demand:
    latest: float | None = None
    peak: float = 0.0

    def change_to(self, load: float) -> float:
        """The logarithm of the ratio of `load` to the latest load."""
        offset = LOAD_OFFSET * max(load, self.peak)
        if self.latest is None or offset == 0:
            return 0.0
        return math.log(load + offset) - math.log(self.latest + offset)

    def observe(self, load: float) -> float:
        """Remember the load, if there is one, and return its change."""
        if math.isnan(load):
            return 0.0
        change = self.change_to(load)
        self.latest, self.peak = load, max(load, self.peak * PEAK_MEMORY)
        return change
