"""What is measured over one period: the running totals, and the readings made from them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from reflexes.overload import is_losing_visitors
from sidecar import usage
from sidecar.apache.sensing.observation import Observation

# Connections that queue for less of a period than this are only the usual wait for accept().
QUEUEING_SHARE = 0.1


@dataclass
class PeriodTotals:
    """The observations of one period, added up.

    `workers_taken`, `idle`, `queued` and `waiting` are sums of value * seconds, so dividing one by
    `seconds` gives its mean. The other fields are durations, counts and peaks.
    """

    seconds: float = 0.0
    workers_taken: float | None = 0.0
    idle: float = 0.0  # connections
    queued: float = 0.0  # for a worker
    waiting: float = 0.0  # for a worker, a core or PHP
    queueing_seconds: float = 0.0
    guarded_seconds: float = 0.0
    shedding_seconds: float = 0.0
    left: int = 0
    wasted: int = 0  # answers to visitors who had left
    shed: int = 0
    most_taken: int = 0  # with those that are waited for
    most_active: int = 0
    longest_wait: float = 0.0  # of a request, for a worker

    def add(self, observation: Observation, guarded: bool, seconds: float) -> None:
        seen, taken = observation.connections, observation.workers_taken
        self.seconds += seconds
        if taken is None or self.workers_taken is None:
            self.workers_taken = None
        else:
            self.workers_taken += taken * seconds
            self.most_taken = max(self.most_taken, round(taken) + seen.queued)
        self.idle += seen.idle * seconds
        self.queued += seen.queued * seconds
        self.waiting += (seen.queued + observation.waiting_for_cpu_or_php) * seconds
        self.queueing_seconds += (seen.queued > 0) * seconds
        self.guarded_seconds += guarded * seconds
        self.most_active = max(self.most_active, seen.held + seen.queued - seen.idle)
        waits = [c.silent_seconds for c in seen.each if c.bytes_received and not c.is_accepted]
        self.longest_wait = max([self.longest_wait, *waits])


class VisitorOutcomes(NamedTuple):
    """How visitors fared in one period, as the service is told. None is a missing reading."""

    seconds: float
    answers: int | None  # that someone was still there to take
    answer_seconds: float | None
    queue: float
    left: int
    shed: int
    shedding_seconds: float
    longest_wait: float

    @property
    def are_failed(self) -> bool:
        return is_losing_visitors(self.answers or 0, self.left, self.shed, self.queue)


@dataclass(frozen=True)
class PeriodReadings:
    """Everything that was measured for one period. None is a missing reading."""

    cpu: float | None = None  # a share of the cores
    memory: usage.Memory | None = None
    saturation: float | None = None
    load: float | None = None  # requests a second
    totals: PeriodTotals = field(default_factory=PeriodTotals)
    busy_workers: int = 0  # at its peak
    visitors: VisitorOutcomes | None = None
    idle_cpu: float | None = None  # a share of the cores
    idle_workers: float | None = None  # the mean number that idle connections held

    @property
    def short_of_workers(self) -> bool:
        totals = self.totals
        return (
            max(totals.queueing_seconds, totals.guarded_seconds) > QUEUEING_SHARE * totals.seconds
        )
