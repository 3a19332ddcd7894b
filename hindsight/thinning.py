"""Leaves out the points of a series that would not change its chart."""

import numpy as np

from controllers.arrays import Array, Mask
from controllers.shapes import Json


def extremes(time: Array, values: Array, buckets: int) -> Mask:
    """Keep the first, the last, the lowest and the highest point of each equal span of time.

    That is M4 (Jugel et al., VLDB 2014), which draws the same pixels as the whole series.
    """
    kept = np.full(len(time), len(time) <= buckets)
    if kept.all():
        return kept
    bucket = ((time - time[0]) / (time[-1] - time[0] or 1) * buckets).astype(int)
    firsts = np.flatnonzero(np.diff(bucket, prepend=-1))
    lengths = np.diff(firsts, append=len(time))
    kept[firsts] = kept[firsts + lengths - 1] = True
    for extreme in (np.fmin, np.fmax):
        reached = np.flatnonzero(values == np.repeat(extreme.reduceat(values, firsts), lengths))
        kept[reached[np.diff(bucket[reached], prepend=-1) > 0]] = True
    return kept


def steps(values: Array) -> Mask:
    """Keep every point whose value is new, and those on either side of a gap."""
    is_gap = np.isnan(values)
    is_new = np.append(True, (values[1:] != values[:-1]) & ~(is_gap[1:] & is_gap[:-1]))
    ends_a_line = np.append(is_gap[1:] & ~is_gap[:-1], True)
    return (is_new | ends_a_line)[: len(values)]


def as_json(time: Array, values: Array, kept: Mask) -> Json:
    numbers = values[kept]
    return {
        "times": time[kept].tolist(),
        "values": np.where(np.isfinite(numbers), numbers, None).tolist(),  # type: ignore[call-overload]
    }
