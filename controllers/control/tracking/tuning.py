"""The constants of the tracking policies. Coordinates are logarithms, and times are periods."""

import math
from dataclasses import dataclass

from controllers.core.rest import Backoff
from controllers.core.tuning import Tuning


@dataclass(frozen=True)
class TrackingTuning(Tuning):
    """`trimtab experiment ablations` shows what each rule behind these is worth."""

    # The prior deviation of a gain. A gain of 0.4 is 4% more signal for 10% more knob or load.
    gain_doubt: float = 0.4
    # A smaller gain is next to none. A hint is believed this far even where no effect shows.
    slight_gain: float = 0.1
    # The prior mean and deviation of the lag. Nearer 1 than the largest, a forecast would
    # multiply every error in the level.
    lag_prior: tuple[float, float] = (0.3, 0.2)
    largest_lag: float = 0.9
    # The level's random walk in each period, as a share of the noise's variance.
    level_drift: float = 0.003
    # The share of their prior doubt that gains get back in each period, as no gain is constant.
    gain_forgetting: float = 0.001
    # The first reading after a change holds the reload.
    skips_reloads: bool = True
    # The share of their prior doubt that gains get back when a move does something unexpected.
    reopened_gains: float = 1.0
    # A signal with a goal of zero is taken as relative, unless it is twice in a row beyond this.
    largest_relative: float = 10.0
    # Most of a move's effect has arrived after this many periods.
    horizon: int = 5

    # A miss is left alone while it is under this many deviations of noise, or this share of the
    # goal. It is called far once it is twice as large as that, and at least `far_miss`.
    noise_tolerance: float = 1.2
    smallest_miss: float = 0.015
    far_miss: float = 0.05
    # A move aims this share inside a broken limit, and one deviation of noise, so that it lasts.
    margin: float = 0.06
    # A model that is linear in logarithms is trusted for a factor of 2.
    longest_move: float = math.log(2)
    # For a move of one unit, as a share of the cost of holding. Among moves that cure a miss, it
    # chooses the shortest and, where a limit is broken, the one that ends nearest to `initial`.
    distance_charge: float = 0.02
    # The deviations of a forecast's doubt that `tracking-ofu` takes off a miss.
    optimism: float = 0.4

    # The worst miss has to shrink to this share of its least so far to count as progress.
    progress: float = 0.8
    # A move shows its effect in a few periods. After the first number with no progress a gain may
    # be wrong, and after the second no setting is likely to do.
    doubt_after: int = 20
    give_up_after: int = 60
    # Whether knobs that show no effect are then tried further out.
    sweeps: bool = True
    # The server may change, so a goal that was given up is tried again after these rests.
    retry: Backoff = Backoff(first=300, growth=2, longest=math.inf)
    # The calm that a step toward `initial` waits for: a lull is not yet the end of a peak.
    homeward: Backoff = Backoff(first=16, growth=2, longest=192)
    # A server is idle if its targets and its load have all fallen under this share.
    idle_share: float = 0.5
