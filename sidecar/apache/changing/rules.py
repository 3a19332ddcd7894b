"""Rules that hold whatever the service says."""

import math

from sidecar.apache.changing.ranges import KnobRanges
from sidecar.apache.sensing.period import PeriodReadings
from sidecar.apache.server.config import Setting


def affordable_workers(ranges: KnobRanges, period: PeriodReadings) -> float:
    """As many as fit under the memory ceiling, at their measured size."""
    memory = period.memory
    if not memory or not memory.per_process:
        return math.inf
    return (ranges.goals.memory_ceiling - memory.shared) // memory.per_process * ranges.workers.step


def permitted(
    advice: dict[str, float],
    now: Setting,
    ranges: KnobRanges,
    period: PeriodReadings,
    queueing: bool,
) -> tuple[Setting, list[str]]:
    """What may be done of the advice, and the rules that had a say."""
    rules = []
    keep_alive = ranges.nearest_keep_alive(advice.get("keep_alive", 0), otherwise=now.keep_alive)
    workers = int(ranges.workers.nearest(advice["max_clients"]))
    if ranges.knobs(Setting(keep_alive, workers)) != advice:
        rules.append("kept within the local bounds")

    has_room = period.memory is not None and period.memory.total <= ranges.goals.memory_ceiling
    if workers > now.workers:
        affordable = affordable_workers(ranges, period) if has_room else 0
        if workers > affordable:
            workers = int(max(affordable, now.workers))
            rules.append(f"the memory ceiling allows no more than {workers} workers")
    elif workers < now.workers and queueing and (has_room or not period.memory):
        workers = now.workers
        rules.append("workers are not taken away while connections queue")
    return Setting(keep_alive, workers), rules


def within_own_config(now: Setting, own: Setting, ranges: KnobRanges) -> Setting:
    """`now`, less anything that the operator's config or flags no longer allow."""
    keep_alive = own.keep_alive
    if now.keep_alive != own.keep_alive:
        keep_alive = ranges.nearest_keep_alive(now.keep_alive, otherwise=own.keep_alive)
    return Setting(keep_alive, int(min(now.workers, max(ranges.workers.high, own.workers))))


def is_over_memory_ceiling(ranges: KnobRanges, period: PeriodReadings) -> bool:
    return period.memory is not None and period.memory.total > ranges.goals.memory_ceiling


def relieves(now: Setting, wanted: Setting, ranges: KnobRanges, period: PeriodReadings) -> bool:
    """Whether a change moves a knob in a direction that relieves a broken ceiling."""
    readings = ranges.goals.readings(period)
    broken = {name for name, top in ranges.goals.ceilings.items() if (readings[name] or 0) > top}
    if is_over_memory_ceiling(ranges, period):
        broken.add("memory")
    shorter, longer = wanted.keep_alive < now.keep_alive, wanted.keep_alive > now.keep_alive
    fewer, more = wanted.workers < now.workers, wanted.workers > now.workers
    helps = {"memory": fewer or shorter, "saturation": more or shorter, "cpu": fewer or longer}
    return any(helps[name] for name in broken)
