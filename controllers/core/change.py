"""Tells noise from a change in the server, by how far readings are from what was expected."""

import math
from dataclasses import dataclass

from controllers.core.tuning import Tuning


def surprise_of(error: float, variance: float, tuning: Tuning) -> float:
    """An error of prediction in standard deviations, clipped so that an outlier does little."""
    surprise = error / math.sqrt(variance)
    return surprise if abs(surprise) < tuning.outlier else math.copysign(tuning.outlier, surprise)


@dataclass
class Noise:
    """A running estimate of the variance of one signal's noise, from clipped surprises s:

        variance ← variance × (1 + share / weight × (s² - 1))

    `share` is the part of the prediction's variance that is noise. Where the model's own doubt
    can explain a surprise, it says little about the noise.
    """

    variance: float
    weight: float = 1.0  # the readings that the estimate rests on

    @property
    def deviation(self) -> float:
        return math.sqrt(self.variance)

    def learn(self, surprise: float, predicted_variance: float, tuning: Tuning) -> None:
        share = self.variance / predicted_variance
        self.weight = min(self.weight + share, tuning.memory)
        estimate = self.variance * (1 + share / self.weight * (surprise * surprise - 1))
        self.variance = max(estimate, tuning.least_noise**2)


@dataclass
class ChangeDetector:
    """A two-sided cumulative sum (CUSUM) of clipped surprises s, with k = `ordinary_surprise`:

        rise ← max(rise + s - k, 0),   fall ← max(fall - s - k, 0)

    It fires once either has as much evidence as `surprises_in_a_row` outliers would give.
    """

    rise: float = 0.0
    fall: float = 0.0

    def fires_on(self, surprise: float, tuning: Tuning) -> bool:
        """Add a surprise to the evidence. After firing, it starts again from none."""
        slack = tuning.ordinary_surprise
        self.rise = max(self.rise + surprise - slack, 0.0)
        self.fall = max(self.fall - surprise - slack, 0.0)
        if max(self.rise, self.fall) < tuning.surprises_in_a_row * (tuning.outlier - slack):
            return False
        self.rise = self.fall = 0.0
        return True
