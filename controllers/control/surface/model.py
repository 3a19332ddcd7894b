"""Predicts every signal at any setting, from the records."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from controllers.arrays import Array, Mask
from controllers.control.policy import ControlPolicy
from controllers.control.surface.knowledge import SurfaceKnowledge
from controllers.control.surface.process import (
    Evidence,
    KernelShape,
    Places,
    Posterior,
    likeliest_shape,
)
from controllers.control.surface.space import SettingSpace
from controllers.core.scale import ROUNDING, Scales


class Belief(NamedTuple):
    """The posterior of the signals at some settings, in the model's coordinates."""

    means: Array  # settings × signals
    covariances: Array  # signals × settings × settings

    def doubts_beside(self, index: int) -> Array:
        """The deviation of each setting's difference from one of them."""
        own = self.covariances.diagonal(axis1=1, axis2=2)
        variances = own + own[:, [index]] - 2 * self.covariances[:, index]
        return np.sqrt(np.maximum(variances, 0)).T


class SurfaceModel:
    """A Gaussian process for each signal. It is a view of `known`, and has no state of its own."""

    def __init__(
        self, known: SurfaceKnowledge, policy: ControlPolicy, space: SettingSpace, hints: Array
    ) -> None:
        self.known, self.policy, self.space, self._hints = known, policy, space, hints
        self.tuning = space.tuning

    @property
    def scales(self) -> Scales:
        return Scales([signal.scale for signal in self.known.signals])

    @property
    def noise(self) -> Array:
        return np.array([signal.noise.deviation for signal in self.known.signals])

    def believe(self, settings: Array, loads: Array | None = None) -> Belief:
        """The signals at these settings: at the latest load, unless others are given."""
        known, count = self.known, len(settings)
        loads = np.full(count, known.demand.coordinate) if loads is None else loads
        places = Places(self.space.points(settings), loads)
        found = [
            Posterior(evidence, KernelShape(signal.length, signal.amplitude)).at(places)
            for evidence, signal in zip(self._evidence(), known.signals, strict=True)
        ]
        means, covariances = map(np.array, zip(*found, strict=True))
        return Belief(means.T + self._hinted(settings), covariances)

    def refit(self, setting: Array) -> None:
        """Choose each process's shape, and note how the load bears on it at this setting."""
        known, tuning = self.known, self.tuning
        for signal, evidence, is_limit in zip(
            known.signals, self._evidence(), self.policy.is_limit, strict=True
        ):
            least = tuning.least_amplitude * signal.noise.deviation
            # However quiet a signal is, a knob may matter to it. But a count that sits at its
            # ceiling of zero would then forbid every trial.
            if not (is_limit and signal.scale.is_linear):
                least = max(least, tuning.hinted_gain / 2)
            signal.length, signal.amplitude = likeliest_shape(evidence, least)
        if known.demand.first:
            loads = known.demand.coordinate + np.array([-0.5, 0.5]) * tuning.load_band
            belief = self.believe(np.array([setting, setting]), loads)
            gains = (belief.means[1] - belief.means[0]) / tuning.load_band
            doubts = belief.doubts_beside(0)[1] / tuning.load_band
            for signal, gain, doubt in zip(known.signals, gains, doubts, strict=True):
                signal.load_gain, signal.load_gain_variance = float(gain), float(doubt**2)

    def breaks_a_limit(self, values: Array) -> Mask:
        """Mark the rows of signals, in the model's coordinates, that break a ceiling or a floor."""
        policy = self.policy
        beyond = policy.sides * (self.scales.to_user(values) - policy.goals)
        return (beyond > ROUNDING * policy.goal_sizes).any(-1)

    def near_a_break(self, settings: Array) -> Mask:
        """Whether each setting is not twice as near to one that kept the limits at about this load
        as to one that broke them. A smooth model alone would walk off the same cliff again."""
        known, records, tuning = self.known, self.known.records, self.tuning
        telling = np.abs(records.loads - known.demand.coordinate) < 2 * tuning.load_band
        telling &= (records.readings > 0) & (records.times > known.clock - tuning.shunning.longest)
        broke = self.breaks_a_limit(records.means)
        apart = cdist(self.space.points(settings), self.space.points(records.settings))
        bad, good = (apart[:, telling & side].min(1, initial=np.inf) for side in (broke, ~broke))
        return np.isfinite(good) & (bad < 2 * good)

    def forget_lone_break(self, setting: Array) -> None:
        """Drop the record of this setting if one reading broke a limit there, as it may be bad."""
        records = self.known.records
        is_lone = records.are_at(setting) & (records.readings == 1)
        is_lone &= self.breaks_a_limit(records.means)
        if records.readings[~is_lone].any():
            records.readings[is_lone] = 0

    def has_untried_choice(self, settings: Array) -> Mask:
        return self.space.has_untried_choice(settings, self.known.records.tried)

    def has_untried_names(self) -> bool:
        tried, knobs = self.known.records.tried, np.flatnonzero(self.space.is_unordered)
        return any(len(set(tried[:, knob])) <= self.policy.limits.high[knob] for knob in knobs)

    def distance_to_known(self, setting: Array) -> float:
        return float(self.space.distances(self.known.records.tried, setting).min(initial=np.inf))

    def _hinted(self, settings: Array) -> Array:
        """The prior mean. Only its differences matter."""
        is_curved = [not signal.scale.is_linear for signal in self.known.signals]
        return self.tuning.hinted_gain * self.space.logarithms(settings) @ self._hints.T * is_curved

    def _evidence(self) -> list[Evidence]:
        records, used, tuning = self.known.records, self.known.records.used, self.tuning
        settings = records.settings[used]
        places = Places(self.space.points(settings), records.loads[used])
        means = records.means[used] - self._hinted(settings)
        counts = np.minimum(records.readings[used], tuning.memory)
        return [
            Evidence(places, own, counts, signal.noise.deviation, tuning)
            for own, signal in zip(means.T, self.known.signals, strict=True)
        ]
