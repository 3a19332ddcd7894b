"""Coordinates in which units stop mattering, and a gain is an elasticity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from controllers.arrays import Array
from controllers.control.knob_spec import Range
from controllers.core.tuning import Tuning
from controllers.shapes import SMALLEST_NUMBER

# Far past any real setting or reading; it keeps exp() finite.
LARGEST_COORDINATE = 50.0
# Of a size that is about 1: what is smaller comes from rounding.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Scale:
    """Turns one signal or knob into a model's coordinate, and back.

    With r = 1 + (value - origin) / unit, the coordinate is ln r while r ≥ bend. Below the bend it
    goes on along the tangent, so that every value has a coordinate. A bend of 1 stands for a scale
    that is linear throughout: r - 1. With a negative unit r falls as the value rises, and the
    coordinate is -ln r, so that it still rises with the value.
    """

    origin: float
    unit: float
    bend: float = 1.0

    @classmethod
    def logarithmic(cls, usual: float, offset: float) -> Self:
        """ln(value + offset × usual), counted from `usual`."""
        return cls(usual, usual * (1 + offset), offset / (1 + offset))

    @classmethod
    def of_goal(cls, goal: float, is_floor: bool, tuning: Tuning) -> Self:
        """For a signal with a positive goal. A floor just under 1 or 100 is taken to be on a
        share, such as of answers that succeed. What matters there is how much is missing."""
        offset = tuning.signal_offset
        for whole in (1, 100):
            if is_floor and whole * (1 - offset) < goal < whole:
                return cls(goal, (goal - whole) * (1 + offset), offset / (1 + offset))
        return cls.logarithmic(goal, offset)

    @classmethod
    def of_knob(cls, knob: Range, tuning: Tuning) -> Self:
        """Logarithmic, so that a step is a percentage, wherever the knob has a size to go by."""
        span, notch = knob.max - knob.min, knob.resolution or 0.0
        from_zero = tuning.notches_from_zero * notch
        if knob.min > max(knob.initial * ROUNDING, SMALLEST_NUMBER):
            offset = 0.0
        elif knob.min >= 0 and knob.initial > SMALLEST_NUMBER:
            offset = max(tuning.knob_offset * knob.initial, notch)
        elif knob.min >= 0 and 0 < from_zero < tuning.signal_offset * span:
            offset = from_zero  # or a fine knob with a wide range would begin with a leap
        else:  # from -1 to 1 about its middle
            return cls(knob.initial, span / 2 if span > SMALLEST_NUMBER else 1.0)
        unit = knob.initial + offset
        # The bend lies well under `min`, because a later spec may lower that.
        return cls(knob.initial, unit, tuning.signal_offset * (knob.min + offset) / unit)

    @property
    def is_linear(self) -> bool:
        return self.bend == 1

    @property
    def is_of_a_share(self) -> bool:
        return self.unit < 0

    def is_past_bend(self, value: float) -> bool:
        """Whether it has no logarithm here: it is negative, or a share over the whole."""
        return self.bend < 1 and 1 + (value - self.origin) / self.unit < self.bend - ROUNDING

    def to_model(self, value: float) -> float:
        relative = (value - self.origin) / self.unit
        if self.bend == 1:
            return relative
        ratio, bend = 1 + relative, self.bend
        logarithm = math.log(ratio) if ratio >= bend else math.log(bend) + ratio / bend - 1
        return -logarithm if self.unit < 0 else logarithm

    def to_user(self, coordinate: float) -> float:
        if self.bend == 1:
            return self.origin + self.unit * coordinate
        logarithm = -coordinate if self.unit < 0 else coordinate
        ratio = math.exp(min(logarithm, LARGEST_COORDINATE))
        if ratio < self.bend:
            ratio = self.bend * (1 + logarithm - math.log(self.bend))
        return self.origin + self.unit * (ratio - 1)

    def slope_at(self, value: float) -> float:
        """The user's units for one unit of the coordinate, near this value."""
        if self.bend == 1:
            return self.unit
        return abs(self.unit) * max(1 + (value - self.origin) / self.unit, self.bend)


class Scales:
    """Several `Scale`s at once, for a search: the last axis of an array has an entry for each.

    A quiet period uses `Scale` itself, because for a few numbers numpy is ten times slower.
    """

    def __init__(self, scales: Sequence[Scale]) -> None:
        self.origin, self.unit, self.bend = np.array([(s.origin, s.unit, s.bend) for s in scales]).T
        self.is_linear, self._sign = self.bend == 1, np.sign(self.unit)
        self._any_linear, self._bend_coordinate = self.is_linear.any(), np.log(self.bend)

    def to_model(self, values: Array) -> Array:
        relative = (values - self.origin) / self.unit
        curved = np.maximum(1 + relative, self.bend)
        logarithms = np.log(curved) + (1 + relative - curved) / curved
        return self._unless_linear(self._sign * logarithms, relative)

    def to_user(self, coordinates: Array) -> Array:
        logarithms = self._sign * coordinates
        curved = np.maximum(logarithms, self._bend_coordinate)
        ratio = np.exp(np.minimum(curved, LARGEST_COORDINATE)) * (1 + logarithms - curved)
        return self.origin + self.unit * self._unless_linear(ratio - 1, coordinates)

    def _unless_linear(self, curved: Array, linear: Array) -> Array:
        return np.where(self.is_linear, linear, curved) if self._any_linear else curved
