"""Gaussian process regression of one signal: Rasmussen and Williams (2006), algorithm 2.1."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtrs
from scipy.spatial.distance import cdist

from controllers.arrays import Array
from controllers.control.surface.tuning import SurfaceTuning
from controllers.core.scale import ROUNDING

UNKNOWN_MEAN = 10.0  # amplitudes: with this prior deviation, the signal's mean is as good as free


class Places(NamedTuple):
    """The settings and loads at which a signal was measured, or is to be predicted."""

    knobs: Array
    loads: Array


class KernelShape(NamedTuple):
    """How far a knob's effect reaches, and how large it is."""

    length: float
    amplitude: float


class Evidence:
    """One signal's records, and what follows from them for every shape, worked out once."""

    def __init__(
        self, places: Places, means: Array, counts: Array, noise: float, tuning: SurfaceTuning
    ) -> None:
        self.places, self.means, self.counts = places, means, counts
        self.noise, self.tuning = noise, tuning
        self.level = float(means.mean())
        self.load_effect = max(tuning.hinted_gain, float(means.std()))
        self.kernel = Kernel(self, places, places)


class Kernel:
    """The covariance between two sets of places, as a function of the shape:

    amplitude² × (Matérn 5/2 × likeness of the loads + unknown mean) + the load's own effect
    """

    def __init__(self, evidence: Evidence, a: Places, b: Places) -> None:
        load_share = evidence.tuning.load_share
        alike = load_share * np.exp(-((a.loads[:, None] - b.loads) ** 2))
        self._distance = cdist(a.knobs, b.knobs)
        self._shared_by_loads = 1 - load_share + alike
        self._of_load = evidence.load_effect**2 * (a.loads[:, None] * b.loads + alike)

    def __call__(self, shape: KernelShape) -> Array:
        distance = math.sqrt(5) / shape.length * self._distance
        matern = (1 + distance + distance**2 / 3) * np.exp(-distance)
        of_knobs = matern * self._shared_by_loads
        return shape.amplitude**2 * (of_knobs + UNKNOWN_MEAN**2) + self._of_load


class Posterior:
    """The process with one shape, given the evidence."""

    def __init__(self, evidence: Evidence, shape: KernelShape) -> None:
        self.evidence, self.shape = evidence, shape
        doubts = evidence.noise**2 / evidence.counts
        covariance = evidence.kernel(shape)
        covariance += np.diag(np.maximum(doubts, ROUNDING * covariance.max()))
        self._root = np.linalg.cholesky(covariance)
        self._whitened = self._solve(evidence.means - evidence.level)

    @property
    def log_likelihood(self) -> float:
        return float(-self._whitened @ self._whitened / 2 - np.log(self._root.diagonal()).sum())

    def at(self, places: Places) -> tuple[Array, Array]:
        """The mean at each place, and the covariance between them."""
        evidence = self.evidence
        reach = self._solve(Kernel(evidence, evidence.places, places)(self.shape))
        covariance = Kernel(evidence, places, places)(self.shape) - reach.T @ reach
        return evidence.level + self._whitened @ reach, covariance

    def _solve(self, right: Array) -> Array:
        # LAPACK itself, as scipy's checks take longer. It reads the transpose without a copy.
        return dtrtrs(self._root.T, right, trans=1)[0]


def likeliest_shape(evidence: Evidence, least_amplitude: float) -> KernelShape:
    """A few points always look smooth, or else like noise, so the logarithm of the length has a
    standard normal prior about the middle of `lengths`."""
    tuning, spread = evidence.tuning, float(np.ptp(evidence.means)) / 2
    amplitudes = sorted({max(share * spread, least_amplitude) for share in tuning.amplitudes})
    middle = math.sqrt(tuning.lengths[0] * tuning.lengths[-1])

    def log_posterior(shape: KernelShape) -> float:
        return Posterior(evidence, shape).log_likelihood - math.log(shape.length / middle) ** 2 / 2

    shapes = itertools.starmap(KernelShape, itertools.product(tuning.lengths, amplitudes))
    return max(shapes, key=log_posterior)
