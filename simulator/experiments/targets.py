"""The tracking policies beside the baselines, through every disturbance."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from controllers.arrays import Array
from controllers.controller import Controller
from controllers.shapes import Json
from simulator.environments import diao
from simulator.environments.apache_linear import HIGH, LOW, TARGETS, WEIGHTS, ApacheLinear
from simulator.environments.disturbances import DAY, DISTURBANCES, STEP_EVERY
from simulator.experiments.report import Mark, Report, Table, mean, median, panels, plot_intervals
from simulator.experiments.runner import Runner
from simulator.play import controller_for, play

DEFAULT = "tracking-ofu"
BEST_FIXED = "best fixed"
POLICIES = (DEFAULT, "tracking-psrl", BEST_FIXED, "pi", "ratio", "knob-ucb")
# The best of a grid on the tuning seeds: for pi, on the days with sound readings and true gains.
PI_TUNING = {"integral": 0.2, "proportional": 0.25}
RATIO_TOLERANCE = 0.15
# On target: the setting's steady signals are this near their targets, for this many periods.
NEAR, STAYS = 0.05, 5


class Run(NamedTuple):
    """The scores of one policy on one seed."""

    excess: float  # the mean excess cost, × 1000
    changes: float  # % of periods
    from_cold: float  # periods until it is on target
    after_steps: list[float]
    signals: Array
    knobs: Array


def _best_fixed_setting(disturbance: str, periods: int) -> dict[str, int]:
    """Find it by trying every whole-numbered setting on the day as it turned out."""
    server = ApacheLinear(0, {"disturbance": disturbance})
    curvature, slope = np.zeros((2, 2)), np.zeros(2)
    for server.period in range(periods):
        if not server.disturbance.idle(server.period):
            gains, miss_at_zero = server.gains(), server.steady(np.zeros(2)) - TARGETS
            curvature += gains.T * WEIGHTS @ gains
            slope += 2 * gains.T * WEIGHTS @ miss_at_zero
    grid = np.mgrid[LOW[0] : HIGH[0] + 1, LOW[1] : HIGH[1] + 1].reshape(2, -1).T
    best = grid[np.argmin((grid @ curvature * grid).sum(1) + grid @ slope)]
    return dict(zip(diao.KNOBS, best.tolist(), strict=True))


def _contender(
    policy: str,
    server: ApacheLinear,
    disturbance: str,
    seed: int,
    periods: int,
    tuning: Json | None,
) -> Controller[Any]:
    knobs = server.controller["knobs"]
    if policy == BEST_FIXED:
        for name, value in _best_fixed_setting(disturbance, periods).items():
            knobs[name]["initial"] = value
        return controller_for(server, "fixed", seed)
    if policy == "pi":
        gains = diao.by_name(server.gains(), diao.SIGNALS, diao.KNOBS)
        return controller_for(server, policy, seed, gains=gains, **PI_TUNING)
    if policy == "ratio":
        knobs["keep_alive"]["lowers"], knobs["max_clients"]["raises"] = ["cpu"], ["memory"]
        return controller_for(server, policy, seed, tolerance=RATIO_TOLERANCE)
    return controller_for(server, policy, seed, tuning)


def run(periods: int, case: tuple[str, str], seed: int, tuning: Json | None = None) -> Run:
    disturbance, policy = case
    server = ApacheLinear(seed, {"disturbance": disturbance})
    controller = _contender(policy, server, disturbance, seed, periods, tuning)
    history = [
        (answer["changed"], server.steady(server.setting), server.signals, server.setting)
        for answer in play(controller, server, periods)
    ]
    changed, steady, signals, knobs = map(np.array, zip(*history, strict=True))
    near = (np.abs(steady - TARGETS) <= NEAR).all(1)
    settled = np.flatnonzero(np.convolve(near, np.ones(STAYS), "valid") == STAYS) + 1

    def wait_from(period: int) -> float:
        return float(min([*(settled[settled >= period] - period)[:1], STEP_EVERY]))

    steps = [wait_from(period) for period in range(STEP_EVERY, periods, STEP_EVERY)]
    return Run(
        1000 * server.regret / periods, 100 * changed.mean(), wait_from(0), steps, signals, knobs
    )


def compare(runner: Runner) -> Report:
    """The default policy holding two targets through twelve disturbances, with no hints."""
    periods, seeds = runner.size((DAY, 10), (STEP_EVERY + 20, 1))
    days = runner.size(list(DISTURBANCES), ["quiet", "load-steps", "daily-cycle"])
    runs = runner.over_seeds(partial(run, periods), [(d, p) for d in days for p in POLICIES], seeds)

    def by_seed(field: str, policy: str, among: list[str]) -> Array:
        return np.mean([[getattr(r, field) for r in runs[day, policy]] for day in among], axis=0)

    groups = {day: [day] for day in days} | {"mean": days}
    excess = {
        name: {p: mean(by_seed("excess", p, among)) for p in POLICIES}
        for name, among in groups.items()
    }
    manner = {
        policy: {
            "changes, % of periods": mean(by_seed("changes", policy, days)),
            "the same, quiet": mean(by_seed("changes", policy, ["quiet"])),
            "median periods from cold": median(by_seed("from_cold", policy, ["quiet"])),
            "after a load step": median(by_seed("after_steps", policy, ["load-steps"]).ravel()),
        }
        for policy in POLICIES
    }
    marks = [Mark("mean excess cost × 1000", excess["mean"][DEFAULT].value, at_most=3)]
    for day in ("load-steps", "daily-cycle"):
        share = excess[day][DEFAULT].value / excess[day][BEST_FIXED].value
        marks.append(Mark(f"{day}: excess over the best fixed setting's", share, at_most=0.2))
    limits = zip(manner[DEFAULT].items(), (5, 1, 30, 10), strict=True)
    marks += [Mark(claim, cell.value, at_most=limit) for (claim, cell), limit in limits]

    costs = Table(f"Mean excess cost × 1000, over {seeds} seeds of {periods:,} periods", excess)
    figure, _ = panels(1, 2, height=8)
    figure.clear()
    axes = figure.subplot_mosaic([["costs", name] for name in ("signals", *diao.KNOBS)])
    plot_intervals(axes["costs"], costs, xscale="log", xlabel="excess cost × 1000")
    axes["costs"].legend(
        frameon=False, fontsize="small", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1)
    )
    axes["signals"].plot(runs["load-steps", DEFAULT][0].signals, linewidth=0.5, label=diao.SIGNALS)
    axes["signals"].set(title=f"load-steps, first seed: {DEFAULT}'s signals")
    axes["signals"].legend(frameon=False, ncols=2)
    for index, knob in enumerate(diao.KNOBS):
        for policy, colour in (("pi", "0.75"), (DEFAULT, "C0")):
            axes[knob].plot(runs["load-steps", policy][0].knobs[:, index], colour, label=policy)
        axes[knob].set(ylabel=knob, xlabel="period")
    axes["keep_alive"].legend(frameon=False, ncols=2)
    return Report([costs, Table("How each policy gets there", manner)], marks, figure)
