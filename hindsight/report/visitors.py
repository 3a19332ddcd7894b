"""What visitors got over some periods."""

from typing import NamedTuple

import numpy as np

from controllers.arrays import Mask
from controllers.shapes import Json
from hindsight import words
from hindsight.periods import Periods
from hindsight.traffic import Traffic


class Totals(NamedTuple):
    """The sums of `Traffic` over the periods that reported it."""

    seconds: float
    requests: float
    answers: float
    refused: float
    left: float
    failed: float
    answer_seconds: float | None  # the mean over the answers

    @classmethod
    def of(cls, periods: Periods, rows: Mask | slice) -> "Totals":
        traffic = Traffic(*(column[rows] for column in periods.traffic))
        seconds = traffic.seconds[~np.isnan(traffic.requests)].sum()
        counts = traffic.requests, traffic.answers, traffic.refused, traffic.left, traffic.failed
        timed = traffic.answers[~np.isnan(traffic.answer_seconds)]
        waited, answers = np.nansum(traffic.answers * traffic.answer_seconds), np.nansum(timed)
        mean = float(waited / answers) if answers else None
        return cls(float(seconds), *(float(np.nansum(each)) for each in counts), mean)  # type: ignore[call-arg]

    @property
    def lost(self) -> float:
        return self.refused + self.left + self.failed

    def outcome(self) -> str:
        """Such as "900 requests were answered, in 0.2 s on average. Lost: 10% (100 refused)."."""
        pace = (
            ""
            if self.answer_seconds is None
            else f", in {words.number(self.answer_seconds, 2)} s on average"
        )
        verb = "was" if round(self.answers) == 1 else "were"
        answered = f"{words.counted(self.answers, 'request')} {verb} answered{pace}"
        fates = {"left unanswered": self.left, "refused": self.refused, "failed": self.failed}
        lost = [f"{many:,.0f} {fate}" for fate, many in fates.items() if round(many)]
        if not self.seconds:
            return f"Answers were not counted. Lost: {words.listed(lost) or 'none that was seen'}."
        if not lost:
            return f"{answered}, and none was seen to be lost."
        part = words.share(self.lost, self.answers + self.lost)
        return f"{answered}. Lost: {part} ({words.listed(lost)})."

    def pace(self) -> str:
        """Such as "12 answers a second, in 0.4 s, with 30% lost"."""
        rate = f"{words.number(self.answers / self.seconds)} answers a second"
        took = (
            "" if self.answer_seconds is None else f", in {words.number(self.answer_seconds, 2)} s"
        )
        return f"{rate}{took}, with {words.share(self.lost, self.answers + self.lost)} lost"


def section(periods: Periods, in_overload: Mask) -> Json:
    is_reported = periods.inside & ~np.isnan(periods.traffic.refused)
    if not is_reported.any():
        return {"sentences": ["The log does not say: its caller reported no visitors."]}
    totals = Totals.of(periods, is_reported)
    sentences = [totals.outcome()]
    if in_overload.any() and (calm := Totals.of(periods, is_reported & ~in_overload)).seconds:
        sentences.append(f"Outside the overloads: {calm.pace()}.")
    return totals._asdict() | {"sentences": sentences}
