"""The evidence for an advice, as sentences."""

from collections.abc import Iterator

import numpy as np

from controllers.arrays import Array, Mask
from hindsight import words
from hindsight.periods import Periods, differ
from hindsight.report.calm import busiest_minute, workers_in_use
from hindsight.report.evidence import Evidence
from hindsight.report.fixed_setting import FEW_IDLE, Choice
from hindsight.report.visitors import Totals

NEARLY_A_DAY = 22 * 3600
# A setting counts as tried if each knob was in force at it, or within this share of it.
NEAR = 0.2


def scope(evidence: Evidence) -> Iterator[str]:
    periods = evidence.periods
    for why, rows in evidence.left_out.items():
        if seconds := periods.duration(rows & periods.inside):
            yield f"Not counted: {words.span(seconds)} {why}."
    if 0 < (seconds := periods.duration(evidence.rows)) < NEARLY_A_DAY:
        yield f"This rests on only {words.span(seconds)}, which may miss the busiest time of day."


def comfort(evidence: Evidence, rows: Mask) -> Iterator[str]:
    """How near the operator's own setting came to its limits."""
    periods = evidence.periods
    if readings := _readings(periods, rows):
        yield f"Under it, {readings}."
    if periods.kind == "pool":
        most = words.number(np.nanmax(workers_in_use(periods)[rows], initial=0))
        yield f"At most {most} requests were in flight, as the mean of a period."
    if troubled := periods.duration(evidence.troubled):
        yield f"There was trouble for {words.span(troubled)} in all, too brief to change it for."
    if not np.isnan(busiest := busiest_minute(periods, periods.demand, rows)):
        yield f"The busiest minute had {periods.traffic_of(busiest)}. The log says nothing of more."


def strain(evidence: Evidence) -> Iterator[str]:
    """What was wrong, and what the server was short of."""
    periods, troubled, overloaded = evidence.periods, evidence.troubled, evidence.overloaded
    if overloaded.any():
        yield f"It was overloaded for {words.span(periods.duration(overloaded))}."
    if evidence.has_lasting_overload:
        if not np.isnan(evidence.demand_in_overload + evidence.most_answered):
            seen, most = map(words.number, (evidence.demand_in_overload, evidence.most_answered))
            yield f"{seen} requests a second were seen then. In its best minute it answered {most}."
        if not np.isnan(idle := periods.mean(periods.resource("idle_cpu"), overloaded)):
            yield f"The CPU was {words.share(1 - idle, 1)} busy in that time."
    if troubled.any() and (readings := _readings(periods, troubled)):
        yield f"In its {words.span(periods.duration(troubled))} of trouble, {readings}."
    idle, workers = evidence.idle_workers(troubled)
    if idle >= FEW_IDLE * workers:
        yield f"Idle connections then held {idle:,.0f} of {workers:,.0f} workers."
    if guarded := periods.reflex("guard_seconds")[evidence.rows].sum():
        yield f"The guard had to turn keep-alive off for {words.span(guarded)}."


def support(evidence: Evidence, choice: Choice) -> Iterator[str]:
    """Where the setting comes from, and whether the log has seen it at work."""
    periods = evidence.periods
    lasted = words.span(periods.duration(choice.basis))
    when = f"the later {lasted}" if evidence.seeks_a_best else f"the {lasted} of most strain"
    yield f"The setting follows the policy's advice in {when}."
    tried = choice.basis & _is_near(periods, choice.setting, evidence.own)
    if not (seconds := periods.duration(tried)):
        yield "It was not in force then, so the log cannot show that it helps. Try it and see."
        return
    yield f"It was in force, or nearly, for {words.span(seconds)} of that time."
    if (totals := Totals.of(periods, tried)).seconds:
        yield f"That gave {totals.pace()}."
    if readings := _readings(periods, tried):
        yield f"Under it, {readings}."
    if periods.reflex("shed")[tried].any() or evidence.guarded[tried].any():
        yield "The sidecar's reflexes were at work too, and a fixed setting will have none."


def _readings(periods: Periods, rows: Mask) -> str:
    """The worst reading of each signal that has a limit, and the mean of any other."""
    parts = []
    for name, signal in periods.spec.get("signals", {}).items():
        values = periods.request("signals", name)
        if np.isnan(values[rows]).all():
            continue
        if "ceiling" in signal:
            reached, ceiling = words.told_apart(np.nanmax(values[rows]), signal["ceiling"])
            parts.append(f"{name} was at most {reached} (ceiling {ceiling})")
        elif "floor" in signal:
            reached, floor = words.told_apart(np.nanmin(values[rows]), signal["floor"])
            parts.append(f"{name} was at least {reached} (floor {floor})")
        else:
            target = f" (target {words.number(signal['target'])})" if "target" in signal else ""
            parts.append(f"{name} averaged {words.number(periods.mean(values, rows))}{target}")
    return words.listed(parts)


def _is_near(periods: Periods, setting: Array, own: Array) -> Mask:
    """Where each knob was within NEAR of `setting`, and nearer to that than to `own`."""
    has_choices = np.array(["choices" in knob for knob in periods.knobs.values()])
    allowed = np.where(has_choices, 0, NEAR * np.abs(setting))
    halfway = np.where(differ(setting, own), np.abs(setting - own) / 2, np.inf)
    off = np.abs(periods.in_force - setting[:, None])
    return ~np.any(off > np.minimum(allowed, halfway)[:, None], axis=0)
