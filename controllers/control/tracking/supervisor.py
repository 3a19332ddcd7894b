"""Watches how tuning goes over many periods, and says when to stop trusting it."""

import math
from dataclasses import dataclass, field

from controllers.arrays import Array
from controllers.control.policy import Reading
from controllers.control.tracking.standing import Standing
from controllers.control.tracking.tuning import TrackingTuning
from controllers.core.rest import Rest


@dataclass
class Supervisor:
    """Answers three questions: is the server idle, are the goals out of reach, and has it been
    calm for long enough to step back toward the operator's setting?"""

    goals: Array  # those that all this is about
    last_good: Array  # the last setting that met them; at first, the initial one
    good_load: float = math.nan  # the load then, if it was given
    has_met_goals: bool = False
    idle: bool = False

    miss: float = 0.0  # the worst, smoothed
    least_miss: float = math.inf  # since the goals were last met
    stuck_periods: int = 0  # far from a goal, with no progress
    unreachable: bool = False
    retry: Rest = field(default_factory=Rest)

    homeward: Rest = field(default_factory=Rest)
    has_stepped_home: bool = False  # and that step has yet to prove safe

    def observe(
        self, standing: Standing, reading: Reading, load: float, tuning: TrackingTuning
    ) -> bool:
        """Take in a period. Returns whether the gains should now be doubted."""
        self.idle = standing.is_slack and self._demand_has_gone(load, tuning)
        self._watch_calm(standing, tuning)
        smoothing = tuning.smoothing if self.least_miss < math.inf else 1
        self.miss += smoothing * (standing.worst_measured - self.miss)
        if not standing.is_far and not standing.is_slack:
            self.last_good, self.good_load, self.has_met_goals = reading.knobs, load, True
            self._start_counting(math.inf)
        elif self.miss < tuning.progress * self.least_miss or self._is_set_back(tuning):
            self._start_counting(self.miss)
        elif reading.followed and not self.idle:
            return self._count_stuck_period(tuning)
        return False

    def stepped_home(self, tuning: TrackingTuning) -> None:
        self.homeward.begin(tuning.homeward, is_longer=False)
        self.has_stepped_home = True

    def _demand_has_gone(self, load: float, tuning: TrackingTuning) -> bool:
        still_loaded = load > tuning.idle_share * self.good_load  # false if either is unknown
        # A server that never met its targets may only be badly set, so tuning gets its turn first.
        has_had_its_turn = self.has_met_goals or self.unreachable
        return load == 0 or (has_had_its_turn and not still_loaded)

    def _start_counting(self, least_miss: float) -> None:
        self.stuck_periods, self.least_miss = 0, least_miss
        if self.unreachable:
            self.unreachable, self.retry = False, Rest()

    def _is_set_back(self, tuning: TrackingTuning) -> bool:
        """Whether something new has made the miss grow. Exploring does so too, so this counts
        only well into a rest."""
        has_rested = self.retry.length - self.retry.remaining > tuning.give_up_after
        growth = (self.miss - self.least_miss) / max(self.least_miss, 1)
        return self.retry.is_on and has_rested and growth > 1 - tuning.progress

    def _count_stuck_period(self, tuning: TrackingTuning) -> bool:
        if self.retry.is_on:
            self.retry.advance(1, tuning.retry)
            if not self.retry.is_on:  # a retry is shorter than the first try
                self.stuck_periods = tuning.give_up_after - tuning.doubt_after
            return not self.retry.is_on
        self.stuck_periods += 1
        if self.stuck_periods >= tuning.give_up_after:
            self.unreachable = True
            self.retry.begin(tuning.retry)
        return self.stuck_periods == tuning.doubt_after

    def _watch_calm(self, standing: Standing, tuning: TrackingTuning) -> None:
        if standing.breaks_a_limit or standing.is_far:
            has_failed = self.has_stepped_home and standing.breaks_a_limit
            self.homeward.begin(tuning.homeward, is_longer=has_failed)
            self.has_stepped_home &= not has_failed
            return
        self.homeward.advance(1, tuning.homeward)
        if self.has_stepped_home and not self.homeward.is_on:
            self.homeward.length /= tuning.homeward.growth
            self.has_stepped_home = False
