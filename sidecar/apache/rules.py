"""Rules that hold whatever the service says."""

from sidecar.apache.config import Setting
from sidecar.apache.plan import Plan
from sidecar.apache.sensor import Period


def permitted(
    advice: dict[str, float], now: Setting, plan: Plan, period: Period, queueing: bool
) -> tuple[Setting, list[str]]:
    """What may be done of the advice, and the rules that had a say."""
    rules = []
    keep_alive = (
        plan.keep_alive.nearest(advice["keep_alive"]) if plan.keep_alive else now.keep_alive
    )
    workers = int(plan.workers.nearest(advice["max_clients"]))
    if plan.knobs(Setting(keep_alive, workers)) != advice:
        rules.append("kept within the local bounds")

    memory, ceiling, threads = period.memory, plan.goals.memory_ceiling, int(plan.workers.step)
    if workers > now.workers:
        affordable = 0
        if memory and memory.per_process and memory.total <= ceiling:
            affordable = int((ceiling - memory.shared) / memory.per_process) * threads
        if workers > affordable:
            workers = max(affordable, now.workers)
            rules.append(f"the memory ceiling allows no more than {workers} workers")
    elif workers < now.workers and queueing and not (memory and memory.total > ceiling):
        workers = now.workers
        rules.append("workers are not taken away while connections queue")
    return Setting(keep_alive, workers), rules


def relieves(now: Setting, wanted: Setting, plan: Plan, period: Period) -> bool:
    """Whether a change moves a knob in a direction that relieves a broken ceiling."""
    readings = plan.goals.readings(period)
    broken = {name for name, top in plan.goals.ceilings.items() if (readings[name] or 0) > top}
    if period.memory and period.memory.total > plan.goals.memory_ceiling:
        broken.add("memory")
    shorter, longer = wanted.keep_alive < now.keep_alive, wanted.keep_alive > now.keep_alive
    fewer, more = wanted.workers < now.workers, wanted.workers > now.workers
    helps = {"memory": fewer or shorter, "saturation": more or shorter, "cpu": fewer or longer}
    return any(helps[name] for name in broken)
