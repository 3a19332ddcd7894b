"""A running total, given where a rate is wanted."""

import re
from typing import NamedTuple

import numpy as np

from controllers.arrays import Array
from controllers.shapes import Invalid

LEAST_RISES = 5  # traffic rises this often in a row by chance in one short file of 720
# A restart takes a counter to under half. A sum over servers falls by less when one restarts, but
# so does a rate, so such falls must be much rarer.
RISES_FOR_A_RESET, RISES_FOR_A_DIP = 4, 20
RATE = re.compile(r"(rate|increase|derivative)\b|per.?(s|min)|/[sm]\b|[rq]ps\b", re.IGNORECASE)
TOTAL = re.compile(r"_total\b|cumulative|counter|total.?accesses", re.IGNORECASE)


class Demand(NamedTuple):
    """A column as rates. If it was a counter, each is for the interval that ends at its row."""

    rates: Array
    remark: str = ""  # for people
    was_a_counter: bool = False


def as_rates(name: str, seconds: Array, values: Array, counter: bool | None) -> Demand:
    """Take a column of demand, in order of time.

    A steady counter and a ramp of rates are the same numbers. So unless `counter` says which this
    is, its `name` has to, or it is refused.
    """
    if counter is None and (rises := _rises_of_a_counter(values)):
        if RATE.search(name) or (rises < LEAST_RISES and not TOTAL.search(name)):
            return Demand(values, f" {name} only rises; add --counter if it is a running total.")
        if not (counter := bool(TOTAL.search(name))):
            cure = "add --counter if it is one, or --no-counter if it is a ramp of rates"
            raise Invalid(name, f"only rises, as a running total does; {cure}")
    return _differenced(name, seconds, values) if counter else Demand(values)


def _rises_of_a_counter(values: Array) -> int:
    """Return how often the values rise, or 0 if they fall too often for a counter."""
    values = values[~np.isnan(values)]
    steps = np.diff(values)
    resets = (values[1:] < values[:-1] / 2).sum()
    rises, dips = int((steps > 0).sum()), (steps < 0).sum() - resets
    return rises if rises >= RISES_FOR_A_RESET * resets + RISES_FOR_A_DIP * dips else 0


def _differenced(name: str, seconds: Array, totals: Array) -> Demand:
    """The first row has no rate, and nor has one after a fall, as a restart loses some counts."""
    rates, known = np.full(len(totals), np.nan), np.flatnonzero(~np.isnan(totals))
    rises = np.diff(totals[known])
    rates[known[1:]] = np.where(rises < 0, np.nan, rises / np.diff(seconds[known]))
    resets = f" Resets left out: {count}." if (count := (rises < 0).sum()) else ""
    remark = f" {name} is taken as a running total, and its rise a second is used.{resets}"
    return Demand(rates, remark, was_a_counter=True)
