"""The classical baseline, for someone who has measured the server's gains."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.arrays import Array
from controllers.control.policy import ControlPolicy, Move, Reading, no_ceilings
from controllers.control.spec import ControlSpec
from controllers.shapes import Invalid, Json, Name, Number, Shape


class PiOptions(Shape):
    """The server's gains, and how hard to push against a miss."""

    gains: dict[Name, dict[Name, Number]] | None = Field(
        None,
        description="By signal and knob: the steady change in the signal for one unit of the knob. "
        "Left out: guessed from the hints.",
    )
    integral: float = Field(0.1, ge=0, le=2, description="The share of a miss cured each period.")
    proportional: float = Field(0.1, ge=0, le=10, description="The same, of a change in the miss.")


@dataclass
class PiState:
    """What the next move needs to know of the last period."""

    change: Array  # in the signals since the last reading
    remainder: Array  # what rounding took from the last move


class Pi(ControlPolicy):
    """A baseline: proportional-integral control through the inverse of gains that it is told."""

    Options = PiOptions
    state: PiState

    def __init__(self, spec: ControlSpec) -> None:
        super().__init__(spec)
        self.options = PiOptions.parse(spec.options)
        self.state = PiState(np.zeros(len(spec.signals)), np.zeros(len(spec.knobs)))
        # With only hints, crossing a knob's range is taken to move a signal by its target.
        gains = spec.hint_signs() * self.goal_sizes[:, None] / self.limits.span
        if self.options.gains is not None:
            gains = np.zeros_like(gains)
            for signal, row in self.options.gains.items():
                for knob, gain in row.items():
                    if signal not in spec.signals or knob not in spec.knobs:
                        raise Invalid(f"options.gains.{signal}.{knob}", "is not in the spec")
                    gains[self.signal_names.index(signal), self.knob_names.index(knob)] = gain
        importance, span = np.sqrt(self.weights) / self.goal_sizes, self.limits.span
        relative = (importance[:, None] * gains * span).round(12)
        self.inverse = span[:, None] * np.linalg.pinv(relative) * importance

    @classmethod
    def objection(cls, spec: ControlSpec) -> tuple[str, str] | None:
        return super().objection(spec) or no_ceilings(spec)

    def learn(self, observation: Reading, action: Move, outcome: Reading) -> None:
        self.state.change = np.nan_to_num(outcome.signals - observation.signals)

    def act(self, observation: Reading, rng: Generator) -> Move:
        if not self.inverse.any():
            return Move(observation.knobs, "holding: pi needs the gains option, or hints")
        # It moves from the knobs in force, so that a bound cannot wind the integral up.
        push = self.options.integral * (observation.signals - self.goals)
        push += self.options.proportional * self.state.change
        wanted = observation.knobs + self.state.remainder - self.inverse @ push
        half_step = self.limits.resolution / 2
        lost = wanted - self.limits.allowed(wanted, observation.knobs)
        self.state.remainder = lost.clip(-half_step, half_step)
        return Move(wanted, self.describe_worst_miss(observation.signals))

    def learned(self) -> Json:
        return {}
