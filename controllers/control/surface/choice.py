"""Weighs settings by the model: the best one known, and one that is worth a trial."""

import numpy as np
from numpy.random import Generator

from controllers.arrays import Array, Mask
from controllers.control.surface.model import Model
from controllers.control.surface.steps import nearby

# A setting is expected to keep a ceiling if it is this many deviations of noise under it, and a
# trial must also be this many of the model's doubt under that.
NOISE_MARGIN, CAUTION = 2.5, 1.0
CEILING_PRICE = 20.0  # so that 5% over a ceiling outweighs any gain
ROUNDING = 1e-3  # lets a signal that is always zero meet a ceiling of zero
# A change must be worth this share of what noise does to the cost, or at most this much.
FEE_SHARE, HIGHEST_FEE = 0.2, 0.01
# Trials may cost this share of what staying put would have earned, counted over at least so many
# periods. An untried cliff can cost one trial more.
ALLOWANCE, LEAST_PERIODS = 0.03, 20
HOME_ADVANTAGE = 0.03  # the most that may be given up to stay at home, while the gain is in doubt
FEAR = 2.5  # deviations of doubt, by which a trial is taken to go wrong
SMALL_STAKE = 0.15  # of one period: a trial that risks no more is always affordable
LEAST_LEVEL = 10.0  # deviations of noise: a signal nearer to zero is no measure of its own changes


class Choice:
    """Its settings are home, the present one, and then those on record."""

    def __init__(self, model: Model, setting: Array) -> None:
        self.model, self.policy, self.known = model, model.policy, model.known
        limits, records = self.policy.limits, self.known.records
        recorded = np.unique(records.settings[records.used], axis=0)
        within = ((recorded >= limits.low) & (recorded <= limits.high)).all(1)
        self.settings = np.vstack([self.known.home, setting, recorded[within]])
        self.belief = model.believe(self.settings)
        self.reference = self._size_of(self.belief.means[1])
        risky = model.near_a_break(self.settings)
        self.costs = self.cost(self.belief.means) + CEILING_PRICE * risky
        noisy = self.cost(self.belief.means[1] + np.diag(self.known.noise), ceilings=False)
        swing = np.abs(noisy - self.cost(self.belief.means[1], ceilings=False)).sum()
        self.fee = min(FEE_SHARE * swing, HIGHEST_FEE)
        # Other things being equal, home is the best setting, and then the present one.
        favour = np.zeros(len(self.costs))
        favour[:2] = 2 * self.fee, self.fee
        self.best = int(np.argmin(self.costs - favour))
        is_close = self.costs[0] < self.costs[self.best] + HOME_ADVANTAGE
        if not self.plainly_worse()[0] and (is_close or self.excess(self.belief.means[self.best])):
            self.best = 0  # the best of many looks better than it is

    def cost(self, values: Array, reference: Array | None = None, ceilings: bool = True) -> Array:
        """Of signals in the model's coordinates. A difference of 0.1 is 10% of an objective."""
        policy, signals = self.policy, self.known.axes.to_user(values)
        shares = policy.senses * signals / (self.reference if reference is None else reference)
        misses = policy.relative_misses(signals) * ~policy.is_ceiling
        weights = policy.weights * ~policy.is_ceiling
        if weights.any():
            cost = (shares + misses**2) @ weights / weights.sum()
        else:
            cost = np.zeros(values.shape[:-1])
        return cost + CEILING_PRICE * self.excess(values) if ceilings else cost

    def excess(self, values: Array) -> Array:
        top = self.known.axes.to_model(self.policy.goals) - NOISE_MARGIN * self.known.noise
        weights = self.policy.is_ceiling * self.policy.weights
        return np.maximum(values - top - ROUNDING, 0) @ weights / self.policy.weights.mean()

    def trial(self, rng: Generator, far: bool) -> Array | None:
        """The best of a draw from the posterior, if it beats the best known and is affordable."""
        best = self.settings[self.best]
        hopeful = ~self.plainly_worse()
        present = self.settings[1] if hopeful[1] else best
        centres = best, present, self._frontier(self.settings[hopeful], rng) if far else best
        around = [nearby(self.model, centre, rng) for centre in centres]
        settings = np.vstack([best, self.known.home, *around])
        belief = self.model.believe(settings)
        doubts = belief.doubts_beside(0)
        drawn = belief.means + np.transpose([_draw(c, rng) for c in belief.covariances])
        drawn += belief.means[0] - drawn[0]  # what is common to all says nothing about a choice

        risk = CEILING_PRICE * self.excess(belief.means + CAUTION * doubts)
        if self.excess(belief.means[0]) > 0:  # with no safe setting, it has to hope
            risk = CEILING_PRICE * self.excess(drawn)
        costs = self.cost(drawn, ceilings=False) + risk
        reference = self._size_of(belief.means[1])
        worst = np.maximum(
            *(self.cost(belief.means + side * FEAR * doubts, reference) for side in (-1, 1))
        )
        at_stake = 2 * (worst - self.cost(belief.means[1], reference))  # a trial takes two periods
        costs[1:][at_stake[1:] > max(self._savings(), SMALL_STAKE)] = np.inf
        costs[1:][self.model.near_a_break(settings[1:])] = np.inf
        pick = int(np.argmin(costs))
        return settings[pick] if costs[pick] < costs[0] - self.fee else None

    def plainly_worse(self) -> Mask:
        """Than the best, for each setting."""
        doubts = CAUTION * self.belief.doubts_beside(self.best)
        hope = np.minimum(*(self.cost(self.belief.means + side * doubts) for side in (-1, 1)))
        return hope > self.costs[self.best] + 2 * self.fee

    def _frontier(self, hopeful: Array, rng: Generator) -> Array:
        """An outermost setting that may be as good as the best. A collapsed server shows no slope
        to follow, and is only left by going on from these."""
        points = self.model.knobs.to_model(hopeful)
        return hopeful[np.argmax(points @ rng.standard_normal(points.shape[1]))]

    def _savings(self) -> float:
        """What staying at home would have cost so far, and the allowance, less what this has."""
        records, used = self.known.records, self.known.records.used
        homes = np.tile(self.known.home, (len(used), 1))
        at_home = self.model.believe(homes, records.loads[used]).means
        reference, periods = self._size_of(at_home), records.readings[used] + 1
        both = np.array([at_home, records.means[used]])
        costs, excesses = self.cost(both, reference, ceilings=False), self.excess(both)
        saved = costs[0] - costs[1] + np.clip(CEILING_PRICE * (excesses[0] - excesses[1]), -1, 1)
        return float(saved @ periods + ALLOWANCE * max(periods.sum(), LEAST_PERIODS))

    def _size_of(self, values: Array) -> Array:
        """What a change in each signal is a share of."""
        axes = self.known.axes
        signals = axes.to_user(values)
        noise = axes.to_user(values + self.known.noise) - signals
        least = np.maximum(LEAST_LEVEL * noise * ~axes.curved, ROUNDING * axes.size)
        return np.maximum(np.abs(signals), least)


def _draw(covariance: Array, rng: Generator) -> Array:
    """By eigenvalues, as settings close together make the matrix singular."""
    variances, directions = np.linalg.eigh(covariance)
    root = directions * np.sqrt(np.maximum(variances, 0)) @ directions.T
    return root @ rng.standard_normal(len(variances))
