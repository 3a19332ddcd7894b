"""Sorts the periods under the operator's present setting into those that bear on advice."""

from functools import cached_property

import numpy as np

from controllers.arrays import Array, Mask
from controllers.pool.policy import BUSY
from hindsight import incidents, words
from hindsight.periods import Periods, differ

# Less than this is a blip, which is no reason to change a config. An overload loses visitors, so
# for it more than one usual period is enough.
LASTING_STRAIN, LASTING_OVERLOAD = 60, 20  # seconds
# A queue builds up before an overload is declared, and drains after it.
CALM_DISTANCE = 30  # seconds
MINUTE = 60


class Evidence:
    """Masks over the periods. `rows` are those since the operator last changed their own setting.

    A period is `strained` if that setting was not enough: there was trouble, the guard had to act,
    or the policy wanted another. It is `calm` if it is far from any that was.
    """

    def __init__(self, periods: Periods) -> None:
        self.periods, last = periods, np.flatnonzero(periods.inside)[-1]
        self.own = periods.own[:, last]
        self.today = words.setting(periods.values_of(self.own))
        is_same = (periods.own == self.own[:, None])[~np.isnan(self.own)].all(0)
        since = np.flatnonzero(~is_same[:last]).max(initial=-1) + 1
        self.rows = periods.inside & (np.arange(len(periods)) >= since)
        self.is_cut_short = bool((periods.inside & ~self.rows).any())

        troubles = [rows for _, _, rows in incidents.troubles(periods)]
        self.troubled = self.rows & np.any(troubles, axis=0)
        self.overloaded = self.rows & periods.overloaded
        self.guarded = self.rows & (periods.reflex("guard_seconds") > 0)
        self.wants_other = self.rows & self.is_away(periods.advised) & ~periods.is_paused
        self.strained = self.troubled | self.guarded | self.wants_other

    def is_away(self, settings: Array) -> Mask:
        return np.any(differ(settings, self.own[:, None]), axis=0)

    @cached_property
    def calm(self) -> Mask:
        clock = self.periods.elapsed
        near = clock[self.strained]
        begins = np.searchsorted(near, clock - CALM_DISTANCE)
        return self.rows & (begins == np.searchsorted(near, clock + CALM_DISTANCE, "right"))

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
        return self.busiest_minute(traffic.answers / traffic.seconds, self.rows)

    @property
    def workers_in_use(self) -> Array:
        periods = self.periods
        if periods.kind == "pool":
            return periods.request("in_flight")
        return periods.request("signals", "saturation") * periods.request("knobs", "max_clients")

    def idle_workers(self, rows: Mask) -> tuple[float, float]:
        """The mean number of Apache's workers that idle connections held, and of all of them."""
        periods = self.periods
        idle, limit = periods.resource("idle_workers"), periods.request("knobs", "max_clients")
        return periods.mean(idle, rows), periods.mean(limit, rows)

    def busiest_minute(self, per_second: Array, rows: Mask) -> float:
        """The highest mean over a minute of these periods, or NaN. One period is too noisy."""
        periods, known = self.periods, rows & ~np.isnan(per_second)
        if not (seconds := periods.seconds[known]).sum():
            return np.nan
        _, minute = np.unique((np.cumsum(seconds) - seconds) // MINUTE, return_inverse=True)
        lasted = np.bincount(minute, seconds)
        means = np.bincount(minute, per_second[known] * seconds) / np.fmax(lasted, 1e-9)
        return float(means[lasted >= min(lasted.max(), MINUTE) / 2].max())
