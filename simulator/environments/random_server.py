"""Servers that no policy was designed on: each seed draws another."""

from typing import Literal

import numpy as np
from pydantic import Field

from controllers.shapes import Json, Shape
from simulator.environments.base import ControlEnvironment
from simulator.environments.glitches import Glitches

KNOB_RANGE = 5.0  # times the initial value, either way
BEST_SETTING_RANGE = 2.0  # the same, for the setting that meets every goal
SHIFT_EVERY = 400  # periods; then the best setting is drawn again
OWN_GAINS = (0.3, 0.9)  # each signal's elasticity to one knob, of either sign
CROSS_GAINS = 0.1  # the deviation of its elasticities to the others
LAGS = (0.1, 0.7)
NOISES = (0.01, 0.04)
ROOM_UNDER_CEILINGS = 0.85
OUT_OF_REACH = 10.0  # times its goal: no setting brings a signal down by that much
UNITS = (2.0**30, 100.0, 250.0, 0.004)  # bytes, percent, milliseconds and seconds


class RandomServerParams(Shape):
    signals: int = Field(3, ge=1, le=32)
    knobs: int = Field(3, ge=1, le=16)
    ceilings: int = Field(0, ge=0, le=32, description="How many signals have one, and no target.")
    units: Literal["plain", "mixed", "relative"] = "plain"
    flaw: Literal["constant-signal", "dead-knob", "flipping-signs", "unreachable"] | None = None
    glitches: bool = Field(False, description="Whether a few readings are wildly wrong.")
    shifts: bool = Field(True, description=f"Whether it changes every {SHIFT_EVERY} periods.")


class RandomServer(ControlEnvironment):
    """Signals are power laws of the knobs. Regret is the mean squared miss, without the noise."""

    Params = RandomServerParams

    def __init__(self, seed: int, params: Json) -> None:
        super().__init__(seed, params)
        own, rng = self.params, self.rng
        n, m = own.signals, own.knobs
        self.gains = rng.normal(0, CROSS_GAINS, (n, m))
        self.gains[range(n), np.arange(n) % m] = rng.uniform(*OWN_GAINS, n) * rng.choice([-1, 1], n)
        self.lags, self.noises = rng.uniform(*LAGS, n), rng.uniform(*NOISES, n)
        self.is_ceiling = np.arange(n) >= n - own.ceilings
        self.at_best = np.where(self.is_ceiling, ROOM_UNDER_CEILINGS, 1.0)
        if own.flaw == "constant-signal":
            self.gains[-1], self.noises[-1] = 0, 0
        elif own.flaw == "dead-knob":
            self.gains[:, -1] = 0
        elif own.flaw == "unreachable":
            self.at_best[0] = OUT_OF_REACH

        mixed = own.units == "mixed"
        self.signal_units = np.resize(UNITS if mixed else 1.0, n)
        self.knob_units = np.resize(UNITS[::-1] if mixed else 1.0, m)
        self.zero = 1.0 if own.units == "relative" else 0.0
        goals = (self.signal_units - self.zero).tolist()
        self.controller = {
            "kind": "control",
            "signals": {
                f"y{i:02}": {"ceiling" if self.is_ceiling[i] else "target": goals[i]}
                for i in range(n)
            },
            "knobs": {
                f"u{j:02}": {"min": unit / KNOB_RANGE, "max": unit * KNOB_RANGE, "initial": unit}
                for j, unit in enumerate(self.knob_units.tolist())
            },
        }
        self.period, self.glitches = 0, Glitches(seed)
        self._shift()
        self.level = -self.gains @ self.best  # the logarithm of each signal, without the noise
        self.wobble = np.zeros(n)
        self._observe()

    def step(self, action: Json) -> float:
        self.period += 1
        if self.params.shifts and self.period % SHIFT_EVERY == 0:
            self._shift()
            self.gains *= -1 if self.params.flaw == "flipping-signs" else 1
        setting = np.log([action[name] for name in self.controller["knobs"]] / self.knob_units)
        self.level += (1 - self.lags) * (self.gains @ (setting - self.best) - self.level)
        self._observe()
        misses = self.at_best * np.exp(self.level) - 1
        cost = float(np.mean(np.where(self.is_ceiling, np.maximum(misses, 0), misses) ** 2))
        self.regret += cost
        return -cost

    def _shift(self) -> None:
        self.best = np.log(BEST_SETTING_RANGE) * self.rng.uniform(-1, 1, self.params.knobs)

    def _observe(self) -> None:
        self.wobble = self.lags * self.wobble + self.noises * self.rng.standard_normal(
            len(self.lags)
        )
        signals = self.signal_units * self.at_best * np.exp(self.level + self.wobble) - self.zero
        self.observation = {
            "signals": dict(zip(self.controller["signals"], signals.tolist(), strict=True))
        }
        if self.params.glitches:
            self.glitches.spoil(self.observation)
