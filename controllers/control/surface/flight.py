"""What `knob-thompson` does about a broken ceiling or floor: which way to go, and when to stop."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from controllers.arrays import Array
from controllers.control.policy import Reading
from controllers.control.surface.model import SurfaceModel


@dataclass
class Flight:
    """How the flight from a broken limit is going. An excess is in the model's coordinates."""

    fled_from: Array  # the last setting at which it brought progress
    excess: float = 0.0  # in the latest reading; 0 if that kept every limit
    least_excess: float = math.inf  # since the limit broke
    fruitless_readings: int = 0  # since the last progress

    def end(self) -> None:
        self.least_excess, self.fruitless_readings = math.inf, 0

    def has_progressed(self, excess: float, reading: Reading, model: SurfaceModel) -> bool:
        """Whether the excess is plainly the least so far. If so, that is noted."""
        noise = model.noise @ model.policy.broken_limits(reading.signals)
        if excess >= self.least_excess - model.tuning.outlier * noise:
            return False
        self.least_excess, self.fruitless_readings = excess, 0
        return True


def excess_of(reading: Reading, model: SurfaceModel) -> float:
    policy = model.policy
    if not any(is_broken := policy.broken_limits(reading.signals).tolist()):
        return 0.0
    values, goals = model.scales.to_model(np.array([reading.signals, policy.goals]))
    return float(policy.sides * (values - goals) @ is_broken)


def contradicts_its_record(reading: Reading, model: SurfaceModel) -> bool:
    """Whether a limit is broken by far more than noise where it was known to be kept."""
    records, policy, tuning = model.known.records, model.policy, model.tuning
    row = records.find(reading.knobs, model.known.demand.coordinate, tuning.load_band)
    if row is None or model.breaks_a_limit(records.means[row]):
        return False
    worse_by = policy.sides * (model.scales.to_model(reading.signals) - records.means[row])
    is_far = worse_by > 2 * tuning.outlier * model.noise
    return bool((is_far & policy.broken_limits(reading.signals)).any())


def way_out(reading: Reading, refuge: Array, model: SurfaceModel, rng: Generator) -> Array:
    """The refuge if that is expected to be safe, and else a long step the way that looks best."""
    setting, policy, tuning = reading.knobs, model.policy, model.tuning
    is_elsewhere = not np.array_equal(refuge, setting)
    if is_elsewhere and not model.breaks_a_limit(model.believe(refuge[None]).means[0]):
        return refuge

    step = tuning.first_step if model.known.records.are_all_at(setting) else tuning.step
    options = model.space.nearby(setting, step, rng)
    # A short step would show too little, and it could dither about one bad record for ever.
    distances = model.space.distances(options, setting)
    options = options[distances >= min(step / 2, distances.max())]
    if (is_untried := model.has_untried_choice(options)).any():
        options = options[is_untried]
    model.refit(setting)
    belief = model.believe(np.vstack([setting, options]))
    hope = belief.doubts_beside(0) * rng.standard_normal(belief.means.shape) / 2
    excesses = (belief.means + hope)[1:] @ (policy.sides * policy.broken_limits(reading.signals))
    # It stops after some moves of `max_change`, to see whether the way is right.
    leg = tuning.longest_way / tuning.patience * policy.limits.max_change
    return options[np.argmin(excesses)].clip(setting - leg, setting + leg)
