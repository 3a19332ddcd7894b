"""The model's gains, in an operator's words."""

import numpy as np

from controllers.arrays import Array
from controllers.control.tracking.model import INPUTS, Model, Prior
from controllers.control.tracking.scale import LINEAR, Scale

RISE = 0.1  # every sentence is about a tenth more of something
# A gain counts as measured once its variance is under this share of the prior's.
MEASURED = 0.5


def explain_gains(
    model: Model, prior: Prior, scale: Scale, signals: list[str], rises: list[tuple[str, float]]
) -> list[str]:
    """`rises` has a phrase for a step in each input, and that step in the model's coordinates."""
    forecast = model.forecast()
    variance = model.covariance.diagonal(axis1=1, axis2=2)[:, INPUTS]
    measured = variance < MEASURED * prior.variance[:, INPUTS]
    # Near zero, a small change is a huge percentage, so there it is told as of half the goal.
    relative = scale.bend != LINEAR
    level = np.maximum(forecast.held, np.where(relative, scale.to_model(scale.origin / 2), -np.inf))
    now = scale.to_user(level)

    def change(shift: Array) -> Array:
        return (scale.to_user(level + shift) - now) / np.where(relative, now / 100, 1)

    sentences = []
    for j, (phrase, step) in enumerate(rises):
        effects = change(forecast.gains[:, j] * step)
        doubts = np.abs(change(forecast.gain_doubt[:, j] * step))
        parts = [
            _effect(name, effects[i], doubts[i], relative[i])
            for i, name in enumerate(signals)
            if measured[i, j]
        ]
        sentences.append(f"{phrase}: {', '.join(parts) or 'not measured yet'}")
    return sentences


def _effect(signal: str, size: float, doubt: float, relative: bool) -> str:
    if abs(size) <= doubt:
        return f"no clear change in {signal}"
    amount = f"{abs(size):.2g} ± {doubt:.1g}"
    if relative:
        digits = 0 if doubt >= 1 else 1
        amount = f"{abs(size):.{digits}f}% ± {max(doubt, 0.1):.{digits}f}"
    return f"{amount} {'more' if size > 0 else 'less'} {signal}"
