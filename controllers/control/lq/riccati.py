"""The optimal controller of a known system x' = Ax + Bu with cost x'Qx + u'Ru."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_discrete_are

from controllers.arrays import Array

# Relative to P. Sound solutions are near 1e-13, and those of an ill-posed problem are near 1.
RESIDUAL_TOLERANCE = 1e-6
# A closed loop nearer than this to the unit circle is stable in name only.
STABILITY_MARGIN = 1e-6


class Solution(NamedTuple):
    """The optimal cost and controller of one model, with K = (R + B'PB)⁻¹B'PA."""

    cost: Array  # P: the cost to go from x is x'Px
    gain: Array  # K: play u = -Kx


def solve(a: Array, b: Array, q: Array, r: Array) -> Solution | None:
    """The stabilising solution of P = Q + A'PA - A'PB(R + B'PB)⁻¹B'PA, or None.

    Every answer is checked, because solvers return wrong ones for models that are barely
    stabilisable, and learning policies propose such models all the time.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            p: Array = np.asarray(solve_discrete_are(a, b, q, r), dtype=float)
            k = np.linalg.solve(r + b.T @ p @ b, b.T @ p @ a).astype(float)
            closed_loop = a - b @ k
            residual = q + a.T @ p @ closed_loop - p
            stable = np.abs(np.linalg.eigvals(closed_loop)).max() < 1 - STABILITY_MARGIN
    except ValueError:
        return None
    if stable and np.abs(residual).max() <= RESIDUAL_TOLERANCE * np.abs(p).max():
        return Solution(p, k)
    return None


def solve_model(theta: Array, q: Array, r: Array) -> Solution | None:
    """Call `solve` for the model Θ = [A B]."""
    return solve(theta[:, : len(q)], theta[:, len(q) :], q, r)


def cost_gradient(theta: Array, solution: Solution) -> Array:
    """∂ trace P / ∂Θ = 2PMΣL', with L = [I; -K], closed loop M = ΘL and Σ = I + MΣM'."""
    n = len(theta)
    lift = np.vstack([np.eye(n), -solution.gain])
    closed_loop = theta @ lift
    # Σ = Σₖ MᵏM'ᵏ, doubling the number of terms each time round.
    covariance, power = np.eye(n), closed_loop
    for _ in range(int(-np.log2(STABILITY_MARGIN))):
        covariance = covariance + power @ covariance @ power.T
        power = power @ power
    return 2 * solution.cost @ closed_loop @ covariance @ lift.T
