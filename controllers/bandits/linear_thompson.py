"""Thompson sampling with a linear model: Agrawal and Goyal (2013)."""

from numpy.random import Generator
from pydantic import Field

from controllers.arrays import Array
from controllers.bandits.actions import Choice, Offer, Paths
from controllers.bandits.linear import LinearOptions, LinearPolicy
from controllers.shapes import Positive


class LinearThompsonOptions(LinearOptions):
    """The options of `linear-thompson`."""

    spread: Positive = Field(1.0, description="Multiplies the posterior's deviation.")


class LinearThompson(LinearPolicy):
    """The best arm or path under a linear model drawn from the posterior.

    For each decision it draws θ from N(θ̂, (spread × R)² V⁻¹), and chooses the highest θ·x.
    """

    Options = LinearThompsonOptions
    also_chooses_from = "graph"

    def act(self, observation: Offer, rng: Generator) -> Choice:
        if isinstance(observation, Paths):
            return Choice(observation.best(self._draw(0, rng)))
        return Choice(super().act(observation, rng).pick)

    def score(self, slot: int, features: Array, rng: Generator) -> Array:
        return features @ self._draw(slot, rng)

    def _draw(self, slot: int, rng: Generator) -> Array:
        estimate = self.estimate(slot)
        return estimate.perturbed(self.options.spread * rng.standard_normal(estimate.theta.shape))[
            0
        ]
