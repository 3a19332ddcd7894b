"""Sorts out the periods that say something about the operator's present setting."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from controllers.arrays import Array, Mask
from controllers.pool.policy import BUSY
from hindsight import incidents, words
from hindsight.periods import GOALS, Periods, differ
from hindsight.report.calm import Calm, busiest_minute

# Less than this is a blip, which is no reason to change a config. An overload loses visitors, so
# for it more than one usual period is enough.
LASTING_STRAIN, LASTING_OVERLOAD = 60, 20  # seconds
# A default ceiling moves a little at each start of a sidecar. Within this share it is the same.
SAME_GOAL = 0.1


class Evidence:
    """Masks over the periods. `rows` are those that count, and `left_out` says why others do not.

    A period is `strained` if the operator's setting was not enough: there was trouble, the guard
    had to act, or the policy wanted another. `around` reads the log on either side of the range.
    """

    def __init__(self, periods: Periods, around: Callable[[], Periods]) -> None:
        self.periods, self._around, self.own = periods, around, periods.todays_own
        self.today = words.setting(periods.values_of(self.own))
        self.left_out = {
            "before your own setting or a goal was changed": ~self._is_as_today(),
            "with a reading missing": periods.is_unread(None) & ~periods.overloaded,
            "in which most requests failed, which no setting cures": periods.failing,
            "at a setting that a pause or a pin had chosen": self._is_pinned_away(),
        }
        self.rows = periods.inside & ~np.any(list(self.left_out.values()), axis=0)

        troubles = [rows for _, _, rows in incidents.troubles(periods)]
        self.troubled = self.rows & np.any(troubles, axis=0)
        self.overloaded = self.rows & periods.overloaded
        self.guarded = self.rows & (periods.reflex("guard_seconds") > 0)
        # Otherwise an answer only holds the knobs, or leads to the operator's own choice.
        is_judged = ~periods.is_paused & ~periods.is_unread(None)
        self.has_opinion = self.rows & is_judged & (periods.spec["policy"] != "fixed")
        self.wants_other = self.has_opinion & self.is_away(periods.advised)
        self.strained = self.troubled | self.guarded | self.wants_other

    def _is_as_today(self) -> Mask:
        periods, known = self.periods, ~np.isnan(self.own)
        is_same = np.all(periods.own[known] == self.own[known, None], axis=0)
        for name, signal in periods.spec.get("signals", {}).items():
            for goal in signal.keys() & GOALS:
                then = periods.of_spec("signals", name, goal)
                is_same &= np.abs(then - signal[goal]) <= SAME_GOAL * abs(signal[goal])
        return is_same & (known.sum() == len(periods.spec["knobs"]))

    def _is_pinned_away(self) -> Mask:
        """The periods of a pause away from the own setting, and of the way home from there."""
        is_away, rows = self.is_away(self.periods.in_force), np.arange(len(self.periods))
        if self.seeks_a_best:  # there is no way home
            return is_away & self.periods.is_paused
        last_paused = np.maximum.accumulate(np.where(self.periods.is_paused, rows, -1))
        last_at_home = np.maximum.accumulate(np.where(is_away, -1, rows))
        return last_paused > last_at_home

    def is_away(self, settings: Array) -> Mask:
        return np.any(differ(settings, self.own[:, None]), axis=0)

    @cached_property
    def calm(self) -> Calm:
        """A range of one night says nothing of what the day needs, so this looks beyond it."""
        return Calm(*np.fmax(Calm.of(self.periods), Calm.of(self._around())).tolist())

    @property
    def has_lasting_overload(self) -> bool:
        return self.periods.duration(self.overloaded) >= LASTING_OVERLOAD

    @property
    def has_lasting_strain(self) -> bool:
        spell = np.cumsum(~self.strained)[self.strained]
        seconds = np.bincount(spell, self.periods.seconds[self.strained])
        is_lasting = (seconds >= LASTING_STRAIN) & (np.bincount(spell) > 1)
        return self.has_lasting_overload or bool(is_lasting.any())

    @cached_property
    def is_short_of_cpu(self) -> bool:
        """Whether no CPU was idle through most of the overloads."""
        periods = self.periods
        is_busy = self.overloaded & (periods.resource("idle_cpu") < BUSY)
        mostly = periods.duration(is_busy) > periods.duration(self.overloaded) / 2
        return self.has_lasting_overload and mostly

    @property
    def seeks_a_best(self) -> bool:
        """Whether a goal is always at work, as a target is. A ceiling matters only when near."""
        signals = self.periods.spec.get("signals", {}).values()
        return any("ceiling" not in signal and "floor" not in signal for signal in signals)

    @cached_property
    def demand_in_overload(self) -> float:
        traffic = self.periods.traffic
        return self.periods.mean(traffic.requests / traffic.seconds, self.overloaded)

    @cached_property
    def most_answered(self) -> float:
        traffic = self.periods.traffic
        return busiest_minute(self.periods, traffic.answers / traffic.seconds, self.rows)

    def idle_workers(self, rows: Mask) -> tuple[float, float]:
        """The mean number of Apache's workers that idle connections held, and of all of them."""
        periods = self.periods
        idle, limit = periods.resource("idle_workers"), periods.request("knobs", "max_clients")
        return periods.mean(idle, rows), periods.mean(limit, rows)
