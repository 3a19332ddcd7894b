"""OFULQ: Abbasi-Yadkori and Szepesvári, "Regret bounds for the adaptive control of linear
quadratic systems", COLT 2011."""

import math
from typing import Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.arrays import Array
from controllers.control.lq import riccati
from controllers.control.lq.lazy import LazyOptions, LazyPolicy
from controllers.ridge import Estimate
from controllers.shapes import Positive

# trace P is not convex in Θ, so the descent starts from the estimate and from random models.
RANDOM_STARTS = 2
# Each step costs a Riccati solve, and the gain has stopped changing long before the last.
MOST_STEPS = 25
# A descent ends when its step is this share of the radius, or gains this share of the cost.
SMALLEST_STEP = 0.01
SMALLEST_GAIN = 1e-4


class OfulqOptions(LazyOptions):
    """The options of `ofulq`."""

    radius: Positive | Literal["theorem"] = Field(
        2.0, description='Of the confidence ellipsoid, in units of σ; or "theorem".'
    )
    delta: float = Field(0.05, gt=0, lt=1, description="δ in the theorem's radius.")
    norm_bound: Positive = Field(2.0, description="S ≥ ‖Θ‖ in the theorem's radius.")


def theorem_radius(estimate: Estimate, delta: float, norm_bound: float) -> float:
    """Theorem 1, nσ√(2 ln(det(V)^½ det(λI)^-½ / δ)) + √λ S, in units of σ."""
    bias = math.sqrt(estimate.ridge / np.mean(estimate.noise**2)) * norm_bound
    return len(estimate.theta) * math.sqrt(estimate.information - 2 * math.log(delta)) + bias


def most_optimistic(
    estimate: Estimate, radius: float, q: Array, r: Array, rng: Generator
) -> riccati.Solution | None:
    """Search the confidence ellipsoid for the model with the least trace P, and solve it.

    The search is local. It returns None if none of its starting models can be stabilised.
    """
    starts = [np.zeros_like(estimate.theta)]
    for _ in range(RANDOM_STARTS):
        direction = rng.standard_normal(estimate.theta.shape)
        starts.append(radius * direction / np.linalg.norm(direction))
    found = [_descend(estimate, radius, start, q, r) for start in starts]
    return min(filter(None, found), key=lambda solution: solution.cost.trace(), default=None)


def _descend(
    estimate: Estimate, radius: float, offset: Array, q: Array, r: Array
) -> riccati.Solution | None:
    """Projected gradient descent, in whitened coordinates where the ellipsoid is a ball."""
    best = riccati.solve_model(estimate.perturbed(offset), q, r)
    if best is None:
        return None
    step = radius
    for _ in range(MOST_STEPS):
        gradient = riccati.cost_gradient(estimate.perturbed(offset), best)
        gradient = estimate.noise[:, None] * gradient @ estimate.whitener.T
        slope = np.linalg.norm(gradient)
        if slope == 0 or step < SMALLEST_STEP * radius:
            break
        trial = offset - step * gradient / slope
        trial *= radius / max(float(np.linalg.norm(trial)), radius)
        solution = riccati.solve_model(estimate.perturbed(trial), q, r)
        if solution is None or solution.cost.trace() >= best.cost.trace():
            step /= 2
            continue
        gained = 1 - solution.cost.trace() / best.cost.trace()
        offset, best = trial, solution
        if gained < SMALLEST_GAIN:
            break
    return best


class Ofulq(LazyPolicy):
    """Plays the best linear controller of the most favourable model that fits the data.

    At each replan it seeks the Θ with the least trace P(Θ), which stands for the average cost,
    subject to ‖(Θ - Θ̂) / σ‖_V ≤ radius. It then plays u = -Kx with that model's optimal gain.
    """

    Options = OfulqOptions
    options: OfulqOptions

    def plan(self, estimate: Estimate, q: Array, r: Array, rng: Generator) -> Array | None:
        radius = self.options.radius
        if radius == "theorem":
            radius = theorem_radius(estimate, self.options.delta, self.options.norm_bound)
        solution = most_optimistic(estimate, radius, q, r, rng)
        return solution.gain if solution else None
