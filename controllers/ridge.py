"""Ridge regression of outputs x on inputs z, from running sums alone.

The linear bandits and the linear-quadratic policies share it. The model is x = Θz + noise, and

    V = λI + Σzz'        Θ̂ = (Σxz')V⁻¹
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from controllers.arrays import Array
from controllers.shapes import SMALLEST_NUMBER

# With no noise at all, this share of each input's own size keeps V invertible.
LEAST_RIDGE = 1e-10


class Estimate(NamedTuple):
    """A fitted Θ̂ with its uncertainty. Under the posterior, row i of Θ is N(Θ̂ᵢ, σᵢ²V⁻¹)."""

    theta: Array  # Θ̂, a row for each output
    noise: Array  # σ for each output
    ridge: float  # λ
    whitener: Array  # W with W'W = V⁻¹
    log_det: float  # ln det V

    @property
    def information(self) -> float:
        """ln(det V / det λI), which measures how much the data has added to the prior."""
        return max(self.log_det - len(self.whitener) * math.log(self.ridge), 0.0)

    def upper_bounds(self, inputs: Array, radius: float) -> Array:
        """Return θ̂·z + radius × √(z'V⁻¹z) for each row z of `inputs`.

        That is the highest θ·z in the ellipsoid ‖θ - θ̂‖_V ≤ radius. It is for models with one
        output.
        """
        whitened = inputs.dot(self.whitener.T)  # on small arrays, dot is twice as quick as @
        return inputs.dot(self.theta[0]) + radius * np.sqrt(np.vecdot(whitened, whitened))

    def perturbed(self, offset: Array) -> Array:
        """Return Θ̂ + σ × offset × W, a draw from the posterior if `offset` is standard normal."""
        return self.theta + self.noise[:, None] * offset @ self.whitener


@dataclass
class Regression:
    """The sums from which a ridge estimate follows. Their size does not grow with the data.

    `zz` sums the outer products of the inputs, `xz` those of outputs and inputs, and `xx` the
    squares of each output. `count` is the number of observations.
    """

    zz: Array
    xz: Array
    xx: Array  # the diagonal only
    count: int = 0

    @classmethod
    def empty(cls, outputs: int, inputs: int) -> Self:
        return cls(np.zeros((inputs, inputs)), np.zeros((outputs, inputs)), np.zeros(outputs))

    def add(self, z: Array, x_next: Array) -> None:
        self.zz += z[:, None] * z
        self.xz += x_next[:, None] * z
        self.xx += x_next**2
        self.count += 1

    def log_det(self, ridge: float) -> float:
        """Return ln det V, for V = λI + Σzz'."""
        return float(np.linalg.slogdet(self._gram(ridge))[1])

    def estimate(self, noise: Array, ridge: float | None = None) -> Estimate:
        """Solve for Θ̂. By default λ = σ², which is a standard normal prior on each entry of Θ."""
        ridge = max(ridge or float(np.mean(noise**2)), SMALLEST_NUMBER**4)
        # LAPACK itself, as a bandit does this at every reward and numpy's checks take longer.
        root, failed = dpotrf(self._gram(ridge), lower=True)
        if failed:
            raise FloatingPointError("V is not positive definite")
        whitener = dtrtri(root, lower=True)[0]
        log_det = 2 * sum(map(math.log, root.diagonal().tolist()))
        return Estimate(self.xz.dot(whitener.T).dot(whitener), noise, ridge, whitener, log_det)

    def residual_noise(self, fit: Estimate) -> Array:
        """Estimate σ from the residuals of `fit`, whose own σ counts as one more observation."""
        squares = (
            self.xx - 2 * (fit.theta * self.xz).sum(1) + (fit.theta @ self.zz * fit.theta).sum(1)
        )
        fitted_parameters = np.trace(fit.whitener @ self.zz @ fit.whitener.T)
        freedom = max(self.count - fitted_parameters, 0.0)
        return np.sqrt((np.maximum(squares, 0) + fit.noise**2) / (freedom + 1))

    def _gram(self, ridge: float) -> Array:
        gram = self.zz.copy()
        gram.ravel()[:: len(gram) + 1] += np.maximum(LEAST_RIDGE * self.zz.diagonal(), ridge)
        return gram
