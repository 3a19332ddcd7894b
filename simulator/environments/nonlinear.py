"""A smooth nonlinear system that is linear in known features."""

import numpy as np
from pydantic import Field

from controllers.arrays import Array
from controllers.control.lq.smooth_psrl import GRID, SmoothOptions, best_actions
from controllers.shapes import Json, Shape
from simulator.environments.base import ControlEnvironment

STATES = SmoothOptions().span * GRID


def expected(x: Array, u: Array) -> Array:
    """Unstable at zero, and the knob loses its grip away from it."""
    return 0.4 * x + 0.8 * np.sin(x) + (0.6 + 0.3 * np.cos(x)) * u


class NonlinearParams(Shape):
    noise: float = Field(0.3, gt=0, le=1, description="σ of the process noise.")


class Nonlinear(ControlEnvironment):
    """x' = 0.4x + 0.8 sin x + (0.6 + 0.3 cos x)u + noise, at a cost of x² + u²."""

    Params = NonlinearParams

    def __init__(self, seed: int, params: Json) -> None:
        super().__init__(seed, params)
        self.noise = self.params.noise
        self.optimal = best_actions(expected, self.noise, STATES, STATES, q=1, r=1)
        self.x = np.full(2, self.rng.normal(0, self.noise))  # the learner's, and the optimal twin's
        self.observation = {"signals": {"x": float(self.x[0])}}
        self.controller = {
            "kind": "control",
            "policy": "smooth-psrl",
            "signals": {"x": {"target": 0}},
            "knobs": {"u": {"min": -4, "max": 4, "initial": 0, "weight": 1}},
        }

    def step(self, action: Json) -> float:
        u = np.array([action["u"], np.interp(self.x[1], STATES, self.optimal)])
        cost, optimal_cost = (self.x**2 + u**2).tolist()
        self.regret += cost - optimal_cost
        self.x = expected(self.x, u) + self.rng.normal(0, self.noise)
        self.observation = {"signals": {"x": float(self.x[0])}}
        return -cost
