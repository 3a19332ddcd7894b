"""The linear model of Apache in Diao, Gandhi, Hellerstein, Parekh and Tilbury (2002), as given in
Åström and Murray's Feedback Systems. It is in deviations from an operating point."""

from collections.abc import Collection, Iterable

import numpy as np

from controllers.arrays import Array
from controllers.shapes import Json

SIGNALS = ("cpu", "memory")
KNOBS = ("keep_alive", "max_clients")
OPERATING_SIGNALS = np.array([0.58, 0.55])
OPERATING_KNOBS = np.array([11.0, 600.0])

A = np.array([[0.54, -0.11], [-0.026, 0.63]])
B = 1e-4 * np.array([[-85, 4.4], [-2.5, 2.8]])
Q = np.diag([5.0, 1.0])
R = np.diag([1 / 50**2, 1 / 1000**2])


def by_name(gains: Array, signals: Iterable[str], knobs: Collection[str]) -> Json:
    """A matrix of signals × knobs, as the `gains` option of `pi` takes it."""
    rows = [dict(zip(knobs, row, strict=True)) for row in gains.tolist()]
    return dict(zip(signals, rows, strict=True))
