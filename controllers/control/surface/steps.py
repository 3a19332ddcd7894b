"""How far the knobs may go in one move."""

import numpy as np
from numpy.random import Generator

from controllers.arrays import Array
from controllers.control.surface.model import Model

STEP = 0.15  # the longest move: this share of a knob's range, and at most 35% of its value
FIRST_STEP = 0.08  # with nothing to go by, the operator may be at the edge of a cliff
CANDIDATES = 30  # around each of the best setting, the present one, and one at the frontier
ROUNDING = 1e-3


def nearby(model: Model, setting: Array, rng: Generator) -> Array:
    """Allowed settings within a step, most of them a long one."""
    limits, records = model.policy.limits, model.known.records
    directions = rng.standard_normal((CANDIDATES, len(setting)))
    step = STEP if np.ptp(records.settings[records.used], axis=0).any() else FIRST_STEP
    lengths = step * np.sqrt(rng.random((CANDIDATES, 1)))
    lengths[: CANDIDATES // 5] /= 5  # for when a long step is too risky
    moves = lengths * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    change = model.knobs.to_user(model.knobs.to_model(setting) + moves) - setting
    # A coarse knob, such as one that goes from 1 to 3, may always take one notch.
    notch = np.where(limits.resolution > 0, limits.resolution, 1.0)
    notches = np.maximum(np.floor(np.abs(change) / notch), np.abs(moves) > step / 2)
    change = np.where(limits.resolution > 0, np.sign(moves) * notches * notch, change)
    return np.unique(np.clip(setting + change, limits.low, limits.high), axis=0)


def step_toward(model: Model, setting: Array, goal: Array) -> Array:
    limits, (here, there) = model.policy.limits, model.knobs.to_model(np.array([setting, goal]))
    distance = float(np.linalg.norm(there - here))
    if distance <= STEP * (1 + ROUNDING):
        return goal
    change = model.knobs.to_user(here + (there - here) * STEP / distance) - setting
    least = np.minimum(limits.resolution, np.abs(goal - setting))
    return setting + np.sign(goal - setting) * np.maximum(np.abs(change), least)
