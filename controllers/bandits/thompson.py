"""Thompson sampling for plain arms."""

from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.arrays import Array, draw, greedy
from controllers.bandits.actions import Choice, Menu
from controllers.bandits.finite import SampleMeanPolicy
from controllers.shapes import Shape

# The fewest degrees of freedom for an unbounded arm: heavy tails, so that one unlucky reward
# cannot bury it.
LEAST_FREEDOM = 1.0
# The most that a bounded reward can vary. One such reward is assumed on top of those seen.
COIN_VARIANCE = 0.25
# Up to here, drawing one by one gives the same numbers sooner than numpy can check an array.
FEW_ARMS = 16


class ThompsonOptions(Shape):
    """The options of `thompson`."""

    probability_draws: int | None = Field(
        None,
        ge=2,
        le=1000,
        description="Draw this many times, to give each decision a probability. Left out: null.",
    )


class DiscountedOptions(ThompsonOptions):
    """The options of `discounted-thompson`."""

    discount: float = Field(
        0.998, gt=0, le=1, description="Each reward shrinks the weight of all earlier ones by this."
    )


def _beta(a: Array, b: Array, shape: tuple[int, int] | None, rng: Generator) -> Array:
    if shape or len(a) > FEW_ARMS:
        return rng.beta(a, b, shape)
    return np.array(list(map(rng.beta, a.tolist(), b.tolist())))


class Thompson(SampleMeanPolicy):
    """Chooses each arm with the chance that it is the best.

    It draws a mean for each arm from its posterior, and chooses the highest. For n bounded rewards
    with the mean m, the draw is from

        Beta(1 + wnm, 1 + wn(1 - m))        w = (nm(1 - m) + ¼) / (Σ(reward - m)² + ¼)

    so w is 1 for rewards of 0 or 1, and larger for rewards that vary less. For unbounded rewards
    the draw is m + Ts/√n, where s is the pooled deviation, and T is Student's t with max(n - 1, 1)
    degrees of freedom.
    """

    Options: ClassVar[type[ThompsonOptions]] = ThompsonOptions

    def act(self, observation: Menu, rng: Generator) -> Choice:
        if not self.reward_range:
            return super().act(observation, rng)
        tally = self.state.slots  # with a range, an untried arm has a uniform prior
        return Choice(
            *self.choose(
                observation, observation.of(tally.counts), observation.of(tally.means), rng
            )
        )

    def choose(
        self, menu: Menu, counts: Array, means: Array, rng: Generator
    ) -> tuple[int, float | None]:
        draws = self.options.probability_draws
        shape = (draws, len(counts)) if draws else None
        if self.reward_range:
            wins = counts * means
            losses = counts - wins
            # Rewards that vary less than 0s and 1s would are worth more. For 0s and 1s this is 1.
            worth = (means * losses + COIN_VARIANCE) / (
                menu.of(self.state.slots.squares) + COIN_VARIANCE
            )
            samples = _beta(worth * wins + 1, worth * losses + 1, shape, rng)
        else:
            freedom = np.maximum(counts - 1, LEAST_FREEDOM)
            samples = means + self.deviation() / np.sqrt(counts) * rng.standard_t(freedom, shape)
        if not draws:
            return greedy(samples, rng)[0], None
        # Picking one of the draws at random makes the share an exact probability, not a guess.
        winners = samples == samples.max(1, keepdims=True)
        return draw((winners / winners.sum(1, keepdims=True)).sum(0), rng)


class DiscountedThompson(Thompson):
    """Thompson sampling that forgets, for arms that drift.

    Before each reward, every arm's count and sum of squares are multiplied by `discount`. So it
    remembers about 1 / (1 - discount) rewards.
    """

    Options = DiscountedOptions

    def learn(self, observation: Menu, action: Choice, outcome: float) -> None:
        self.state.slots.counts *= self.options.discount
        self.state.slots.squares *= self.options.discount
        super().learn(observation, action, outcome)
