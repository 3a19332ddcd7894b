"""The `pool` kind: missing readings, and how the server is doing."""

import math
from dataclasses import dataclass

import numpy as np

from controllers.arrays import Array
from controllers.control.knobs import KnobController, for_status
from controllers.control.policy import Move
from controllers.pool.policy import Choice, Period, PoolPolicy
from controllers.pool.spec import PoolHistory, PoolPeriod, PoolRequest, PoolSpec
from controllers.shapes import Json
from reflexes.overload import FEWEST_LOST, are_too_many

# Of the requests that end. A few bad pages are the application's; with this share it is down.
MOST_FAILED = 0.5


@dataclass
class LastPeriod:
    """What the controller keeps from one request to the next, whatever its policy."""

    period: Period
    advice: Array
    sidecar: Json | None = None  # what it said of itself


class PoolController(KnobController[PoolSpec]):
    """Gives its policy complete periods only, and holds the limit through the others."""

    spec_shape = PoolSpec
    request_shape = PoolRequest
    memory: LastPeriod
    policy: PoolPolicy

    def __init__(self, spec: PoolSpec, policy: PoolPolicy) -> None:
        super().__init__(spec, policy, spec.knobs, choice_knobs={})
        self.memory = LastPeriod(Period(spec.limit.initial), advice=self.limits.initial)

    def _answer(self, request: PoolRequest) -> Json:
        period = self._read(request)
        in_force, missing = np.array([period.limit]), period.missing
        report: Json = {}
        if not missing:
            self.policy.learn(self.memory.period, Choice(period.limit), period)
        if self.paused:
            move = self._pinned(in_force)
        elif missing:
            move = self._holding(in_force, missing)
        else:
            choice = self.policy.act(period, self.rng)
            move = Move(np.array([float(choice.limit)]), choice.reason)
            report = self.policy.next_report(period, choice)
        advice, answer = self._advise(move, in_force)
        self.memory = LastPeriod(period, advice, for_status(request.sidecar))
        if not missing and (trouble := self._trouble_in(period)):
            answer[trouble] = True
        return answer | {"report": report}

    def study(self, body: object) -> int:
        periods = []
        for index, reading in enumerate(PoolHistory.parse(body).readings):
            self._require_every_knob(reading.knobs, within=f"readings.{index}.")
            periods.append(self._read(reading, within=f"readings.{index}."))
        before = Period(periods[0].limit)
        for period in periods:
            if not period.missing:
                self.policy.learn(before, Choice(period.limit), period)
            before = period
        self.studied += len(periods)
        return len(periods)

    def status(self) -> Json:
        period, status = self.memory.period, super().status()
        if self.step > self.began and period.missing:
            status["condition"] = "no_reading"
        elif trouble := self._trouble_in(period):
            status["condition"] = trouble
        signals = {
            "arrivals_per_second": period.demand,
            "answers_per_second": period.throughput,
            "in_flight": period.in_flight,
            "waiting": period.waiting,
            "refusals_per_second": period.refusals / period.seconds,
            "answer_seconds": period.answer_time,
            "in_time": _share_in_time(period, self.spec.deadline),
        }
        values = {n: {"value": None if math.isnan(v) else v} for n, v in signals.items()}
        return status | {"signals": values} | self._knobs_status(np.array([period.limit]))

    def _trouble_in(self, period: Period) -> str | None:
        if self._is_overloaded(period):
            return "overloaded"
        return "failing" if are_too_many(period.failures, period.ended, MOST_FAILED) else None

    def _is_overloaded(self, period: Period) -> bool:
        # Quick errors are the application's, and no limit would cure them.
        is_slow = period.answer_time > self.spec.deadline
        unanswered = period.refusals + period.failures * is_slow
        # Those in a long queue may all be answered in the end, when their visitors have gone.
        waits_too_long = period.waiting >= max(period.throughput * self.spec.deadline, FEWEST_LOST)
        return are_too_many(unanswered, period.arrivals) or waits_too_long or self.policy.is_swamped

    def _read(self, reading: PoolPeriod, within: str = "") -> Period:
        (limit,) = self._in_force(reading.knobs, self.memory.advice, within).tolist()
        numbers = reading.model_dump(exclude={"id", "knobs", "sidecar"}, exclude_none=True)
        return Period(limit, **numbers)


def _share_in_time(period: Period, deadline: float) -> float:
    """The share of the arrivals that were answered in time. Only mean times are known, so they are
    taken to be exponential."""
    if period.missing:
        return math.nan
    mean = period.wait + period.answer_time
    answered = min(period.answers / period.arrivals, 1) if period.arrivals else 1
    return answered * (-math.expm1(-deadline / mean) if mean else 1)
