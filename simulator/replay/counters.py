"""A running total, given where a rate is wanted."""

import re

import numpy as np

from controllers.arrays import Array
from controllers.shapes import Invalid

LEAST_RISES = 5  # traffic rises this often in a row by chance in one short file of 720
# A restart takes a counter to under half. A sum over servers falls by less when one restarts, but
# so does a rate, so such falls must be much rarer.
RISES_FOR_A_RESET, RISES_FOR_A_DIP = 4, 20
RATE = re.compile(r"(rate|increase|derivative)\b|per.?(s|min)|/[sm]\b|[rq]ps\b", re.IGNORECASE)
TOTAL = re.compile(r"_total\b|cumulative|counter|total.?accesses", re.IGNORECASE)


def is_a_counter(name: str, values: Array) -> bool:
    """Tell from values in order of time, and from the name that they have, with their unit.

    A steady counter and a ramp of rates are the same numbers, so only a name can tell them apart.
    """
    values = values[~np.isnan(values)]
    steps = np.diff(values)
    resets = (values[1:] < values[:-1] / 2).sum()
    rises, dips = (steps > 0).sum(), (steps < 0).sum() - resets
    if RATE.search(name) or rises < max(RISES_FOR_A_RESET * resets + RISES_FOR_A_DIP * dips, 1):
        return False
    if TOTAL.search(name):
        return True
    if rises < LEAST_RISES:
        return False
    why = "add --counter if it is one, or --no-counter if it is a rate or a count for each interval"
    raise Invalid(name, f"only rises, as a running total does; {why}")


def rates_of(name: str, seconds: Array, totals: Array) -> tuple[Array, str]:
    """Return the rise a second up to each row, and a sentence that says so.

    It is NaN for the first row, and after a fall, as a restart loses some of the count.
    """
    rates, known = np.full(len(totals), np.nan), np.flatnonzero(~np.isnan(totals))
    rises = np.diff(totals[known])
    rates[known[1:]] = np.where(rises < 0, np.nan, rises / np.diff(seconds[known]))
    resets = f" Resets left out: {count}." if (count := (rises < 0).sum()) else ""
    return rates, f" {name} is taken as a running total, and its rise a second is used.{resets}"
