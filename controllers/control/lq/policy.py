"""What OFULQ and lazy PSRL share: the statistics, and replanning only when det V has grown."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.control.limits import Array
from controllers.control.lq.regression import Estimate, Regression
from controllers.control.policy import ControlPolicy, Move, Reading
from controllers.control.spec import ControlSpec
from controllers.shapes import LARGEST_NUMBER, SMALLEST_NUMBER, Json, Positive, Shape


class LqOptions(Shape):
    noise: Positive | None = Field(
        None, description="σ, in the signals' own units. Left out: estimated for each signal."
    )
    ridge: Positive | None = Field(
        None, description="λ, with signals and knobs scaled so that Q = R = I. Left out: σ²."
    )
    switching_factor: float = Field(
        2.0, ge=1, le=LARGEST_NUMBER, description="Replan when det V has grown by this factor."
    )


@dataclass
class LqState:
    # The coordinates of the statistics, fixed at creation: those in which Q = R = I then.
    signal_origin: Array
    signal_unit: Array
    knob_origin: Array
    knob_unit: Array
    regression: Regression
    noise: Array  # σ at the last replan; zero before the first
    gain: Array
    ridge: float = 0.0
    replan_above: float | None = None  # ln det V; None asks for a replan
    replans: int = 0
    fallbacks: int = 0  # replans that found no model to stabilise, and kept the last gain


class LqPolicy(ControlPolicy):
    """Plays u = -Kx, with x the signals less their targets and u the knobs less `initial`."""

    Options: ClassVar[type[LqOptions]] = LqOptions
    state: LqState

    def __init__(self, spec: ControlSpec) -> None:
        super().__init__(spec)
        self.options = self.Options.parse(spec.options)
        n, m = len(spec.signals), len(spec.knobs)
        # By default, crossing a knob's range costs as much as missing a target by its own size.
        full_miss = np.mean(self.weights * np.where(self.goals == 0, 1, self.goals) ** 2)
        given = np.array([knob.weight or 0.0 for knob in spec.knobs.values()])
        self.knob_weights = np.where(given > 0, given, full_miss / self.limits.span**2)
        self.state = LqState(
            signal_origin=self.goals,
            signal_unit=self.weights**-0.5,
            knob_origin=self.limits.initial,
            knob_unit=self.knob_weights**-0.5,
            regression=Regression.empty(n, n + m),
            noise=np.zeros(n),
            gain=np.zeros((m, n)),
        )

    @classmethod
    def objection(cls, spec: ControlSpec) -> tuple[str, str] | None:
        for name, signal in spec.signals.items():
            if signal.target is None:
                return f"signals.{name}.ceiling", "holds signals at targets, and has no ceilings"
        return None

    @abstractmethod
    def plan(self, estimate: Estimate, q: Array, r: Array, rng: Generator) -> Array | None:
        """The gain to play until the next replan, or None if there is no sound one."""

    def act(self, observation: Reading, rng: Generator) -> Move:
        state = self.state
        x = (observation.signals - self.goals) / state.signal_unit
        if state.replan_above is None or state.regression.log_det(state.ridge) > state.replan_above:
            self._replan(x, rng)
        worst = int(np.argmax(self.weights * (observation.signals - self.goals) ** 2))
        return Move(
            self.limits.initial + state.knob_unit * self.feedback(x, rng),
            self.describe_miss(worst, observation.signals),
        )

    def feedback(self, x: Array, rng: Generator) -> Array:
        return -self.state.gain @ x

    def learn(self, observation: Reading, action: Move, outcome: Reading) -> None:
        if not observation.complete:
            return
        state = self.state
        x = (observation.signals - state.signal_origin) / state.signal_unit
        u = (action.knobs - state.knob_origin) / state.knob_unit
        x_next = (outcome.signals - state.signal_origin) / state.signal_unit
        state.regression.add(np.concatenate([x, u]), x_next)

    def spec_changed(self) -> None:
        self.state.replan_above = None

    def _replan(self, x: Array, rng: Generator) -> None:
        state, regression = self.state, self.state.regression
        if self.options.noise:
            state.noise = self.options.noise / state.signal_unit
        elif state.noise.any():
            state.noise = regression.residual_noise(self._estimate())
        elif (size := math.sqrt(np.mean(x**2))) > SMALLEST_NUMBER:
            # With no residuals yet, the first miss is the only hint of the noise's size.
            state.noise = np.full_like(x, size)
        else:
            return

        estimate = self._estimate()
        q = np.diag(self.weights * state.signal_unit**2)
        r = np.diag(self.knob_weights * state.knob_unit**2)
        gain = self.plan(estimate, q, r, rng)
        state.replans += 1
        if gain is None:
            state.fallbacks += 1
        else:
            state.gain = gain
        state.ridge = estimate.ridge
        state.replan_above = estimate.log_det + math.log(self.options.switching_factor)

    def _estimate(self) -> Estimate:
        return self.state.regression.estimate(self.state.noise, self.options.ridge)

    def learned(self) -> Json:
        state, n = self.state, len(self.goals)
        summary: Json = {
            "transitions": state.regression.count,
            "replans": state.replans,
            "fallbacks": state.fallbacks,
        }
        if not state.noise.any():
            return summary
        units = np.concatenate([state.signal_unit, state.knob_unit])
        theta = state.signal_unit[:, None] * self._estimate().theta / units
        return summary | {
            "signals": self.signal_names,
            "knobs": self.knob_names,
            "A": theta[:, :n].tolist(),
            "B": theta[:, n:].tolist(),
            "K": (state.knob_unit[:, None] * state.gain / state.signal_unit).tolist(),
            "noise": (state.noise * state.signal_unit).tolist(),
        }
