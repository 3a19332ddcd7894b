"""The constants of `knob-thompson`. Distances are in the units of `space`, and times in periods."""

from dataclasses import dataclass

from controllers.core.rest import Backoff
from controllers.core.tuning import Tuning


@dataclass(frozen=True)
class SurfaceTuning(Tuning):
    """`trimtab experiment ablations` shows what each rule behind these is worth."""

    knob_offset: float = 1.0  # it has no slope to follow, so it should not crawl near zero
    surprises_in_a_row: float = 4  # a change makes it forget everything, so it must be surer
    least_noise: float = 1e-4  # a gain of 1% may be all that there is to find
    price: float = 0.01  # of the objective
    # Latency may fall a hundredfold from its first readings, so its offset is smaller.
    offset_to_minimize: float = 0.002

    # Readings at the first setting, whose median and spread give the scale and the noise.
    first_readings: int = 5
    # The records that are kept. Loads that are this near in logarithms share one.
    most_records: int = 64
    load_band: float = 0.15

    # The Gaussian process chooses among these: how far a knob's effect reaches, and its size
    # beside the spread that was seen.
    lengths: tuple[float, ...] = (0.2, 0.4, 0.8, 1.6)
    amplitudes: tuple[float, ...] = (0.3, 0.8, 2.0)
    # A knob is expected to matter by at least this many deviations of noise.
    least_amplitude: float = 4.0
    # The share of the knobs' effect that depends on the load.
    load_share: float = 0.25

    # The first step, when the operator may be at a cliff's edge, and the longest. That is taken
    # once trials have a budget of so many periods' worth of the objective.
    first_step: float = 0.08
    step: float = 0.15
    budget_for_long_steps: float = 4.0
    # Settings that are drawn around each one from which a trial may start.
    candidates: int = 30
    # Deviations by which a signal is feared to be worse than expected.
    fear: float = 2.5
    # Trials may cost this share of what staying put would have earned. The same share may be given
    # up to stay at home, while the gain elsewhere is in doubt.
    allowance: float = 0.03
    # It has the allowance of this many periods from the start.
    advance_periods: int = 20

    # It takes no rest until it has this many readings near the present load.
    exploring: int = 45
    # A trial takes this many readings, unless it is plainly worse before that.
    trial_readings: int = 3
    # Between trials that fail. It never stops: a deploy may make another setting better.
    between_trials: Backoff = Backoff(first=2, growth=1.3, longest=200)
    # How long a setting that broke a limit is shunned on the word of one reading.
    shunning: Backoff = Backoff(first=50, growth=3, longest=5000)
    # The most steps on the way to a setting, and the periods of advising one that is not made.
    longest_way: int = 30
    patience: int = 3
