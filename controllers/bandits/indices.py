"""Scores for arms, from their statistics. Every arm given has at least one reward."""

import math

import numpy as np
from scipy.special import rel_entr

from controllers.arrays import Array

BISECTIONS = 16  # to within 2⁻¹⁶, far under the gap between any two arms that matters


def ucb1(means: Array, counts: Array, total: float, width: float = 1.0) -> Array:
    """mean + √(2 ln t / n): Auer, Cesa-Bianchi and Fischer (2002), Figure 1."""
    return means + np.sqrt(2 * width**2 * math.log(total) / counts)


def bernoulli_divergence(p: Array, q: Array | float) -> Array:
    """kl(p, q) = p ln(p/q) + (1 - p) ln((1 - p)/(1 - q))."""
    return np.asarray(rel_entr(p, q) + rel_entr(1 - p, 1 - q), dtype=float)


def kl_ucb(means: Array, counts: Array, total: float) -> Array:
    """The largest q with n·kl(mean, q) ≤ ln t: Garivier and Cappé (2011), with c = 0."""
    allowed, low, step = math.log(total) / counts, means, 1 - means
    for _ in range(BISECTIONS):
        step = step / 2
        low = low + step * (bernoulli_divergence(means, low + step) <= allowed)
    return low


def gittins(means: Array, deviations: Array, counts: Array, steps_left: float) -> Array:
    """Brezzi and Lai's (2002) approximation, mean + √v ψ(v / cσ²), with v = σ² / n.

    The discount is 1 - 1 / steps_left, and c is minus its logarithm.
    """
    if steps_left <= 1:
        return means
    s = 1 / (counts * -math.log1p(-1 / steps_left))
    root, large = np.sqrt(s), np.log(np.maximum(s, 15))
    psi = np.select(
        [s <= 0.2, s <= 1, s <= 5, s <= 15],
        [root / math.sqrt(2), 0.49 - 0.11 / root, 0.63 - 0.26 / root, 0.77 - 0.58 / root],
        np.sqrt(2 * large - np.log(large) - math.log(16 * math.pi)),
    )
    return means + deviations / np.sqrt(counts) * psi


def hoeffding(counts: Array, delta: float) -> Array:
    """√(ln(2n(n + 1)/δ) / 2n), the half-width of an interval for a mean of rewards in [0, 1].

    With a chance of 1 - δ, it holds at every n at once.
    """
    return np.sqrt(np.log(2 * counts * (counts + 1) / delta) / (2 * counts))
