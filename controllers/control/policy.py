"""What a policy of the `control` kind sees and says."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from controllers.arrays import Array
from controllers.control.limits import Limits
from controllers.control.spec import ControlSpec
from controllers.policy import Policy


@dataclass(frozen=True)
class Reading:
    """One period, in the user's units and the spec's order. NaN marks a missing number."""

    signals: Array
    knobs: Array  # in force while the signals were measured
    load: float = np.nan
    followed: bool = True  # whether `knobs` is what the controller last advised

    @property
    def complete(self) -> bool:
        return not np.isnan(self.signals).any()


@dataclass(frozen=True)
class Move:
    knobs: Array
    reason: str = ""


class ControlPolicy(Policy[ControlSpec, Reading, Move, Reading]):
    """`act` is given complete readings only, and so is the outcome of `learn`.

    The action that `learn` is given holds the knobs that were in force, whatever was advised.
    A move may ask for any value: the controller applies the limits.
    """

    optimises: ClassVar[bool] = False  # whether it can minimize or maximize a signal

    def __init__(self, spec: ControlSpec) -> None:
        self.signal_names = list(spec.signals)
        self.knob_names = list(spec.knobs)
        self.goals = np.array([signal.goal for signal in spec.signals.values()])
        self.goal_sizes = np.where(self.goals == 0, 1.0, np.abs(self.goals))
        self.weights = np.array([signal.weight for signal in spec.signals.values()])
        self.is_ceiling = np.array([s.ceiling is not None for s in spec.signals.values()])
        self.senses = np.array([float(signal.sense) for signal in spec.signals.values()])
        self.limits = Limits(spec.knobs.values())

    @classmethod
    def objection(cls, spec: ControlSpec) -> tuple[str, str] | None:
        for name, signal in spec.signals.items():
            if signal.sense and not cls.optimises:
                (way,) = signal.aim
                return f"signals.{name}.{way}", f"cannot {way} a signal"
        return None

    @property
    def unreachable(self) -> bool:
        """Whether it has given up on a goal."""
        return False

    def relative_misses(self, signals: Array) -> Array:
        misses = (signals - self.goals) / self.goal_sizes * (self.senses == 0)
        return np.where(self.is_ceiling, np.maximum(misses, 0), misses)

    def describe_worst_miss(self, signals: Array) -> str:
        worst = np.argmax(self.weights * self.relative_misses(signals) ** 2)
        return self.describe_miss(int(worst), signals)

    def describe_miss(self, index: int, signals: Array) -> str:
        """For example "cpu is 0.13 over its target"."""
        name, miss = self.signal_names[index], signals[index] - self.goals[index]
        goal = "ceiling" if self.is_ceiling[index] else "target"
        if miss == 0:
            return f"{name} is at its {goal}"
        return f"{name} is {abs(miss):.3g} {'over' if miss > 0 else 'under'} its {goal}"


def no_ceilings(spec: ControlSpec) -> tuple[str, str] | None:
    """The objection of a policy that knows only targets."""
    for name, signal in spec.signals.items():
        if signal.ceiling is not None:
            return f"signals.{name}.ceiling", "holds signals at targets, and has no ceilings"
    return None
