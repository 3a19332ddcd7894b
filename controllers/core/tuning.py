"""The constants of the shared rules."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """A policy's constants. Its own subclass adds more, and may give these other values.

    They are no options: users cannot set them, and they are not stored. An ablation passes other
    values to `registry.create`. Times are in the policy's unit, which is periods or seconds.
    """

    # A reading this many times larger than any that is usual waits for a second one.
    wild_factor: float = 4.0
    # Readings over which a usual size or a noise is averaged: steady, yet following the day.
    memory: int = 50
    # Shares of a usual value that are added before a logarithm, so that zero is an ordinary value.
    signal_offset: float = 0.1
    load_offset: float = 0.02
    knob_offset: float = 0.25
    # A knob that starts at zero has no usual value, so this many of its notches stand in for one.
    notches_from_zero: float = 20

    # A surprise counts as at most this many standard deviations.
    outlier: float = 3.0
    # Surprises of up to this many deviations are noise, and add no evidence of a change.
    ordinary_surprise: float = 1.0
    # So many of the largest surprises in a row are a change in the server.
    surprises_in_a_row: float = 2
    # The noise that is assumed at first, and the least, so that no signal makes a model certain.
    noise_prior: float = 0.04
    least_noise: float = 0.003

    # The share of its cost that a move must cure. Unrest doubles that, up to the second figure.
    price: float = 0.02
    highest_price: float = 0.4
    unrest_fades_in: float = 30.0

    # The prior gain of a knob on a signal that it `raises`: 5% more signal for 10% more knob.
    hinted_gain: float = 0.5
    # Beside the other goals a ceiling or a floor weighs this much more, so that none outbids it.
    limit_priority: float = 25.0
    # The weight of the latest reading in a short running mean: one lucky reading decides nothing.
    smoothing: float = 0.3
