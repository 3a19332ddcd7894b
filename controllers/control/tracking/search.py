"""Minimises a cost over a box, in a fixed and small number of vectorised calls."""

from collections.abc import Callable
from functools import cache
from itertools import combinations, product

import numpy as np

from controllers.control.limits import Array

# Each round tries every direction at each of these shares of its stride.
STRIDES = np.array([1.0, 0.5, 0.25, 0.125])
# Enough for six knobs to cross the box and then settle.
MOST_ROUNDS = 10
# Of the box's size: a finer move is lost in the noise.
SMALLEST_STRIDE = 0.1


@cache
def _pattern(dimensions: int) -> Array:
    """Steps along one axis or two: pairs follow the valleys where two knobs trade off."""
    axes = np.eye(dimensions)
    directions = [*axes, *-axes]
    for (a, b), (i, j) in product(combinations(axes, 2), product((1, -1), repeat=2)):
        directions.append(i * a + j * b)
    steps = (STRIDES[:, None, None] * np.array(directions)).reshape(-1, dimensions)
    return np.vstack([np.zeros(dimensions), steps])


def minimise(cost: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Pattern search from the point nearest zero. `cost` takes a row for each candidate."""
    steps = _pattern(len(low)) * np.maximum(-low, high)
    best, stride = np.zeros_like(low).clip(low, high), 1.0
    for _ in range(MOST_ROUNDS):
        candidates = (best + stride * steps).clip(low, high)
        index = int(np.argmin(cost(candidates)))
        best = candidates[index]
        if index == 0:
            if stride < SMALLEST_STRIDE:
                break
            stride *= STRIDES[-1] / 2
    return best
