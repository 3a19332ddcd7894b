"""Baselines that trust the estimate, and explore by adding noise to the knobs."""

import math
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.arrays import Array
from controllers.control.lq import riccati
from controllers.control.lq.lazy import LazyOptions, LazyPolicy
from controllers.ridge import Estimate
from controllers.shapes import Positive


class DitherOptions(LazyOptions):
    """The options of `certainty-equivalence`."""

    dither: Positive = Field(0.25, description="The first size of the noise added, in units of σ.")


class HorizonOptions(DitherOptions):
    """The options of `explore-then-exploit`."""

    dither: Positive = Field(1.0, description="The size of the random knobs, in units of σ.")
    horizon: int = Field(10_000, ge=1, le=10**12, description="T. It explores for √T steps.")


class CertaintyEquivalence(LazyPolicy):
    """A baseline: the best controller of the estimated model, with dither that fades as t^-¼.

    It plays u = -Kx + dither × σ × (t + 1)^-¼ × ξ after t transitions, where K is the optimal gain
    for Θ̂ and ξ is standard normal.
    """

    Options: ClassVar[type[DitherOptions]] = DitherOptions
    options: DitherOptions

    def plan(self, estimate: Estimate, q: Array, r: Array, rng: Generator) -> Array | None:
        solution = riccati.solve_model(estimate.theta, q, r)
        return solution.gain if solution else None

    def follow_plan(self, x: Array, rng: Generator) -> Array:
        fading = (self.state.regression.count + 1) ** -0.25
        return -self.state.plan @ x + fading * self.dither(rng)

    def dither(self, rng: Generator) -> Array:
        size = self.options.dither * math.sqrt(np.mean(self.state.noise**2))
        return size * rng.standard_normal(len(self.knob_names))


class ExploreThenExploit(CertaintyEquivalence):
    """A baseline: random knobs for √T steps, then the estimate's controller for good.

    It plays u = dither × σ × ξ for a standard normal ξ, and then u = -Kx with the optimal gain for
    Θ̂.
    """

    Options = HorizonOptions
    options: HorizonOptions

    @property
    def steps_to_explore(self) -> int:
        return math.isqrt(self.options.horizon) - self.state.regression.count

    def replan_is_due(self) -> bool:
        if self.steps_to_explore > 0:
            return super().replan_is_due()  # which keeps σ, and so the dither, up to date
        return self.steps_to_explore == 0 or self.state.replan_above is None

    def follow_plan(self, x: Array, rng: Generator) -> Array:
        return self.dither(rng) if self.steps_to_explore > 0 else -self.state.plan @ x
