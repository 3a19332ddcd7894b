"""A Kalman filter for one signal. All of it is in the coordinates of `core.scale`."""

import math
import operator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.blas import daxpy, dger

from controllers.arrays import Array, Mask
from controllers.control.tracking.tuning import TrackingTuning
from controllers.core.change import ChangeDetector, Noise, surprise_of
from controllers.core.cleaning import corroborated

# The entries of a filter's state: these three, and then a gain for each knob.
LEVEL, LAG, LOAD, KNOBS = 0, 1, 2, slice(3, None)


class FilterPrior(NamedTuple):
    """What is believed of a signal before any reading."""

    mean: Array
    variance: Array
    signs: Array  # for each knob: +1 or -1 where a hint gives the sign of its gain, or else 0
    has_hints: Mask  # for each knob: whether it has a hint about any signal

    @classmethod
    def of(cls, signs: Array, has_hints: Mask, tuning: TrackingTuning) -> Self:
        """A knob whose hints name other signals is expected to do little to this one."""
        doubts = np.where(has_hints, tuning.slight_gain, tuning.gain_doubt)
        doubts[signs != 0] = tuning.hinted_gain / 2
        lag, lag_doubt = tuning.lag_prior
        mean = np.array([0, lag, tuning.gain_doubt, *(signs * tuning.hinted_gain)])
        deviation = np.array([1, lag_doubt, tuning.gain_doubt, *doubts])
        return cls(mean, deviation**2, signs, has_hints)


def obey_hints(gains: Array, signs: Array, tuning: TrackingTuning) -> Array:
    return np.where(signs == 0, gains, signs * np.maximum(signs * gains, tuning.slight_gain))


@dataclass
class SignalFilter:
    """Estimates the level, the lag and the gains in

        signal = level + lag × its last value + load gain × load + noise

    When the knobs move, the level shifts by gains · move. So the level always describes the
    present setting, and doubt about a gain matters only for a move away from it.
    """

    mean: Array
    covariance: Array
    noise: Noise
    detector: ChangeDetector = field(default_factory=ChangeDetector)
    latest: float = 0.0  # the last value, with an outlier clipped
    reported: float = 0.0  # the last value as it came
    coasted: bool = False  # whether `latest` is only what was expected

    @classmethod
    def blank(cls, prior: FilterPrior, tuning: TrackingTuning) -> Self:
        return cls(prior.mean.copy(), np.diag(prior.variance), Noise(tuning.noise_prior**2))

    def start_from(self, value: float, load: float) -> None:
        """Take the signal to be steady at this value."""
        self.latest = self.reported = value
        self.mean[LEVEL] = value * (1 - self.mean[LAG]) - self.mean[LOAD] * load

    def shift(self, move: Array, prior: FilterPrior, tuning: TrackingTuning) -> None:
        """The knobs have moved by this much."""
        self.mean[KNOBS] = obey_hints(self.mean[KNOBS], prior.signs, tuning)
        transition = np.eye(len(self.mean))
        transition[LEVEL, KNOBS] = move
        self.mean = transition @ self.mean
        covariance = transition @ self.covariance @ transition.T
        self.covariance = (covariance + covariance.T) / 2

    def coast(self, load: float) -> None:
        """Let a period pass with no reading to trust."""
        self.latest, self.coasted = self._predict(load)[1], True

    def test_move(
        self, move: Array, value: float, load: float, prior: FilterPrior, tuning: TrackingTuning
    ) -> None:
        """Blame the gains for a large surprise just after a move. A knob with hints cannot have
        changed its sign, so it is blamed only for doing more than was expected."""
        _, expected, variance = self._predict(load)
        if abs(surprise_of(value - expected, variance, tuning)) < tuning.outlier:
            return
        # As if the gains had been this doubtful before the move, which carries into the level.
        carried = np.eye(len(self.mean))[KNOBS]
        carried[:, LEVEL] = move
        is_blamed = ~prior.has_hints | (prior.signs * move * (value - expected) > 0)
        doubt = tuning.reopened_gains * prior.variance[KNOBS] * is_blamed
        self.covariance += carried.T * doubt @ carried

    def update(self, value: float, load: float, tuning: TrackingTuning) -> bool:
        """Learn from a reading. Returns whether it shows that the server has changed."""
        self.covariance[LEVEL, LEVEL] += tuning.level_drift * self.noise.variance
        spread, expected, variance = self._predict(load)
        surprise = surprise_of(value - expected, variance, tuning)
        if has_changed := self.detector.fires_on(surprise, tuning):
            # With this much doubt, the level takes most of the step that two readings agree on.
            step = corroborated(value, self.reported, expected) - expected
            self.covariance[LEVEL, LEVEL] += step**2
            spread, expected, variance = self._predict(load)
            surprise = surprise_of(value - expected, variance, tuning)

        self.noise.learn(surprise, variance, tuning)
        error = surprise * math.sqrt(variance)
        # mean += Pφ × error / variance, and P -= Pφφ'P / variance. BLAS itself takes a third of the
        # time that numpy does, and P is its own transpose.
        self.mean = daxpy(spread, self.mean, a=error / variance)
        self.covariance = dger(-1 / variance, spread, spread, a=self.covariance.T).T
        self.latest, self.reported, self.coasted = expected + error, value, False
        lag = self.mean.item(LAG)
        if not 0 <= lag <= tuning.largest_lag:
            bounded = min(max(lag, 0.0), tuning.largest_lag)
            self.mean[LEVEL] += (lag - bounded) * self.latest
            self.mean[LAG] = bounded
        return has_changed

    def doubt_gains(self, share: float, prior: FilterPrior) -> None:
        """Move the doubt about the knobs' gains this share of the way back to the prior's."""
        kept = np.ones(len(self.mean))
        kept[KNOBS] = math.sqrt(1 - share)
        self.covariance = kept[:, None] * self.covariance * kept + np.diag(
            (1 - kept**2) * prior.variance
        )

    def forget_gains(self, prior: FilterPrior) -> None:
        self.mean[KNOBS] = prior.mean[KNOBS]
        self.doubt_gains(1, prior)

    def arrived(self, periods: int) -> float:
        """What a step of 1 in the level has done to the signal after so many periods."""
        lag = self.mean.item(LAG)
        return (1 - lag**periods) / (1 - lag)

    def held(self, periods: int, load: float) -> float:
        """The signal after so many periods, if nothing moves."""
        level, lag, load_gain = self.mean.tolist()[: KNOBS.start]
        steady = (level + load_gain * load) / (1 - lag)
        return steady + lag**periods * (self.latest - steady)

    def _predict(self, load: float) -> tuple[Array, float, float]:
        """Pφ, the expected reading, and its variance φ'Pφ + σ², for φ = ∂reading/∂state."""
        level, lag, load_gain = self.mean.tolist()[: KNOBS.start]
        # After an unseen period, the level and the noise have each had two periods to act.
        echo = lag * self.coasted
        slope = (1 + echo, self.latest, (1 + echo) * load)
        spread = np.dot(slope, self.covariance[: KNOBS.start])
        doubt = max(sum(map(operator.mul, slope, spread.tolist())), 0.0)
        expected = level + lag * self.latest + load_gain * load
        return spread, expected, doubt + self.noise.variance * (1 + echo * echo)
