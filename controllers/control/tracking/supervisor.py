"""Watches how tuning goes over many periods, and says when to stop trusting it."""

import math
from dataclasses import dataclass

from controllers.arrays import Array
from controllers.control.policy import Reading
from controllers.control.tracking.objective import Standing

# Periods far from a goal with no progress. A move shows its effect in a few, so after the first
# number a sign may be wrong, and after the second no setting is likely to do.
DOUBT_AFTER = 20
GIVE_UP_AFTER = 60
BOLD_EVERY = 7  # periods: time for one bold move to show its effect, and to be taken back
# The server may change, so it explores again after this many periods, then twice as many, and on.
RETRY_AFTER = 300
# The worst miss has to shrink to this share of its best so far to count as progress.
PROGRESS = 0.8
SMOOTHING = 0.3  # so that one lucky reading is no progress
# A miss that grows by this share of the goal, or of itself, means that something new has happened.
SETBACK = 0.3

# With more than this share of the load that it had on target, a slack server is not idle.
IDLE_LOAD = 0.7

# Periods with every ceiling met before a step home: a lull is not yet the end of a peak.
CALM_PERIODS = 16
# A step home that soon breaks a ceiling doubles the wait for the next one, up to this.
LONGEST_WAIT = 12 * CALM_PERIODS
# Periods between searches for a step home, which is never urgent.
LOOK_EVERY = 4


@dataclass
class Supervisor:
    goals: Array
    last_good: Array  # the last setting that met the goals; at first, the initial one
    good_load: float = math.nan  # the load then, if it was given
    has_met_goals: bool = False
    idle: bool = False
    stuck_periods: int = 0
    miss: float = 0.0  # smoothed
    least_miss: float = math.inf  # since the goals were last met
    calm_periods: int = 0
    patience: int = CALM_PERIODS
    on_trial: bool = False  # whether the last move was a step home

    def observe(self, standing: Standing, reading: Reading) -> None:
        self.idle = standing.slack and self._demand_has_gone(reading.load)
        self._watch_progress(standing, reading)
        self._watch_calm(standing)

    def _demand_has_gone(self, load: float) -> bool:
        still_loaded = load > IDLE_LOAD * self.good_load  # false if either is unknown
        # A server that never met its targets may only be badly set, so tuning gets its turn first.
        has_had_its_turn = self.has_met_goals or self.unreachable
        return load == 0 or (has_had_its_turn and not still_loaded)

    def _watch_progress(self, standing: Standing, reading: Reading) -> None:
        smoothing = SMOOTHING if self.least_miss < math.inf else 1
        self.miss += smoothing * (standing.worst_miss - self.miss)
        # Its own exploring makes the miss grow too, so only a setback well after that counts.
        rested = self.unreachable and self._into_retry > GIVE_UP_AFTER
        setback = rested and self.miss - self.least_miss > SETBACK * max(self.least_miss, 1)
        if not standing.far and not standing.slack:
            self.last_good, self.good_load, self.has_met_goals = reading.knobs, reading.load, True
            self.stuck_periods, self.least_miss = 0, math.inf
        elif self.miss < PROGRESS * self.least_miss or setback:
            self.stuck_periods, self.least_miss = 0, self.miss
        elif reading.followed and not self.idle:
            self.stuck_periods += 1

    def _watch_calm(self, standing: Standing) -> None:
        if standing.broken.any() and self.on_trial:
            self.patience, self.on_trial = min(2 * self.patience, LONGEST_WAIT), False
        self.calm_periods = 0 if standing.broken.any() or standing.far else self.calm_periods + 1
        if self.calm and self.on_trial:
            self.patience, self.on_trial = max(self.patience // 2, CALM_PERIODS), False

    def stepped_home(self) -> None:
        self.calm_periods, self.on_trial = 0, True

    @property
    def unreachable(self) -> bool:
        return self.stuck_periods >= GIVE_UP_AFTER

    @property
    def doubts_gains(self) -> bool:
        return self.stuck_periods == DOUBT_AFTER or self._into_retry == 0

    @property
    def explores(self) -> bool:
        return not self.unreachable or self._into_retry < DOUBT_AFTER

    @property
    def bold(self) -> bool:
        """What has been tried has not worked, so now and then hope more from what has not."""
        return 0 < self.stuck_periods < GIVE_UP_AFTER and self.stuck_periods % BOLD_EVERY == 0

    @property
    def calm(self) -> bool:
        return self.calm_periods >= self.patience

    @property
    def looks_homeward(self) -> bool:
        return self.calm and self.calm_periods % LOOK_EVERY == 0

    @property
    def _into_retry(self) -> float:
        """Periods since the latest retry began."""
        if self.stuck_periods < RETRY_AFTER:
            return math.inf
        retries = int(math.log2(self.stuck_periods / RETRY_AFTER))
        return self.stuck_periods - RETRY_AFTER * 2**retries
