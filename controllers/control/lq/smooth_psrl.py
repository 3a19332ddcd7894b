"""Lazy PSRL for x' = θ·φ(x, u) + noise, with known features φ, one signal and one knob.

The information in a step is M(x, u) = φφ', so V = λI + ΣM, and it draws again when det V has grown
(Abbasi-Yadkori and Szepesvári 2015). A drawn model is solved by value iteration on a grid.
"""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.arrays import Array
from controllers.control.lq.lazy import LazyOptions, LazyPolicy
from controllers.control.spec import ControlSpec
from controllers.ridge import Estimate, Regression
from controllers.shapes import Json, Positive

FUNCTIONS: dict[str, Callable[[Array], Array]] = {"sin": np.sin, "cos": np.cos, "tanh": np.tanh}
_FACTOR = rf"([xu]|({'|'.join(FUNCTIONS)})\([xu]\))"
Feature = Annotated[str, Field(pattern=rf"^{_FACTOR}(\*{_FACTOR}){{0,2}}$")]

# Odd, so that zero is on the grid. Between points, values and actions are interpolated.
GRID = np.linspace(-1, 1, 81)
MOST_SWEEPS = 100
SETTLED = 1e-5  # a sweep that changes the relative values by this share ends the iteration


class SmoothOptions(LazyOptions):
    """The options of `smooth-psrl`."""

    features: list[Feature] = Field(
        ["x", "sin(x)", "u", "u*cos(x)"],
        min_length=1,
        max_length=16,
        description="Products of up to three of x, u and their sin, cos or tanh.",
    )
    span: Positive = Field(4.0, description="It plans for |x| up to this, and for |u| as costly.")


def evaluate(features: list[str], x: Array, u: Array) -> Array:
    """Return the features φ(x, u), along a new last axis."""
    variables = dict(zip("xu", np.broadcast_arrays(x, u), strict=True))

    def factor(text: str) -> Array:
        return FUNCTIONS[text[:-3]](variables[text[-2]]) if "(" in text else variables[text]

    return np.stack([math.prod(map(factor, each.split("*"))) for each in features], axis=-1)


def best_actions(
    expect: Callable[[Array, Array], Array], noise: float, xs: Array, us: Array, q: float, r: float
) -> Array:
    """For each of `xs`, the action of least average cost, by relative value iteration."""
    following = expect(xs[:, None], us)
    cost = q * xs[:, None] ** 2 + r * us**2
    blur = np.exp(-0.5 * ((xs[:, None] - xs) / noise) ** 2)
    blur /= blur.sum(1, keepdims=True)
    values = np.zeros_like(xs)
    for _ in range(MOST_SWEEPS):
        total = cost + np.interp(following, xs, blur @ values)
        before, values = values, total.min(1) - total.min()
        if np.abs(values - before).max() <= SETTLED * values.max():
            break
    # The bottom of the parabola through the best action and its neighbours.
    best = total.argmin(1).clip(1, len(us) - 2)
    left, middle, right = (total[np.arange(len(xs)), best + step] for step in (-1, 0, 1))
    curvature = left - 2 * middle + right
    shift = np.divide(left - right, 2 * curvature, out=np.zeros_like(xs), where=curvature > 0)
    return us[best] + shift.clip(-1, 1) * (us[1] - us[0])


class SmoothPsrl(LazyPolicy):
    """Lazy PSRL for one signal and one knob, with a model that is linear in given features.

    At each replan it draws θ from N(θ̂, σ²V⁻¹). Its plan is the u, for each x on a grid, that gives
    the least average of qx² + ru² under that θ.
    """

    Options = SmoothOptions
    options: SmoothOptions

    def __init__(self, spec: ControlSpec) -> None:
        super().__init__(spec)
        self.state.regression = Regression.empty(1, len(self.options.features))
        self.state.plan = np.zeros_like(GRID)

    @classmethod
    def objection(cls, spec: ControlSpec) -> tuple[str, str] | None:
        if (len(spec.signals), len(spec.knobs)) != (1, 1):
            return "signals" if len(spec.signals) > 1 else "knobs", "takes one signal and one knob"
        return super().objection(spec)

    @property
    def grid(self) -> Array:
        return GRID * self.options.span / self.state.coordinates.signal_unit

    def features(self, x: Array, u: Array) -> Array:
        """Return φ for x and u, which are given in the scaled coordinates.

        φ is evaluated in the user's units and then scaled as the next x is, so that θ is in the
        user's units too.
        """
        at = self.state.coordinates
        return (
            evaluate(self.options.features, x * at.signal_unit, u * at.knob_unit) / at.signal_unit
        )

    def record(self, x: Array, u: Array, x_next: Array) -> None:
        self.state.regression.add(self.features(x, u)[0], x_next)

    def plan(self, estimate: Estimate, q: Array, r: Array, rng: Generator) -> Array | None:
        theta = estimate.perturbed(rng.standard_normal(estimate.theta.shape))[0]
        at, limits = self.state.coordinates, self.limits
        # The model is about the origin at creation, and the plan about today's target.
        x_shift = (self.goals - at.signal_origin) / at.signal_unit
        u_shift = (limits.initial - at.knob_origin) / at.knob_unit
        bounds = (np.array([limits.low, limits.high]) - limits.initial)[:, 0] / at.knob_unit
        us = np.interp(GRID, (-1, 1), self.grid[[0, -1]].clip(*bounds))
        return best_actions(
            lambda x, u: self.features(x + x_shift, u + u_shift) @ theta - x_shift,
            estimate.noise.item(),
            self.grid,
            us,
            q.item(),
            r.item(),
        )

    def follow_plan(self, x: Array, rng: Generator) -> Array:
        return np.interp(x, self.grid, self.state.plan)

    def describe_model(self, theta: Array) -> Json:
        return {"coefficients": dict(zip(self.options.features, theta[0].tolist(), strict=True))}
