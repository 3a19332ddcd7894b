"""Weighs settings by the model: the best one known, and one that is worth a trial."""

import numpy as np
from numpy.random import Generator

from controllers.arrays import Array, Mask
from controllers.control.surface.model import Model

STEP = 0.15  # the longest move: this share of a knob's range, and at most 35% of its value
FIRST_STEP = 0.08  # with nothing to go by, the operator may be at the edge of a cliff
CANDIDATES = 30  # around each of the best setting, the present one, and one at the frontier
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
        self.costs = self.cost(self.belief.means) + CEILING_PRICE * model.near_a_break(
            self.settings
        )
        noisy = self.cost(self.belief.means[1] + np.diag(self.known.noise), ceilings=False)
        swing = np.abs(noisy - self.cost(self.belief.means[1], ceilings=False)).sum()
        self.fee = min(FEE_SHARE * swing, HIGHEST_FEE)
        # Other things being equal, the operator's own setting is the best, and then the present.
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
        return (
            np.maximum(values - top - ROUNDING, 0)
            @ (self.policy.is_ceiling * self.policy.weights)
            / self.policy.weights.mean()
        )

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
        saved = self.cost(at_home, reference, ceilings=False) - self.cost(
            records.means[used], reference, ceilings=False
        )
        saved += np.clip(
            CEILING_PRICE * (self.excess(at_home) - self.excess(records.means[used])), -1, 1
        )
        return float(saved @ periods + ALLOWANCE * max(periods.sum(), LEAST_PERIODS))

    def _size_of(self, values: Array) -> Array:
        signals = self.known.axes.to_user(values)
        noise = self.known.axes.to_user(values + self.known.noise) - signals
        return np.maximum(
            np.maximum(np.abs(signals), LEAST_LEVEL * noise * ~self.known.axes.curved),
            1e-3 * self.known.axes.size,
        )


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


def _draw(covariance: Array, rng: Generator) -> Array:
    """By eigenvalues, as settings close together make the matrix singular."""
    variances, directions = np.linalg.eigh(covariance)
    root = directions * np.sqrt(np.maximum(variances, 0)) @ directions.T
    return root @ rng.standard_normal(len(variances))
