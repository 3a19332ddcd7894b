"""Fits each signal to its own last value, the knobs, the load, and whether a knob just changed.

For each signal y, by least squares:

    y(t) = c + a × y(t - 1) + d × changed(t) + Σⱼ bⱼ × inputⱼ(t) + noise

Columns that are always positive enter as logarithms, so that their effects are elasticities.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from controllers.arrays import Array, Indices, Mask
from controllers.shapes import Invalid
from simulator.replay.recording import Recording

HELD_OUT = 0.3  # the last rows, as those that a model would have to predict are later too
ROWS_PER_TERM = 3
RISE = 0.1  # effects are told for a tenth more of an input
# A knob has moved enough to tell if it changed this often, if this share of its variance is its
# own and not another input's, and if that part has at least this deviation, as a share of its size.
LEAST_CHANGES, LEAST_OWN_SHARE, LEAST_SPREAD = 3, 0.1, 0.02


class ColumnScale(NamedTuple):
    """Converts one column between the user's units and the model's.

    A column that is always positive becomes ln(value / centre), and any other (value - centre) /
    size. The centre is its median, and the size its mean absolute value.
    """

    logarithmic: bool
    centre: float
    size: float

    @classmethod
    def of(cls, values: Array) -> Self:
        known = values[~np.isnan(values)]
        size = float(np.abs(known).mean()) or 1.0
        return cls(bool((known > 0).all()), float(np.median(known)), size)

    def to_model(self, values: Array) -> Array:
        if self.logarithmic:
            return np.log(values / self.centre)
        return (values - self.centre) / self.size

    def to_user(self, values: Array) -> Array:
        return (
            self.centre * np.exp(values) if self.logarithmic else self.centre + self.size * values
        )


class Effect(NamedTuple):
    """The lasting change in a signal for `RISE` more of an input, in percent."""

    mean: float
    doubt: float  # half of a 95% interval


@dataclass(frozen=True)
class SignalFit:
    """The fitted equation of one signal, and how well it predicts rows that it has not seen."""

    axis: ColumnScale
    coefficients: Array  # of 1, the last value, a change, and each input
    noise: float
    effects: list[Effect]  # none, if the signal may drift for ever
    # Root mean squares on the held-out rows, in the signal's units.
    error: float
    error_of_mean: float
    error_of_last: float

    @property
    def predicts(self) -> bool:
        """Whether the signal settles, and the model does better than guessing its mean."""
        return bool(self.effects) and self.error < self.error_of_mean


@dataclass(frozen=True)
class Fit:
    """The model of a whole recording, with one `SignalFit` for each of its signals.

    `rows` were usable, and the last `held_out` of those were used to measure the errors.
    """

    recording: Recording
    input_names: list[str]  # the knobs, and then any load
    axes: list[ColumnScale]
    unclear: dict[str, str]  # inputs whose effects cannot be told, and why
    signals: list[SignalFit]
    rows: int
    held_out: int


def fit(recording: Recording) -> Fit:
    names, inputs = list(recording.knob_names), recording.knobs
    if recording.load is not None:
        names, inputs = [*names, "load"], np.column_stack([inputs, recording.load])
    complete = ~np.isnan(np.hstack([inputs, recording.signals])).any(1)
    rows = np.flatnonzero(recording.follows & complete & np.roll(complete, 1))
    needed = int(np.ceil(ROWS_PER_TERM * (3 + len(names)) / (1 - HELD_OUT)))
    if len(rows) < needed:
        count = f"{len(rows)} full rows follow another with no gap, and a fit needs {needed}"
        raise Invalid("", f"the recording is too short: {count}")

    axes = list(map(ColumnScale.of, inputs.T))
    scaled = np.transpose([axis.to_model(v) for axis, v in zip(axes, inputs.T, strict=True)])[rows]
    changed = (recording.knobs[rows] != recording.knobs[rows - 1]).any(1)
    held_out = round(HELD_OUT * len(rows))
    signals = [_fit_signal(y, rows, changed, scaled, held_out) for y in recording.signals.T]
    unclear = {name: why for j, name in enumerate(names) if (why := _why_unclear(scaled, j, names))}
    return Fit(recording, names, axes, unclear, signals, len(rows), held_out)


def _why_unclear(inputs: Array, j: int, names: list[str]) -> str | None:
    """Return why the effect of input `j` cannot be told from this data, or None if it can."""
    own, others = inputs[:, j], np.delete(inputs, j, axis=1)
    if not (changes := np.count_nonzero(np.diff(own))):
        return "never moved"
    if changes < LEAST_CHANGES:
        return f"moved only {'once' if changes == 1 else 'twice'}"
    basis = np.column_stack([np.ones(len(own)), others])
    left = own - basis @ np.linalg.lstsq(basis, own)[0]
    if left.var() < LEAST_OWN_SHARE * own.var():
        return f"moved only in step with {', '.join(names[:j] + names[j + 1 :])}"
    return f"varied by only {left.std():.1%}" if left.std() < LEAST_SPREAD else None


def _fit_signal(
    values: Array, rows: Indices, changed: Mask, inputs: Array, held_out: int
) -> SignalFit:
    axis = ColumnScale.of(values)
    scaled = axis.to_model(values)
    terms, y = (
        np.column_stack([np.ones(len(rows)), scaled[rows - 1], changed, inputs]),
        scaled[rows],
    )

    early = np.linalg.lstsq(terms[:-held_out], y[:-held_out])[0]
    late = rows[-held_out:]
    guesses = (
        axis.to_user(terms[-held_out:] @ early),
        values[rows[:-held_out]].mean(),
        values[late - 1],
    )
    errors = [float(np.sqrt(np.mean((values[late] - guess) ** 2))) for guess in guesses]

    coefficients, _, rank, _ = np.linalg.lstsq(terms, y)
    freedom = len(y) - int(rank)
    noise = float(np.sqrt(np.sum((y - terms @ coefficients) ** 2) / freedom))
    covariance = noise**2 * np.linalg.pinv(terms.T @ terms)
    settles = coefficients[1] + 2 * np.sqrt(max(covariance[1, 1], 0)) < 1
    each = range(3, terms.shape[1])
    effects = [_effect(coefficients, covariance, j, freedom) for j in each] if settles else []
    return SignalFit(axis, coefficients, noise, effects, *errors)


def _effect(coefficients: Array, covariance: Array, j: int, freedom: int) -> Effect:
    """Return the lasting effect bⱼ / (1 - a) of term `j`, with an interval by the delta method."""
    settling = 1 - coefficients[1]
    gain = coefficients[j] / settling
    slope = np.array([gain, 1]) / settling
    deviation = np.sqrt(max(slope @ covariance[np.ix_([1, j], [1, j])] @ slope, 0))
    percent = 100 * np.log1p(RISE)
    return Effect(float(percent * gain), float(percent * stdtrit(freedom, 0.975) * deviation))
