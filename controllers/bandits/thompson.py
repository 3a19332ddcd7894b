"""Thompson sampling for plain arms."""

from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.arrays import Array, draw, greedy
from controllers.bandits.actions import Choice, Menu
from controllers.bandits.finite import FinitePolicy
from controllers.shapes import Shape

# The fewest degrees of freedom for an unbounded arm: heavy tails, so that one unlucky reward
# cannot bury it.
LEAST_FREEDOM = 1.0


class ThompsonOptions(Shape):
    probability_draws: int | None = Field(
        None,
        ge=2,
        le=1000,
        description="Draw this many times, to give each decision a probability. Left out: null.",
    )


class DiscountedOptions(ThompsonOptions):
    discount: float = Field(
        0.998, gt=0, le=1, description="Each reward shrinks the weight of all earlier ones by this."
    )


class Thompson(FinitePolicy):
    """Chooses each arm with the chance that it is the best."""

    Options: ClassVar[type[ThompsonOptions]] = ThompsonOptions

    def act(self, observation: Menu, rng: Generator) -> Choice:
        tally, draws = self.state.slots, self.options.probability_draws
        counts, means = observation.of(tally.counts), observation.of(tally.means)
        if not self.reward_range and not counts.all():
            return Choice(*greedy(counts == 0, rng))
        if not draws:
            return Choice(greedy(self._sample(counts, means, None, rng), rng)[0])
        # Picking one of the draws at random makes the share an exact probability, not a guess.
        samples = self._sample(counts, means, (draws, len(counts)), rng)
        winners = samples == samples.max(1, keepdims=True)
        return Choice(*draw((winners / winners.sum(1, keepdims=True)).sum(0), rng))

    def _sample(
        self, counts: Array, means: Array, shape: tuple[int, int] | None, rng: Generator
    ) -> Array:
        if self.reward_range:
            wins = counts * means
            return rng.beta(wins + 1, counts - wins + 1, shape)
        freedom = np.maximum(counts - 1, LEAST_FREEDOM)
        return means + self.deviation() / np.sqrt(counts) * rng.standard_t(freedom, shape)


class DiscountedThompson(Thompson):
    """Thompson sampling that forgets, for arms that drift."""

    Options = DiscountedOptions

    def learn(self, observation: Menu, action: Choice, outcome: float) -> None:
        self.state.slots.counts *= self.options.discount
        self.state.slots.squares *= self.options.discount
        super().learn(observation, action, outcome)
