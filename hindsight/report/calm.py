"""The most that a server has borne with no overload, which a fixed setting must still allow."""

from typing import NamedTuple

import numpy as np

from controllers.arrays import Array, Mask
from hindsight.periods import Periods

# A queue builds up before an overload is declared, and drains after it.
CALM_DISTANCE = 30  # seconds
MINUTE = 60


class Calm(NamedTuple):
    """Either is NaN if there was no calm."""

    in_use: float  # workers, or requests in flight, as the mean of one period
    demand: float  # in the busiest minute

    @classmethod
    def of(cls, periods: Periods) -> "Calm":
        clock = periods.elapsed
        troubled = clock[periods.overloaded | periods.failing]
        begins = np.searchsorted(troubled, clock - CALM_DISTANCE)
        rows = begins == np.searchsorted(troubled, clock + CALM_DISTANCE, "right")
        most = np.fmax.reduce(workers_in_use(periods)[rows], initial=np.nan)
        return cls(float(most), busiest_minute(periods, periods.demand, rows))


def workers_in_use(periods: Periods) -> Array:
    if periods.kind == "pool":
        return periods.request("in_flight")
    return periods.request("signals", "saturation") * periods.request("knobs", "max_clients")


def busiest_minute(periods: Periods, values: Array, rows: Mask) -> float:
    """The highest mean over a minute of these periods, or NaN. One period is too noisy."""
    known = rows & ~np.isnan(values)
    if not (seconds := periods.seconds[known]).sum():
        return np.nan
    _, minute = np.unique((np.cumsum(seconds) - seconds) // MINUTE, return_inverse=True)
    lasted = np.bincount(minute, seconds)
    means = np.bincount(minute, values[known] * seconds) / np.fmax(lasted, 1e-9)
    return float(means[lasted >= min(lasted.max(), MINUTE) / 2].max())
