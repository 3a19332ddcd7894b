"""Gaussian process regression of one signal: Rasmussen and Williams (2006), algorithm 2.1."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from controllers.arrays import Array

# The shapes to choose from: how far a knob's effect reaches, and its size beside the spread seen.
LENGTHS = (0.2, 0.4, 0.8, 1.6)
AMPLITUDES = (0.3, 0.8, 2.0)
# The log of the prior odds of each length. A few points always look smooth, or else like noise.
LENGTH_ODDS = (-1.0, 0.0, 0.0, -0.5)
TREND = 4.0  # amplitudes for each unit of a knob: if more was worse, then less is worth a try
LOAD_LENGTH = 0.8  # in the logarithm of the load
LOAD_SHARE = 0.25  # of the knobs' effect, which depends on the load
LOAD_EFFECT = 0.7  # the prior deviation of the load's own, as an elasticity
# Periods over which the knobs' effect is forgotten, and over which the whole signal drifts by about
# its noise, as it does under a load that nobody measures.
MEMORY, DRIFT_TIME = 20_000, 500
ROUGHNESS = 0.02  # of the amplitude: what no smooth function explains, such as a cliff's edge
LEVEL = 10.0  # times the amplitude: the signal's mean is as good as unknown


class Places(NamedTuple):
    knobs: Array  # a row for each place
    loads: Array
    times: Array


class Shape(NamedTuple):
    length: float
    amplitude: float


class Evidence(NamedTuple):
    places: Places
    means: Array
    counts: Array
    noise: float


class Posterior:
    def __init__(self, evidence: Evidence, shape: Shape) -> None:
        self.evidence, self.shape = evidence, shape
        places, means, counts, noise = evidence
        self._level = float(means.mean())
        self._load_effect = max(min(LOAD_EFFECT, 1000 * noise), float(means.std()))
        doubts = noise**2 / counts + (ROUGHNESS * shape.amplitude) ** 2
        covariance = self._kernel(places, places)
        covariance += np.diag(np.maximum(doubts, 1e-10 * covariance.max()))
        self._root = np.linalg.cholesky(covariance)
        self._whitened = self._solve(means - self._level)

    @property
    def log_likelihood(self) -> float:
        return float(-self._whitened @ self._whitened / 2 - np.log(self._root.diagonal()).sum())

    def at(self, places: Places) -> tuple[Array, Array]:
        """The mean at each place, and the covariance between them."""
        reach = self._solve(self._kernel(self.evidence.places, places))
        return self._level + self._whitened @ reach, self._kernel(places, places) - reach.T @ reach

    def _solve(self, right: Array) -> Array:
        return solve_triangular(self._root, right, lower=True, check_finite=False)

    def _kernel(self, a: Places, b: Places) -> Array:
        distance = math.sqrt(5) / self.shape.length * cdist(a.knobs, b.knobs)
        matern = (1 + distance + distance**2 / 3) * np.exp(-distance)
        load = np.exp(-(((a.loads[:, None] - b.loads) / LOAD_LENGTH) ** 2) / 2)
        apart = np.abs(a.times[:, None] - b.times)
        middle = self.evidence.places.knobs.mean(0)
        trend = TREND**2 * (a.knobs - middle) @ (b.knobs - middle).T
        of_knobs = (matern + trend) * (1 - LOAD_SHARE + LOAD_SHARE * load) * np.exp(-apart / MEMORY)
        return (
            self.shape.amplitude**2 * (of_knobs + LEVEL**2)
            + self._load_effect**2 * (np.outer(a.loads, b.loads) + LOAD_SHARE * load)
            + self.evidence.noise**2 * np.exp(-apart / DRIFT_TIME)
        )


def likeliest_shape(evidence: Evidence, least_amplitude: float) -> Shape:
    spread = float(np.ptp(evidence.means)) / 2
    amplitudes = sorted({max(share * spread, least_amplitude) for share in AMPLITUDES})
    odds = dict(zip(LENGTHS, LENGTH_ODDS, strict=True))
    return max(
        itertools.starmap(Shape, itertools.product(LENGTHS, amplitudes)),
        key=lambda shape: Posterior(evidence, shape).log_likelihood + odds[shape.length],
    )
