"""The settings as points, so that distance tells how alike two are, and the steps between them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from controllers.arrays import Array, Mask
from controllers.control.knob_spec import Knob
from controllers.control.limits import Limits
from controllers.control.surface.tuning import SurfaceTuning
from controllers.core.scale import ROUNDING, Scale, Scales


class SettingSpace:
    """One unit is a knob's whole range, or a factor of e² if the range is wider than that.

    A knob with only a few notches, such as on and off, is drawn together until a notch is one
    step. Names have no order, so each gets an axis of its own, and any two are one step apart.
    """

    def __init__(
        self, limits: Limits[Knob], is_unordered: Sequence[bool], tuning: SurfaceTuning
    ) -> None:
        self.limits, self.tuning = limits, tuning
        self.scales = Scales([Scale.of_knob(knob, tuning) for knob in limits.knobs])
        self.is_unordered = np.array(is_unordered)
        low, high = self.scales.to_model(np.array([limits.low, limits.high]))
        mean_notch = (high - low) * limits.resolution / limits.span
        self.units = np.maximum(np.clip(high - low, ROUNDING, 2), mean_notch / tuning.step)
        self._names = [(k, np.arange(limits.high[k] + 1)) for k in np.flatnonzero(is_unordered)]

    def points(self, settings: Array) -> Array:
        """The coordinates of these settings, a row for each."""
        ordered = self._along_knobs(settings) * ~self.is_unordered
        apart = self.tuning.step / math.sqrt(2)
        named = [apart * (settings[:, [knob]] == positions) for knob, positions in self._names]
        return np.hstack([ordered, *named]) if named else ordered

    def distances(self, settings: Array, setting: Array) -> Array:
        points = self.points(np.vstack([setting, settings]))
        return np.linalg.norm(points[1:] - points[0], axis=1)

    def has_untried_choice(self, settings: Array, tried: Array) -> Mask:
        """Whether each has a name, or a side of a switch, that is in none of the rows `tried`."""
        is_choice = self.is_unordered | (self.limits.span == self.limits.resolution)
        is_new = (settings[:, None, is_choice] != tried[:, is_choice]).all(1)
        return is_new.sum(1) > 0

    def logarithms(self, settings: Array) -> Array:
        """The logarithm of each knob that has a logarithmic scale, and zero for the others."""
        return self.scales.to_model(settings) * ~self.scales.is_linear

    def nearby(self, setting: Array, step: float, rng: Generator) -> Array:
        """Allowed settings within `step`, most of them nearly that far."""
        limits, count = self.limits, self.tuning.candidates
        directions = rng.standard_normal((count, len(setting)))
        lengths = step * np.sqrt(rng.random((count, 1)))
        lengths[::5] /= 5  # for when a long step is too risky
        moves = lengths * directions / np.linalg.norm(directions, axis=1, keepdims=True)
        change = self._setting_at(self._along_knobs(setting) + moves) - setting
        # A coarse knob may always take one notch, if it has a fair part in the move.
        takes_part = np.abs(moves) > step / 2 / math.sqrt(len(setting))
        notch = np.where(limits.resolution > 0, limits.resolution, 1.0)
        notches = np.maximum(np.floor(np.abs(change) / notch), takes_part)
        change = np.where(limits.resolution > 0, np.sign(moves) * notches * notch, change)
        settings = np.clip(setting + change, limits.low, limits.high)
        for knob, positions in self._names:
            others = rng.choice(positions[positions != setting[knob]], count)
            settings[:, knob] = np.where(takes_part[:, knob], others, setting[knob])
        return np.unique(settings, axis=0)

    def step_toward(self, setting: Array, goal: Array) -> Array:
        """The next setting on the way: at most a step, but at least a notch of each knob."""
        here, there = self._along_knobs(np.array([setting, goal]))
        way = (there - here) * ~self.is_unordered
        if (distance := float(np.linalg.norm(way))) <= self.tuning.step + ROUNDING:
            return goal
        change = self._setting_at(here + way * self.tuning.step / distance) - setting
        least = np.minimum(self.limits.resolution, np.abs(goal - setting))
        step = setting + np.sign(goal - setting) * np.maximum(np.abs(change), least)
        return np.where(self.is_unordered, goal, step)

    def _along_knobs(self, settings: Array) -> Array:
        return self.scales.to_model(settings) / self.units

    def _setting_at(self, point: Array) -> Array:
        return self.scales.to_user(point * self.units)
