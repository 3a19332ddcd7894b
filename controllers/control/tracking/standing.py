"""How the signals stand if nothing moves. Every period needs this, so it uses no arrays."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from controllers.control.tracking.model import GainKnowledge
from controllers.control.tracking.tuning import TrackingTuning
from controllers.core.cleaning import corroborated
from controllers.core.scale import ROUNDING


class Goal(NamedTuple):
    """One signal's goal."""

    value: float
    side: float  # 1 for a ceiling, -1 for a floor, 0 for a target
    weight: float


class Miss(NamedTuple):
    """How one signal misses its goal, in shares of `size`. Positive is above the goal."""

    forecast: float
    measured: float  # in the latest reading, with an outlier clipped
    tolerance: float  # a smaller miss may be noise
    size: float  # of the goal; the scale's unit for a goal of zero, or a floor on a share
    # Whether it needs a move if it is large enough: a target's always, a limit's if it is broken.
    matters: bool


class Standing(NamedTuple):
    """All the misses, and what they come to."""

    misses: list[Miss]
    is_settled: bool  # no move could be worth its price
    breaks_a_limit: bool
    is_far: bool  # from some goal
    is_slack: bool  # every signal that has a target is far under it, as on an idle server
    worst: int  # the signal that most needs a move
    worst_measured: float  # a forecast swings while the model is relearned, and a reading does not

    @classmethod
    def of(
        cls,
        goals: Sequence[Goal],
        known: GainKnowledge,
        signals: Sequence[float],
        tuning: TrackingTuning,
    ) -> Self:
        misses, is_settled, breaks_a_limit, slack = [], True, False, []
        worst, worst_rank, worst_measured = 0, (False, 0.0), 0.0
        for index, goal in enumerate(goals):
            misses.append(miss := _miss(goal, known, index, signals[index], tuning))
            if not miss.matters:
                continue
            off = abs(miss.forecast)
            if goal.side:
                breaks_a_limit = True
            else:
                is_settled &= off <= miss.tolerance
                slack.append(_is_slack(goal, miss, tuning))
            rank = (off > max(2 * miss.tolerance, tuning.far_miss), goal.weight * off * off)
            if rank > worst_rank:
                worst, worst_rank = index, rank
            worst_measured = max(worst_measured, abs(miss.measured))
        return cls(
            misses,
            is_settled=is_settled and not breaks_a_limit,
            breaks_a_limit=breaks_a_limit,
            is_far=worst_rank[0],
            is_slack=bool(slack) and all(slack) and not breaks_a_limit,
            worst=worst,
            worst_measured=worst_measured,
        )


def _is_slack(goal: Goal, miss: Miss, tuning: TrackingTuning) -> bool:
    """Only an amount can fall to a share of its target, or a signal that is relative to one."""
    is_relative = goal.value == 0 and miss.size == 1 and miss.forecast > -1 - miss.tolerance
    return miss.forecast < tuning.idle_share - 1 and (goal.value > 0 or is_relative)


def _miss(
    goal: Goal, known: GainKnowledge, index: int, signal: float, tuning: TrackingTuning
) -> Miss:
    scale, model, demand = known.signal_scales[index], known.filters[index], known.demand
    size = -scale.unit if scale.is_of_a_share else abs(goal.value) or scale.unit
    expected = scale.to_user(model.held(tuning.horizon, demand.coordinate))
    if goal.side * (expected - goal.value) > 0:
        # A limit is broken only as far as the reading agrees, so a forecast alone moves nothing.
        expected = corroborated(expected, signal, goal.value)
    forecast = (expected - goal.value) / size
    measured = (scale.to_user(model.latest) - goal.value) / size
    noise = model.noise.deviation * scale.slope_at(expected) / size
    # A unit that was guessed says nothing about which misses are too small to matter.
    smallest = tuning.smallest_miss if goal.value or size == 1 else 0.0
    is_broken = goal.side * forecast > ROUNDING
    # With no visitors, a floor on what they are served cannot be kept, and need not be.
    is_excused = goal.side < 0 and demand.load == 0
    matters = not goal.side or (is_broken and not is_excused)
    return Miss(forecast, measured, max(tuning.noise_tolerance * noise, smallest), size, matters)
