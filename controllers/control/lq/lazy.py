"""What the model-based policies share: the regression, and replanning only when det V has grown."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.arrays import Array
from controllers.control.lq.feedback import QuadraticPolicy, ScaledCoordinates
from controllers.control.spec import ControlSpec
from controllers.ridge import Estimate, Regression
from controllers.shapes import LARGEST_NUMBER, SMALLEST_NUMBER, Json, Positive, Shape


class LazyOptions(Shape):
    """The options that all linear-quadratic policies with a model share."""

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
class LazyState:
    """The regression of the dynamics, the plan in force, and when that is to be renewed."""

    coordinates: ScaledCoordinates
    regression: Regression
    noise: Array  # σ at the last replan; zero before the first
    plan: Array
    ridge: float = 0.0
    replan_above: float | None = None  # ln det V; None asks for a replan
    replans: int = 0
    fallbacks: int = 0  # replans that found nothing sound, and kept the last plan


class LazyPolicy(QuadraticPolicy):
    """The base of policies that estimate the dynamics, and plan again only now and then.

    It regresses the next x on z = (x, u), and calls `plan` whenever det V has grown by
    `switching_factor`, where V = λI + Σzz'. Unless a subclass says otherwise, a plan is the gain K
    of u = -Kx.
    """

    Options: ClassVar[type[LazyOptions]] = LazyOptions
    state: LazyState

    def __init__(self, spec: ControlSpec) -> None:
        super().__init__(spec)
        self.options = self.Options.parse(spec.options)
        n, m = len(spec.signals), len(spec.knobs)
        self.state = LazyState(
            self.new_coordinates(), Regression.empty(n, n + m), np.zeros(n), np.zeros((m, n))
        )

    @abstractmethod
    def plan(self, estimate: Estimate, q: Array, r: Array, rng: Generator) -> Array | None:
        """Return what to follow until the next replan, or None to keep the last plan."""

    def follow_plan(self, x: Array, rng: Generator) -> Array:
        return -self.state.plan @ x

    def replan_is_due(self) -> bool:
        state = self.state
        return (
            state.replan_above is None or state.regression.log_det(state.ridge) > state.replan_above
        )

    def feedback(self, x: Array, rng: Generator) -> Array:
        if self.replan_is_due():
            self._replan(x, rng)
        return self.follow_plan(x, rng)

    def record(self, x: Array, u: Array, x_next: Array) -> None:
        self.state.regression.add(np.concatenate([x, u]), x_next)

    def spec_changed(self) -> None:
        self.state.replan_above = None

    def _replan(self, x: Array, rng: Generator) -> None:
        state = self.state
        if self.options.noise:
            state.noise = self.options.noise / state.coordinates.signal_unit
        elif state.noise.any():
            state.noise = state.regression.residual_noise(self._estimate())
        elif (size := math.sqrt(np.mean(x**2))) > SMALLEST_NUMBER:
            # With no residuals yet, the first miss is the only hint of the noise's size.
            state.noise = np.full_like(x, size)
        else:
            return

        estimate = self._estimate()
        plan = self.plan(estimate, *self.costs(), rng)
        state.replans += 1
        if plan is None:
            state.fallbacks += 1
        else:
            state.plan = plan
        state.ridge = estimate.ridge
        state.replan_above = estimate.log_det + math.log(self.options.switching_factor)

    def _estimate(self) -> Estimate:
        return self.state.regression.estimate(self.state.noise, self.options.ridge)

    def describe_model(self, theta: Array) -> Json:
        at, n = self.state.coordinates, len(theta)
        theta = at.signal_unit[:, None] * theta / np.concatenate([at.signal_unit, at.knob_unit])
        return {
            "signals": self.signal_names,
            "knobs": self.knob_names,
            "A": theta[:, :n].tolist(),
            "B": theta[:, n:].tolist(),
            "K": self.gain_in_user_units(self.state.plan),
        }

    def explain(self) -> list[str]:
        effects = np.array(self.learned().get("B", [])).T
        return [
            f"1 more {knob}, one period later: "
            + ", ".join(
                f"{abs(effect):.2g} {'more' if effect > 0 else 'less'} {signal}"
                for signal, effect in zip(self.signal_names, row, strict=True)
            )
            for knob, row in zip(self.knob_names, effects, strict=False)
        ]

    def learned(self) -> Json:
        state = self.state
        summary: Json = {
            "transitions": state.regression.count,
            "replans": state.replans,
            "fallbacks": state.fallbacks,
        }
        if state.noise.any():
            summary["noise"] = (state.noise * state.coordinates.signal_unit).tolist()
            summary |= self.describe_model(self._estimate().theta)
        return summary
