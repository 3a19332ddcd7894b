"""The rule of Kubernetes's horizontal autoscaler: scale a knob by how far its signal is out."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.control.policy import ControlPolicy, Move, Reading
from controllers.control.spec import ControlSpec
from controllers.shapes import Json, Shape

LARGEST_RATIO = 2.0  # the autoscaler, too, at most doubles in one step


class RatioOptions(Shape):
    """How far a signal may be from its goal with no move."""

    tolerance: float = Field(0.1, ge=0, le=1, description="A ratio this near 1 moves nothing.")


class Ratio(ControlPolicy):
    """A baseline: multiplies each knob by the ratio of a hinted signal to its goal."""

    Options = RatioOptions
    state = None

    def __init__(self, spec: ControlSpec) -> None:
        super().__init__(spec)
        self.options = RatioOptions.parse(spec.options)
        self.signs = spec.hint_signs()

    def act(self, observation: Reading, rng: Generator) -> Move:
        if not self.signs.any():
            return Move(observation.knobs, "holding: the ratio rule needs hints")
        ratios = 1 + (observation.signals - self.goals) / self.goal_sizes
        ratios = ratios.clip(1 / LARGEST_RATIO, LARGEST_RATIO)
        ratios[np.abs(ratios - 1) <= self.options.tolerance] = 1
        # As with several metrics in the autoscaler, a knob follows its highest signal.
        leader = np.where(self.signs != 0, ratios[:, None], 0).argmax(0)
        factors = ratios[leader] ** -self.signs[leader, np.arange(len(leader))]
        if (factors == 1).all():
            return Move(observation.knobs, "holding: the signals are within the tolerance")
        return Move(observation.knobs * factors, self.describe_worst_miss(observation.signals))

    def learn(self, observation: Reading, action: Move, outcome: Reading) -> None:
        """There is nothing to learn."""

    def learned(self) -> Json:
        return {}
