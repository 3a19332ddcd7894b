"""The papers' problem: x is the signals less their targets, u the knobs less `initial`."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from controllers.arrays import Array
from controllers.control.policy import ControlPolicy, Move, Reading, no_ceilings
from controllers.control.spec import ControlSpec


@dataclass
class ScaledCoordinates:
    """The origins and units that turn signals into x and knobs into u: (value - origin) / unit.

    They are chosen at creation so that Q = R = I. They stay the same when the spec changes, so that
    the statistics gathered in them remain valid.
    """

    signal_origin: Array
    signal_unit: Array
    knob_origin: Array
    knob_unit: Array


class QuadraticPolicy(ControlPolicy):
    """The base of linear-quadratic policies. It converts readings to x, and u to knobs.

    A subclass writes `feedback` and `record`, and keeps `ScaledCoordinates` in `state.coordinates`.
    """

    state: Any

    def __init__(self, spec: ControlSpec) -> None:
        super().__init__(spec)
        # By default, crossing a knob's range costs as much as missing a target by its own size.
        full_miss = np.mean(self.weights * self.goal_sizes**2)
        given = np.array([knob.weight or 0.0 for knob in self.limits.knobs])
        self.knob_weights = np.where(given > 0, given, full_miss / self.limits.span**2)

    @classmethod
    def objection(cls, spec: ControlSpec) -> tuple[str, str] | None:
        return super().objection(spec) or no_ceilings(spec)

    @abstractmethod
    def feedback(self, x: Array, rng: Generator) -> Array:
        """Return the control u to apply in the state x."""

    @abstractmethod
    def record(self, x: Array, u: Array, x_next: Array) -> None:
        """Learn that the control u, applied in the state x, led to `x_next`."""

    def new_coordinates(self) -> ScaledCoordinates:
        return ScaledCoordinates(
            self.goals, self.weights**-0.5, self.limits.initial, self.knob_weights**-0.5
        )

    def costs(self) -> tuple[Array, Array]:
        """Return Q and R for the present spec, in the stored coordinates."""
        at = self.state.coordinates
        return np.diag(self.weights * at.signal_unit**2), np.diag(
            self.knob_weights * at.knob_unit**2
        )

    def act(self, observation: Reading, rng: Generator) -> Move:
        at = self.state.coordinates
        u = self.feedback((observation.signals - self.goals) / at.signal_unit, rng)
        knobs = self.limits.initial + at.knob_unit * u
        return Move(knobs, self.describe_worst_miss(observation.signals))

    def learn(self, observation: Reading, action: Move, outcome: Reading) -> None:
        if observation.complete:
            at = self.state.coordinates
            x, x_next = (
                np.array([observation.signals, outcome.signals]) - at.signal_origin
            ) / at.signal_unit
            self.record(x, (action.knobs - at.knob_origin) / at.knob_unit, x_next)

    def gain_in_user_units(self, gain: Array) -> list[list[float]]:
        """Convert the K of u = -Kx to units of each knob per unit of each signal."""
        at = self.state.coordinates
        return (at.knob_unit[:, None] * gain / at.signal_unit).tolist()
