"""Servers with a signal to minimize or maximize. Regret is the shortfall, without the noise."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from controllers.arrays import Array
from controllers.shapes import Json, Shape
from simulator.environments.base import ControlEnvironment
from simulator.environments.glitches import Glitches
from simulator.environments.large_sets import Convex, Smooth

LIMITS = (1, 1000)
# Each seed draws a server from these ranges, evenly in their logarithms.
CAPACITIES = (10, 200)
STARTS = (0.25, 3.0)  # times the capacity
FALL_WIDTHS = (0.2, 1.5)  # times the capacity: throughput has halved this far past it
NOISES = (0.02, 0.08)
OUTLIER_SHARE, OUTLIER_SIZES = 0.04, (1.5, 10.0)  # of latency
RELOAD_COST = 0.1  # of the first reading after a change
LOAD_CYCLE, LOAD_SWING, LOAD_NOISE = 400, 2.0, 0.03
LOAD_SHIFT = -0.5  # the elasticity of the capacity to the load
DEPLOY_AT, DEPLOY_FACTORS = 300, (0.5, 2.0)
MEMORY_ROOM = 0.7  # with a ceiling on memory, this share of the capacity fits under it


class TwoKnobsParams(Shape):
    shape: Literal["convex", "smooth"] = Field("convex", description="As in those environments.")


class TwoKnobs(ControlEnvironment):
    """The reward of `convex` or `smooth` as a signal to maximize, from a random setting."""

    Params = TwoKnobsParams

    def __init__(self, seed: int, params: Json) -> None:
        super().__init__(seed, params)
        self.hill = (Convex if self.params.shape == "convex" else Smooth)(seed, {})
        start = dict(zip(self.hill.box, self.hill.rng.uniform(0.2, 0.8, 2).tolist(), strict=True))
        self.controller = {
            "kind": "control",
            "signals": {"reward": {"maximize": True}},
            "knobs": {name: {"min": 0, "max": 1, "initial": at} for name, at in start.items()},
        }
        self.step(start)

    def step(self, action: Json) -> float:
        reward = self.hill.step(action)
        self.observation, self.regret = {"signals": {"reward": reward}}, self.hill.regret
        return reward


class CollapsingParams(Shape):
    aim: Literal["throughput", "latency"] = "throughput"
    change: Literal["none", "load", "deploy"] = "none"
    ceiling: bool = Field(False, description="On memory, which then decides the best limit.")
    glitches: bool = Field(False, description="Whether a few readings are wildly wrong.")


class Collapsing(ControlEnvironment):
    """A server whose throughput collapses past some concurrency. Each seed draws another."""

    Params = CollapsingParams

    def __init__(self, seed: int, params: Json) -> None:
        super().__init__(seed, params)
        self.capacity, self.width, self.noise = map(self._draw, (CAPACITIES, FALL_WIDTHS, NOISES))
        self.limit = self.start = max(round(self.capacity * self._draw(STARTS)), 1)
        self.deploy_factor = self.rng.choice(DEPLOY_FACTORS)
        self.most = MEMORY_ROOM * self.capacity if self.params.ceiling else math.inf
        aim = {"maximize" if self.params.aim == "throughput" else "minimize": True}
        self.controller = {
            "kind": "control",
            "signals": {self.params.aim: aim}
            | ({"memory": {"ceiling": 1}} if self.params.ceiling else {}),
            "knobs": {
                "limit": {
                    "min": LIMITS[0],
                    "max": LIMITS[1],
                    "initial": self.start,
                    "resolution": 1,
                }
            },
        }
        self.period, self.load, self.glitches = 0, 1.0, Glitches(seed)
        self._observe(reloaded=False)

    def efficiency(self, limit: Array | int) -> Array:
        """Throughput for each unit of load. Latency is in proportion to its inverse."""
        capacity = self.capacity * self.load**LOAD_SHIFT
        if self.params.change == "deploy" and self.period >= DEPLOY_AT:
            capacity *= self.deploy_factor
        busy = np.asarray(limit) / capacity
        return busy / (1 + busy**4) ** 0.25 / (1 + (np.maximum(busy - 1, 0) / self.width) ** 2)

    def worth(self, limit: int) -> float:
        """What a limit gives, as a share of the best limit. One that breaks the ceiling gives
        nothing."""
        allowed = np.arange(LIMITS[0], math.floor(min(LIMITS[1], self.most)) + 1.0)
        return float((limit <= self.most) * self.efficiency(limit) / self.efficiency(allowed).max())

    def step(self, action: Json) -> float:
        earlier, self.limit = self.limit, round(action["limit"])
        self.period += 1
        if self.params.change == "load":
            self.load = LOAD_SWING ** math.sin(2 * math.pi * self.period / LOAD_CYCLE)
        self._observe(reloaded=earlier != self.limit)
        share = self.worth(self.limit)
        self.regret += 1 - share
        return share

    def _draw(self, ends: tuple[float, float]) -> float:
        return math.exp(self.rng.uniform(*np.log(ends)))

    def _observe(self, reloaded: bool) -> None:
        wobble, memory_wobble, load_wobble = self.rng.standard_normal(3).tolist()
        outlier = max(self._draw(OUTLIER_SIZES) * (self.rng.random() < OUTLIER_SHARE), 1)
        served = float(self.efficiency(self.limit)) * math.exp(self.noise * wobble)
        served *= 1 - RELOAD_COST * reloaded
        value = (
            400 * self.load * served
            if self.params.aim == "throughput"
            else 0.05 * self.load / served * outlier
        )
        signals = {self.params.aim: value}
        if self.params.ceiling:
            signals["memory"] = (0.2 + 0.8 * self.limit / self.most) * (1 + 0.005 * memory_wobble)
        self.observation = {
            "signals": signals,
            "knobs": {"limit": self.limit},
            "load": 500 * self.load * math.exp(LOAD_NOISE * load_wobble),
        }
        if self.params.glitches:
            self.glitches.spoil(self.observation)
