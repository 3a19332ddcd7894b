"""Chooses one fixed setting: what the policy wanted when it mattered, as far as the log allows."""

import math
from typing import NamedTuple

import numpy as np

from controllers.arrays import Array, Mask
from controllers.shapes import Json
from hindsight import words
from hindsight.report.evidence import LASTING_OVERLOAD, Evidence

# A fixed setting has to bear the peak, so it is taken from the periods with at least this share of
# the highest traffic, and not from the policy's slow way home afterwards.
NEAR_THE_PEAK = 0.8
# The number at a server is about Poisson. A limit leaves this many deviations over the calm mean.
DEVIATIONS = 2.0
# Idle connections that hold less than this share of the workers are not what is wrong.
FEW_IDLE = 0.2


class Choice(NamedTuple):
    """A setting, the periods that it was taken from, and why any knob is not as advised."""

    setting: Array
    basis: Mask
    notes: list[str]


def choose(evidence: Evidence) -> Choice:
    periods, basis = evidence.periods, _basis(evidence)
    setting, notes = evidence.own.copy(), list[str]()
    if periods.duration(basis) < LASTING_OVERLOAD:
        return Choice(setting, basis, notes)
    is_apache = periods.server.get("type") == "apache"
    for row, (name, knob) in enumerate(periods.knobs.items()):
        if np.isnan(own := evidence.own[row]):  # the knob has been dropped
            continue
        advised, seconds = periods.advised[row, basis], periods.seconds[basis]
        if "choices" in knob:
            setting[row] = np.bincount(np.nan_to_num(advised).astype(int), seconds).argmax()
            continue
        setting[row], note = _median(advised, seconds), ""
        if periods.kind == "pool" or (is_apache and name == "max_clients"):
            setting[row], note = _safe_limit(evidence, knob, own, setting[row])
        elif is_apache and name == "keep_alive" and setting[row] < own:
            untouched = evidence.troubled & ~evidence.guarded & (periods.in_force[row] == own)
            setting[row], note = _short_keep_alive(evidence, knob, own, setting[row], untouched)
        notes += filter(None, [note])
    return Choice(setting, basis, notes)


def _basis(evidence: Evidence) -> Mask:
    periods = evidence.periods
    if evidence.seeks_a_best:  # it has learned the most by the later half
        rows = evidence.rows & ~periods.is_paused
        return rows & (np.cumsum(rows) > rows.sum() // 2)
    demand, wanted = periods.demand, evidence.wants_other
    peak = evidence.busiest_minute(demand, wanted)
    return wanted & (evidence.troubled | ~(demand < NEAR_THE_PEAK * peak))


def _median(values: Array, seconds: Array) -> float:
    order = np.argsort(values)
    passed = np.cumsum(seconds[order])
    return float(values[order][np.searchsorted(passed, passed[-1] / 2)])


def _safe_limit(evidence: Evidence, knob: Json, own: float, limit: float) -> tuple[float, str]:
    """Bring a limit on workers as far back towards `own` as any fact demands, and name the fact."""
    periods, step = evidence.periods, knob.get("resolution", 1)
    if limit > own:
        fits = np.fmin.reduce(periods.resource("affordable_workers")[evidence.rows])
        caps = {
            "More workers would only wait for a core.": own if evidence.is_short_of_cpu else np.nan,
            f"No more than {fits:,.0f} workers fit under the memory ceiling.": fits,
            "A higher limit would need other lines changed.": periods.server.get(
                "max_limit", np.nan
            ),
        }
        if binding := [(most, fact) for fact, most in caps.items() if most < limit]:
            most, fact = min(binding)
            return max(math.floor(most / step) * step, own), fact
    elif limit < own:
        usual = np.fmax.reduce(evidence.workers_in_use[evidence.calm], initial=0)
        room = f"The limit leaves room for the {words.number(usual)} at once that calm times had."
        floors = {
            room: usual + DEVIATIONS * math.sqrt(usual),
            "A lower limit would need other lines changed.": periods.server.get("min_limit", 0),
        }
        if binding := [(least, fact) for fact, least in floors.items() if least > limit]:
            least, fact = max(binding)
            return min(math.ceil(least / step) * step, own), fact
    return limit, ""


def _short_keep_alive(
    evidence: Evidence, knob: Json, own: float, advised: float, untouched: Mask
) -> tuple[float, str]:
    """Check the advice against the trouble that Apache had with its own keep-alive.

    A policy that is not followed repeats its first, careful step. Workers held grow about as the
    square root of the timeout, so the whole way is: own * (ceiling / saturation)^2.
    """
    periods = evidence.periods
    idle, workers = evidence.idle_workers(untouched)
    if idle < FEW_IDLE * workers:
        held = f"idle connections held only {words.number(idle)} of {workers:,.0f} workers"
        return own, f"A shorter keep-alive would free little: {held}."
    ceiling = periods.spec["signals"].get("saturation", {}).get("ceiling", np.nan)
    saturation = evidence.busiest_minute(periods.request("signals", "saturation"), untouched)
    if saturation > ceiling > 0:
        step = knob.get("resolution", 0.001)
        enough = round(math.floor(own * (ceiling / saturation) ** 2 / step) * step, 3)
        if (enough := max(enough, knob["min"])) < advised:
            first_step = f"The policy's first step was a keep-alive of {words.value(advised)} s"
            return (
                enough,
                f"{first_step}, too little for a saturation of {words.number(saturation)}.",
            )
    return advised, ""
