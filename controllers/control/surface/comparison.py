"""Weighs settings by the model: the best one known, and one that is worth a trial."""

import numpy as np
from numpy.random import Generator

from controllers.arrays import Array, Mask
from controllers.control.surface.model import SurfaceModel


class Comparison:
    """Prices every setting on record at the present load, and names the `best`.

        cost = Σ weight × (± objective / its present value + target's relative miss²) / Σ weight
               + limit_priority × excess over the limits

    So a difference of 0.1 is 10% of an objective. A move must gain more than `price`.
    """

    HOME, PRESENT = 0, 1  # the first rows of `settings`; those on record follow

    def __init__(self, model: SurfaceModel, setting: Array, price: float) -> None:
        self.model, self.policy, self.known = model, model.policy, model.known
        self.tuning, self.scales, self.noise = model.tuning, model.scales, model.noise
        limits, records = self.policy.limits, self.known.records
        recorded = np.unique(records.tried, axis=0)
        within = ((recorded >= limits.low) & (recorded <= limits.high)).all(1)
        self.settings = np.vstack([self.known.home, setting, recorded[within]])
        self.belief = model.believe(self.settings)
        means = self.belief.means
        self.reference = self._size_of(means[self.PRESENT])
        is_risky = model.near_a_break(self.settings)
        self.costs = (
            self._cost(means) + self._penalty(means) + self.tuning.limit_priority * is_risky
        )
        self.price = price

        # Other things being equal, home is the best setting, and then the present one.
        favour = np.zeros(len(self.costs))
        favour[[self.HOME, self.PRESENT]] = 2 * self.price, self.price
        self.best = int(np.argmin(self.costs - favour))
        is_close = self.costs[self.HOME] < self.costs[self.best] + self.tuning.allowance
        if not self.is_plainly_worse()[self.HOME] and (is_close or self._penalty(means[self.best])):
            self.best = self.HOME  # the best of many looks better than it is

    def is_plainly_worse(self) -> Mask:
        """Mark the settings that lose to the best one even with one deviation of luck."""
        doubts = self.belief.doubts_beside(self.best)
        either_way = self.belief.means + np.array([-doubts, doubts])
        hope = (self._cost(either_way) + self._penalty(either_way)).min(0)
        return hope > self.costs[self.best] + 2 * self.price

    def trial(self, rng: Generator, goes_far: bool) -> Array | None:
        """Thompson sampling: the best of one draw from the posterior, among the settings nearby
        that are affordable. None if that does not beat the best known."""
        budget = self._budget()
        best, home = 0, 1  # the first rows here
        settings = np.vstack(
            [self.settings[self.best], self.known.home, *self._candidates(rng, goes_far, budget)]
        )
        belief = self.model.believe(settings)
        means, doubts = belief.means, belief.doubts_beside(best)
        drawn = means + np.transpose([_draw(each, rng) for each in belief.covariances])
        drawn += means[best] - drawn[best]  # what is common to all says nothing about a choice

        # A trial must keep the limits by one deviation of doubt, unless no setting is safe.
        cautious = drawn if self._penalty(means[best]) else means + self.policy.sides * doubts
        feared = means + self.tuning.fear * np.array([-doubts, doubts])
        # Nothing on record tells what a new choice does, so it gets the benefit of the doubt.
        is_untried = self.model.has_untried_choice(settings)
        costs = np.where(is_untried, self._cost(feared).min(0), self._cost(drawn))
        costs += self._penalty(cautious)

        reference = self._size_of(means[home])
        worst = (self._cost(feared, reference) + self._penalty(feared)).max(0)
        loss = worst - self._cost(means[home], reference) - self._penalty(means[home])
        # A trial takes two periods. One that may waste both is still made once that is affordable.
        is_barred = (2 * np.minimum(loss, 1) > budget) | self.model.near_a_break(settings)
        is_barred[best] = False
        pick = int(np.argmin(np.where(is_barred, np.inf, costs)))
        return settings[pick] if costs[pick] < costs[best] - self.price else None

    def _candidates(self, rng: Generator, goes_far: bool, budget: float) -> list[Array]:
        """Settings around the best, the present one and, if it `goes_far`, an outermost one that
        may be as good: a collapsed server shows no slope, and is only left by going on."""
        tuning, space, best = self.tuning, self.model.space, self.settings[self.best]
        is_hopeful = ~self.is_plainly_worse()
        points = space.points(self.settings[is_hopeful])
        outermost = self.settings[is_hopeful][
            np.argmax(points @ rng.standard_normal(points.shape[1]))
        ]
        present = self.settings[self.PRESENT] if is_hopeful[self.PRESENT] else best
        # A cliff is in no model until it is found, so steps grow only with what can be lost.
        budgets = tuning.allowance * tuning.advance_periods, tuning.budget_for_long_steps
        step = float(np.interp(budget, budgets, [tuning.first_step, tuning.step]))
        return [
            space.nearby(at, step, rng) for at in (best, present, outermost if goes_far else best)
        ]

    def _cost(self, values: Array, reference: Array | None = None) -> Array:
        """What the objectives and targets cost, for signals in the model's coordinates."""
        policy, signals = self.policy, self.scales.to_user(values)
        weights = policy.weights * ~policy.is_limit
        shares = policy.senses * signals / (self.reference if reference is None else reference)
        return (shares + policy.relative_misses(signals) ** 2) @ weights / (weights.sum() or 1)

    def _penalty(self, values: Array) -> Array:
        """What it costs to come within `fear` deviations of noise of a limit. The least noise does
        not count, so that a signal that is always zero can keep a ceiling of zero."""
        policy, tuning = self.policy, self.tuning
        margin = tuning.fear * np.maximum(self.noise - tuning.wild_factor * tuning.least_noise, 0)
        excess = np.maximum(
            policy.sides * (values - self.scales.to_model(policy.goals))
            + margin
            - tuning.least_noise,
            0,
        )
        weights = policy.is_limit * policy.weights / policy.weights.mean()
        return tuning.limit_priority * excess @ weights

    def _budget(self) -> float:
        """The periods' worth of the objective that a trial may risk: what staying at home would
        have cost so far, and the allowance, less what this has cost. A small stake is always
        affordable, so that a loss does not end all trials."""
        records, used, tuning = self.known.records, self.known.records.used, self.tuning
        homes = np.tile(self.known.home, (len(used), 1))
        at_home = self.model.believe(homes, records.loads[used]).means
        both, periods = np.array([at_home, records.means[used]]), records.readings[used] + 1
        costs, penalties = self._cost(both, self._size_of(at_home)), self._penalty(both)
        saved = costs[0] - costs[1] + np.clip(penalties[0] - penalties[1], -1, 1)
        allowed = tuning.allowance * max(periods.sum(), tuning.advance_periods)
        return max(float(saved @ periods + allowed), tuning.allowance * tuning.first_readings)

    def _size_of(self, values: Array) -> Array:
        """What a change in each signal is a share of. Near zero a signal is no measure of its own
        changes, so there its noise is taken to be a tenth of its size."""
        scales, tuning = self.scales, self.tuning
        noise = scales.unit * self.noise * scales.is_linear
        least = np.maximum(noise, tuning.least_noise * np.abs(scales.unit)) / tuning.signal_offset
        return np.maximum(np.abs(scales.to_user(values)), least)


def _draw(covariance: Array, rng: Generator) -> Array:
    """A normal draw with this covariance: by eigenvalues, as close settings make it singular."""
    variances, directions = np.linalg.eigh(covariance)
    root = directions * np.sqrt(np.maximum(variances, 0)) @ directions.T
    return root @ rng.standard_normal(len(variances))
