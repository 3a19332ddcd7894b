"""The papers' problem: x' = Ax + Bu + noise, at a cost of x'Qx + u'Ru."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from controllers.arrays import Array
from controllers.control.lq import riccati
from controllers.shapes import Json, Shape
from simulator.environments import diao
from simulator.environments.base import ControlEnvironment

# The papers' knobs have no bounds. These are this many times the size at which u'Ru is 1.
UNBOUNDED = 1e6
# A diverging run stops growing here, so that its readings are still valid requests.
LARGEST_STATE = 1e9


class System(NamedTuple):
    """The matrices of a linear system with quadratic cost."""

    a: Array
    b: Array
    q: Array
    r: Array
    targets: dict[str, float]
    initial: dict[str, float]


SYSTEMS = {
    "apache": System(
        diao.A,
        diao.B,
        diao.Q,
        diao.R,
        dict(zip(diao.SIGNALS, diao.OPERATING_SIGNALS.tolist(), strict=True)),
        dict(zip(diao.KNOBS, diao.OPERATING_KNOBS.tolist(), strict=True)),
    ),
    "unstable": System(
        1.01 * np.eye(3) + 0.01 * (np.eye(3, k=1) + np.eye(3, k=-1)),
        np.eye(3),
        np.eye(3),
        np.eye(3),
        dict.fromkeys(["x1", "x2", "x3"], 0.0),
        dict.fromkeys(["u1", "u2", "u3"], 0.0),
    ),
}


class LqrParams(Shape):
    system: Literal["apache", "unstable"] = "apache"
    noise: float = Field(0.1, gt=0, le=1000, description="σ of the process noise.")


class Lqr(ControlEnvironment):
    """A linear system with quadratic cost. Regret is against the optimal controller."""

    Params = LqrParams

    def __init__(self, seed: int, params: Json) -> None:
        super().__init__(seed, params)
        self.system = system = SYSTEMS[self.params.system]
        optimal = riccati.solve(system.a, system.b, system.q, system.r)
        assert optimal is not None
        self.optimal_gain = optimal.gain
        self.targets = np.array(list(system.targets.values()))
        self.initial = np.array(list(system.initial.values()))
        self.x = self.optimal_x = self._noise()
        self.controller = {
            "kind": "control",
            "signals": {
                name: {"target": target, "weight": float(q)}
                for (name, target), q in zip(
                    system.targets.items(), system.q.diagonal(), strict=True
                )
            },
            "knobs": {
                name: {
                    "min": float(-UNBOUNDED / r**0.5),
                    "max": float(UNBOUNDED / r**0.5),
                    "initial": initial,
                    "weight": float(r),
                }
                for (name, initial), r in zip(
                    system.initial.items(), system.r.diagonal(), strict=True
                )
            },
        }
        self._observe()

    def step(self, action: Json) -> float:
        u = np.array([action[name] for name in self.system.initial]) - self.initial
        optimal_u = -self.optimal_gain @ self.optimal_x
        cost = self._cost(self.x, u)
        self.regret += cost - self._cost(self.optimal_x, optimal_u)
        a, b, noise = self.system.a, self.system.b, self._noise()
        self.x = (a @ self.x + b @ u + noise).clip(-LARGEST_STATE, LARGEST_STATE)
        self.optimal_x = a @ self.optimal_x + b @ optimal_u + noise
        self._observe()
        return -cost

    def steady_gains(self) -> Json:
        system = self.system
        gains = np.linalg.solve(np.eye(len(system.a)) - system.a, system.b).astype(float)
        return diao.by_name(gains, system.targets, system.initial)

    def _noise(self) -> Array:
        return self.params.noise * self.rng.standard_normal(len(self.targets))

    def _cost(self, x: Array, u: Array) -> float:
        return float(x @ self.system.q @ x + u @ self.system.r @ u)

    def _observe(self) -> None:
        signals = (self.targets + self.x).tolist()
        self.observation = {"signals": dict(zip(self.system.targets, signals, strict=True))}
