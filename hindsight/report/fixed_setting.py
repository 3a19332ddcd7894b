"""Chooses one fixed setting: what the policy wanted when it mattered, as far as the log allows."""

import math
from typing import NamedTuple

import numpy as np

from controllers.arrays import Array, Mask
from controllers.pool.policy import BUSY
from controllers.shapes import Json
from hindsight import incidents, words
from hindsight.report.calm import busiest_minute
from hindsight.report.evidence import LASTING_OVERLOAD, Evidence

# A fixed setting has to bear the peak, so it is taken from the periods with at least this share of
# the highest traffic, and not from the policy's slow way home afterwards.
NEAR_THE_PEAK = 0.8
SURGE = 1.1  # times another rate of traffic: so much more is no accident of counting
STALLED = 0.5  # of the answers that it could have given
# The number at a server is about Poisson. A limit leaves this many deviations over the calm mean.
DEVIATIONS = 2.0
# Idle connections that hold less than this share of the workers are not what is wrong.
FEW_IDLE = 0.2
DIGITS = 3  # of its range, to which a knob with no resolution is rounded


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
    for row, name in enumerate(periods.knobs):
        if np.isnan(own := evidence.own[row]):  # the knob has been dropped
            continue
        knob, note = periods.spec["knobs"][name], ""
        value = _typical(knob, own, periods.advised[row, basis], periods.seconds[basis])
        if periods.kind == "pool" or (is_apache and name == "max_clients"):
            value, note = _safe_limit(evidence, knob, own, value)
        elif is_apache and name == "keep_alive" and value < own:
            value, note = _short_keep_alive(evidence, knob, row, value)
        setting[row] = value
        notes += filter(None, [note])
    return Choice(setting, basis, notes)


def _basis(evidence: Evidence) -> Mask:
    periods = evidence.periods
    if evidence.seeks_a_best:  # it has learned the most by the later half
        rows = evidence.has_opinion
        return rows & (np.cumsum(rows) > rows.sum() // 2)
    demand, wanted = periods.demand, evidence.wants_other
    if periods.kind == "pool":
        wanted = wanted & ((periods.advised[0] > evidence.own[0]) | _where_a_cut_helps(evidence))
    peak = busiest_minute(periods, demand, wanted)
    return wanted & (evidence.troubled | ~(demand < NEAR_THE_PEAK * peak))


def _where_a_cut_helps(evidence: Evidence) -> Mask:
    """A pool's requests also pile up when its database hangs, and the policy then tries a cut.

    So an overload counts only if a cut kept the answers coming or, where none was tried, if more
    traffic or a busy CPU explains it.
    """
    periods = evidence.periods
    is_cut = periods.in_force[0] < evidence.own[0]
    helps = is_cut.copy()
    answers, idle_cpu = periods.traffic.answers / periods.seconds, periods.resource("idle_cpu")
    for each in incidents.find(periods):
        rows = np.arange(each.first, each.last + 1)
        demand, tried = periods.mean(periods.demand, rows), rows[is_cut[rows]]
        if periods.duration(tried) >= LASTING_OVERLOAD:
            expected = np.fmin(demand, evidence.calm.demand)
            helps[rows] = periods.mean(answers, tried) >= STALLED * expected
        else:
            is_usual = demand <= SURGE * evidence.calm.demand
            helps[rows] = not is_usual or periods.mean(idle_cpu, rows) < BUSY
    return helps


def _typical(knob: Json, own: float, advised: Array, seconds: Array) -> float:
    """The median over time, within today's bounds; or else the commonest choice."""
    if "choices" in knob:
        return float(np.bincount(np.nan_to_num(advised).astype(int), seconds).argmax())
    order = np.argsort(advised)
    passed = np.cumsum(seconds[order])
    value = float(advised[order][np.searchsorted(passed, passed[-1] / 2)])
    if "resolution" not in knob and value != own:
        value = round(value, DIGITS - math.ceil(math.log10(knob["max"] - knob["min"] or 1)))
    return min(max(value, knob["min"]), knob["max"])


def _safe_limit(evidence: Evidence, knob: Json, own: float, limit: float) -> tuple[float, str]:
    """Bring a limit on workers as far back towards `own` as any fact demands, and name the fact."""
    periods, step = evidence.periods, knob.get("resolution", 1)
    wanted, other_lines = (
        f"The policy wanted a limit of {words.value(limit)}",
        "other lines forbid that",
    )
    if limit > own:
        fits = np.fmin.reduce(periods.resource("affordable_workers")[evidence.rows])
        caps = {
            "more workers would only wait for a core": own if evidence.is_short_of_cpu else np.nan,
            f"only {np.floor(fits):,.0f} workers fit under the memory ceiling": fits,
            other_lines: periods.server.get("max_limit", np.nan),
        }
        if binding := [(most, fact) for fact, most in caps.items() if most < limit]:
            most, fact = min(binding)
            return max(math.floor(most / step) * step, own), f"{wanted}, but {fact}."
    elif limit < own:
        usual = max(0, evidence.calm.in_use)
        room = f"a fixed one must leave room for the {words.number(usual)} in use with no overload"
        floors = {
            room: usual + DEVIATIONS * math.sqrt(usual),
            other_lines: periods.server.get("min_limit", 0),
        }
        if binding := [(least, fact) for fact, least in floors.items() if least > limit]:
            least, fact = max(binding)
            return min(math.ceil(least / step) * step, own), f"{wanted}, but {fact}."
    return limit, ""


def _short_keep_alive(
    evidence: Evidence, knob: Json, row: int, advised: float
) -> tuple[float, str]:
    """Check the advice against the trouble that Apache had with its own keep-alive.

    A policy that is not followed repeats its first, careful step. Workers held grow about as the
    square root of the timeout, so the whole way is: own * (ceiling / saturation)^2.
    """
    periods, own = evidence.periods, evidence.own[row]
    if periods.digest.has(True, "request", "sidecar", "behind_proxy")[evidence.strained].any():
        return own, "Keep-alive must stay: behind a load balancer, a shorter one causes 502s."
    untouched = evidence.troubled & ~evidence.guarded & (periods.in_force[row] == own)
    idle, workers = evidence.idle_workers(untouched)
    if idle < FEW_IDLE * workers:
        held = f"idle connections held only {idle:,.0f} of {workers:,.0f} workers"
        return own, f"A shorter keep-alive would free little: {held}."
    ceiling = periods.spec["signals"].get("saturation", {}).get("ceiling", np.nan)
    saturation = busiest_minute(periods, periods.request("signals", "saturation"), untouched)
    if saturation > ceiling > 0:
        step = knob.get("resolution", 0.001)
        enough = round(math.floor(own * (ceiling / saturation) ** 2 / step) * step, 3)
        if (enough := max(enough, knob["min"])) < advised:
            first = f"The policy's first step, a keep-alive of {words.value(advised)} s,"
            return enough, f"{first} is too little for a saturation of {words.number(saturation)}."
    return advised, ""
