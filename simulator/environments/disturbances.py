"""What can happen to the linear server in the course of a day."""

import math
from collections.abc import Callable
from dataclasses import dataclass

DAY = 2880  # periods of 30 s
HOUR = DAY // 24
STEP_EVERY = 480


def _nothing(period: int) -> tuple[float, float]:
    return 0.0, 0.0


def _load_steps(period: int) -> tuple[float, float]:
    return (0.15, 0.10) if period // STEP_EVERY % 2 else (0.0, 0.0)


def _daily_cycle(period: int) -> tuple[float, float]:
    phase = math.sin(2 * math.pi * period / DAY)
    return 0.10 * phase, 0.06 * phase


def _eight_hours(period: int) -> bool:
    return 8 * HOUR <= period % DAY < 16 * HOUR


def _foreign_cpu(period: int) -> tuple[float, float]:
    return 0.55 * _eight_hours(period), 0.0


@dataclass(frozen=True)
class Disturbance:
    """One way in which a day differs from a quiet one."""

    start: tuple[float, float] = (5, 400)
    # Added to the steady cpu and memory.
    offset: Callable[[int], tuple[float, float]] = _nothing
    # From midday on, the effect of keep-alive on cpu is multiplied by this.
    deploy_factor: float = 1.0
    idle: Callable[[int], bool] = lambda period: False
    outlier_share: float = 0.0
    missing_share: float = 0.0
    delayed: bool = False  # whether a setting takes a period to have any effect
    reload_cpu: float = 0.0


# Faults of measurement come on top of load steps: with nothing to do, any policy passes them.
DISTURBANCES = {
    "quiet": Disturbance(),
    "far-start": Disturbance(start=(1, 1024)),
    "load-steps": Disturbance(offset=_load_steps),
    "daily-cycle": Disturbance(offset=_daily_cycle),
    "tripled-gain": Disturbance(deploy_factor=3),
    "flipped-sign": Disturbance(deploy_factor=-1),
    "idle-night": Disturbance(idle=_eight_hours),
    "foreign-cpu": Disturbance(offset=_foreign_cpu),
    "outliers": Disturbance(offset=_load_steps, outlier_share=0.02),
    "missing-readings": Disturbance(offset=_load_steps, missing_share=0.2),
    "delay": Disturbance(offset=_load_steps, delayed=True),
    "costly-reloads": Disturbance(offset=_load_steps, reload_cpu=0.12),
}
