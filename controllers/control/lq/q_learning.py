"""Policy iteration on a quadratic Q-function: Bradtke, Ydstie and Barto, "Adaptive linear quadratic
control using policy iteration", 1994. Their least squares is biased by noise, so this uses LSTD."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.arrays import Array
from controllers.control.lq.feedback import QuadraticPolicy, ScaledCoordinates
from controllers.control.spec import ControlSpec
from controllers.shapes import Json, Positive, Shape

# The most signals and knobs together. The statistics grow as the fourth power of their number.
LARGEST_DIMENSION = 14


class QLearningOptions(Shape):
    """The options of the control policy `q-learning`."""

    dither: Positive = Field(0.15, description="The noise added, as a multiple of the usual miss.")
    batch: int = Field(1000, ge=10, le=10**9, description="Steps between improvements.")
    discount: float = Field(0.9, gt=0, lt=1, description="γ.")


@dataclass
class QLearningState:
    """The gain in force, and the least-squares sums of the batch that is evaluating it."""

    coordinates: ScaledCoordinates
    gain: Array
    matrix: Array  # Σ φ(φ - γφ')ᵀ over this batch
    vector: Array  # Σ φ × cost
    mean_square_miss: float = 0.0  # over the first batch, so that dither cannot feed on itself
    transitions: int = 0
    fallbacks: int = 0


def _features(z: Array) -> Array:
    """The products zᵢzⱼ, and a constant for the cost of the noise."""
    return np.append(np.outer(z, z)[np.triu_indices(len(z))], 1)


class QLearning(QuadraticPolicy):
    """A baseline: learns no model, only the cost of each action, and explores by dithering.

    It plays u = -Kx plus noise, and models the discounted cost as z'Hz + c, for z = (x, u). After
    each batch it finds the weights w, which hold H and c, and improves the gain:

        Σ φ(φ - γφ')ᵀ w = Σ φ × cost        K = H_uu⁻¹ H_ux

    Here φ is `_features` of z, and φ' is the same for the next x with its u = -Kx. If H is not
    positive definite, K stays as it is.
    """

    Options = QLearningOptions
    state: QLearningState

    def __init__(self, spec: ControlSpec) -> None:
        super().__init__(spec)
        self.options = QLearningOptions.parse(spec.options)
        n, m = len(spec.signals), len(spec.knobs)
        size = len(_features(np.zeros(n + m)))
        self.state = QLearningState(
            self.new_coordinates(), np.zeros((m, n)), np.zeros((size, size)), np.zeros(size)
        )

    @classmethod
    def objection(cls, spec: ControlSpec) -> tuple[str, str] | None:
        if len(spec.signals) + len(spec.knobs) > LARGEST_DIMENSION:
            return "signals", f"takes at most {LARGEST_DIMENSION} signals and knobs in all"
        return super().objection(spec)

    def feedback(self, x: Array, rng: Generator) -> Array:
        size = self.options.dither * math.sqrt(self.state.mean_square_miss)
        return -self.state.gain @ x + size * rng.standard_normal(len(self.knob_names))

    def record(self, x: Array, u: Array, x_next: Array) -> None:
        state, (q, r) = self.state, self.costs()
        now = _features(np.concatenate([x, u]))
        then = _features(np.concatenate([x_next, -state.gain @ x_next]))
        state.matrix += np.outer(now, now - self.options.discount * then)
        state.vector += now * (x @ q @ x + u @ r @ u)
        state.transitions += 1
        if state.transitions <= self.options.batch:
            state.mean_square_miss += (
                float(np.mean(x**2)) - state.mean_square_miss
            ) / state.transitions
        if state.transitions % self.options.batch == 0:
            self._improve()

    def _improve(self) -> None:
        state, (m, n) = self.state, self.state.gain.shape
        upper = np.zeros((n + m, n + m))
        upper[np.triu_indices(n + m)] = np.linalg.lstsq(state.matrix, state.vector)[0][:-1]
        h = (upper + upper.T) / 2
        if np.linalg.eigvalsh(h).min() > 0:
            state.gain = np.linalg.lstsq(h[n:, n:], h[n:, :n])[0].astype(float)
        else:
            state.fallbacks += 1  # no cost can be negative, so this estimate is noise
        state.matrix, state.vector = np.zeros_like(state.matrix), np.zeros_like(state.vector)

    def learned(self) -> Json:
        state = self.state
        return {
            "transitions": state.transitions,
            "fallbacks": state.fallbacks,
            "K": self.gain_in_user_units(state.gain),
        }
