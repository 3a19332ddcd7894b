"""Ridge regression of the next state x' on z = (x, u), from sums alone."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from controllers.arrays import Array

# With no noise at all, this share of the data's own size keeps V invertible.
LEAST_RIDGE = 1e-10


class Estimate(NamedTuple):
    theta: Array  # Θ̂, a row for each signal
    noise: Array  # σ for each signal
    ridge: float  # λ
    whitener: Array  # W with W'W = V⁻¹
    log_det: float  # ln det V

    def perturbed(self, offset: Array) -> Array:
        """The model at `offset` from Θ̂, in coordinates where the posterior is standard normal."""
        return self.theta + self.noise[:, None] * offset @ self.whitener


@dataclass
class Regression:
    zz: Array
    xz: Array
    xx: Array  # the diagonal only
    count: int = 0

    @classmethod
    def empty(cls, outputs: int, inputs: int) -> Self:
        return cls(np.zeros((inputs, inputs)), np.zeros((outputs, inputs)), np.zeros(outputs))

    def add(self, z: Array, x_next: Array) -> None:
        self.zz += np.outer(z, z)
        self.xz += np.outer(x_next, z)
        self.xx += x_next**2
        self.count += 1

    def log_det(self, ridge: float) -> float:
        """ln det V, for V = λI + Σzz'."""
        return float(np.linalg.slogdet(self.zz + ridge * np.eye(len(self.zz)))[1])

    def estimate(self, noise: Array, ridge: float | None = None) -> Estimate:
        """λ is σ² unless given, which is a standard normal prior on each entry of Θ."""
        ridge = max(ridge or float(np.mean(noise**2)), LEAST_RIDGE * float(self.zz.max()))
        root = np.linalg.cholesky(self.zz + ridge * np.eye(len(self.zz)))
        whitener = np.linalg.inv(root)
        log_det = 2 * float(np.log(root.diagonal()).sum())
        return Estimate(self.xz @ whitener.T @ whitener, noise, ridge, whitener, log_det)

    def residual_noise(self, fit: Estimate) -> Array:
        """σ from the residuals of `fit`, whose own σ counts as one more observation."""
        squares = (
            self.xx - 2 * (fit.theta * self.xz).sum(1) + (fit.theta @ self.zz * fit.theta).sum(1)
        )
        fitted_parameters = np.trace(fit.whitener @ self.zz @ fit.whitener.T)
        freedom = max(self.count - fitted_parameters, 0.0)
        return np.sqrt((np.maximum(squares, 0) + fit.noise**2) / (freedom + 1))
