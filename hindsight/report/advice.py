"""Advice for an operator who will let no sidecar change the server."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from controllers.shapes import Json
from hindsight import words
from hindsight.periods import Periods, differ
from hindsight.report import facts, fixed_setting
from hindsight.report.config_lines import config_lines
from hindsight.report.evidence import Evidence

# Demand that exceeds the best minute of answers by this factor is no accident of counting.
BEYOND_CAPACITY = 1.1


@dataclass(frozen=True)
class Advice:
    """A verdict, and any knobs to change: by name, and as lines of the server's config."""

    verdict: Literal["keep", "change", "more_cpu", "more_capacity", "unknown"]
    headline: str
    evidence: Sequence[str] = ()
    setting: Json = field(default_factory=dict)
    config: Sequence[str] = ()


def advise(periods: Periods) -> Advice:
    evidence = Evidence(periods)
    if not (evidence.rows & ~periods.is_unread(None) | evidence.troubled).any():
        return Advice("unknown", "There is no complete reading to judge by.")
    if not evidence.has_lasting_strain:
        return _with_no_strain(evidence)

    choice = fixed_setting.choose(evidence)
    is_new = differ(choice.setting, evidence.own)
    before = periods.values_of(np.where(is_new, evidence.own, np.nan))
    after = periods.values_of(np.where(is_new, choice.setting, np.nan))
    moves, config = words.moves(before, after), config_lines(periods.server, after)
    support = facts.support(evidence, choice) if after else ()
    shown = [*facts.strain(evidence), *support, *choice.notes, *facts.scope(evidence)]
    if evidence.is_short_of_cpu:
        headline = "The machine needs more CPU, or less work for each request."
        meanwhile = f" Until then, change {moves}." if after else ""
        return Advice("more_cpu", headline + meanwhile, shown, after, config)
    if after:
        return Advice("change", f"Change {moves}.", shown, after, config)
    if not (evidence.troubled | evidence.guarded).any():
        return _with_no_strain(evidence)
    if evidence.demand_in_overload > BEYOND_CAPACITY * evidence.most_answered:
        headline = "The server, or what it waits for, needs more capacity: "
        return Advice("more_capacity", f"{headline}more came than it has ever answered.", shown)
    headline = (
        f"Today's setting ({evidence.today}) was not enough, and the log shows no better one."
    )
    return Advice("unknown", headline, shown)


def _with_no_strain(evidence: Evidence) -> Advice:
    periods, today, scope = evidence.periods, evidence.today, list(facts.scope(evidence))
    at_own = evidence.rows & ~evidence.is_away(periods.in_force)
    if periods.duration(at_own) < periods.duration(evidence.rows) / 2:
        headline = f"Today's setting ({today}) was not in force for long enough to judge it."
        return Advice("unknown", headline, scope)
    if evidence.busiest_minute(periods.demand, at_own) == 0:
        headline = f"No traffic came, by which to judge today's setting ({today})."
        return Advice("unknown", headline, scope)
    shown = [*facts.comfort(evidence, at_own), *scope]
    return Advice("keep", f"Today's setting is fine: {today}.", shown)
