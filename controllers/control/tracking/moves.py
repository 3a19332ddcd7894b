"""The choice of move, given a forecast. Settings are in the user's units, moves in the model's."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from controllers.control.limits import Array, Limits
from controllers.control.tracking.model import Forecast
from controllers.control.tracking.objective import Mask, Objective
from controllers.control.tracking.scale import Scale
from controllers.control.tracking.search import minimise

LONGEST_MOVE = math.log(2)  # a model that is linear in logarithms is trusted for a factor of 2

# Both are shares of the cost of holding, for a move of one unit. Among moves that cure a miss
# they choose the shortest, and the one that ends nearest the operator's own setting.
DISTANCE_CHARGE = 0.02
HOMESICKNESS = 0.02

# Each change is a reload, so a move must cure at least this share of the cost.
SMALLEST_BENEFIT = 0.02
# A step home is worth a reload if it arrives, or brings the knobs this much nearer.
SMALLEST_STEP_HOME = 0.25
# Standard deviations of a gain's doubt that a step home must be safe against.
CAUTION = 1.0


@dataclass
class Chooser:
    objective: Objective
    limits: Limits
    scale: Scale
    setting: Array

    def __post_init__(self) -> None:
        self.here = self.scale.to_model(self.setting)
        self.home = self.scale.to_model(self.limits.initial) - self.here

    def correction(self, forecast: Forecast, broken: Mask, optimism: float) -> Array | None:
        """The best setting within reach, or None if it is not worth a change."""
        aims = self.objective.aims(forecast, broken)
        fee = self.objective.noise_cost(forecast, aims)

        def cost(moves: Array) -> Array:
            signals, doubt = forecast.after(moves)
            effort = self.objective.effort(self.scale, self.here + moves)
            return self.objective.cost(signals, aims, optimism * doubt) + effort

        holding = float(cost(np.zeros((1, len(self.here))))[0])
        if holding * (1 - SMALLEST_BENEFIT) <= fee:
            return None
        homesickness = HOMESICKNESS * broken.any()

        def charged(moves: Array) -> Array:
            charges = DISTANCE_CHARGE * moves**2 + homesickness * (moves - self.home) ** 2
            return cost(moves) + holding * charges.sum(1)

        setting, move = self._best(charged)
        benefit = holding - cost(move[None])[0]
        return setting if benefit > fee + SMALLEST_BENEFIT * holding else None

    def step_home(self, forecast: Forecast) -> Array | None:
        """As far toward the initial setting as is safe, or None if that is not far."""
        if np.array_equal(self.limits.allowed(self.limits.initial, self.setting), self.setting):
            return None
        aims = self.objective.aims(forecast, broken=np.zeros_like(forecast.held, dtype=bool))
        toward = (np.minimum(self.home, 0), np.maximum(self.home, 0))

        def distance(moves: Array) -> Array:
            signals, doubt = forecast.after(moves)
            safe = self.objective.met(signals, aims, CAUTION * doubt, forecast)
            return np.where(safe, np.abs(moves - self.home).sum(1), np.inf)

        setting, move = self._best(distance, toward)
        arrives = np.array_equal(setting, self.limits.allowed(self.limits.initial, setting))
        nearer = np.abs(self.home).sum() - np.abs(move - self.home).sum()
        return setting if move.any() and (arrives or nearer >= SMALLEST_STEP_HOME) else None

    def _best(
        self, cost: Callable[[Array], Array], within: tuple[Array, Array] | None = None
    ) -> tuple[Array, Array]:
        """The allowed setting of least cost, and the move to it."""
        # A coarse knob, such as one that goes from 1 to 3, may always take one notch.
        notch = self.limits.resolution
        low = np.minimum(self.scale.to_user(self.here - LONGEST_MOVE), self.setting - notch)
        high = np.maximum(self.scale.to_user(self.here + LONGEST_MOVE), self.setting + notch)
        box = self.scale.to_model(np.clip([low, high], *self.limits.reach(self.setting)))
        box -= self.here
        if within:
            box = box.clip(*within)

        def setting_after(moves: Array) -> Array:
            settings = self.scale.to_user(self.here + moves)
            rounded = np.round(settings / np.where(notch > 0, notch, 1)) * notch
            return np.where(moves == 0, self.setting, np.where(notch > 0, rounded, settings))

        def rounded_cost(moves: Array) -> Array:
            return cost(self.scale.to_model(setting_after(moves)) - self.here)

        wanted = setting_after(minimise(rounded_cost, box[0], box[1]))
        wanted = np.where(
            np.isclose(wanted, self.limits.initial, atol=0), self.limits.initial, wanted
        )
        setting = self.limits.allowed(wanted, self.setting)
        return setting, self.scale.to_model(setting) - self.here
