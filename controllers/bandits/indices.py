"""Scores for arms with rewards in [0, 1]. An arm that was never tried scores infinity."""

import math

import numpy as np

from controllers.arrays import Array


def ucb1(totals: Array, counts: Array) -> Array:
    """mean + √(2 ln t / n): Auer, Cesa-Bianchi and Fischer (2002), Figure 1."""
    tried = np.maximum(counts, 1)
    index = totals / tried + np.sqrt(2 * math.log(max(counts.sum(), 1)) / tried)
    return np.where(counts > 0, index, np.inf)
