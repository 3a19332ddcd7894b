"""What the size of a confidence set costs."""

from functools import partial

import numpy as np

from controllers.arrays import Array
from controllers.bandits.oful import Oful
from controllers.shapes import Json
from simulator.environments.features import Linear, Sparse
from simulator.experiments.report import Mark, Report, Table, mean, panels, plot_curves
from simulator.experiments.runner import Runner
from simulator.play import controller_for, play, regret_curve

DELTA = 0.05
THEORY = {"noise": 0.5, "norm_bound": 1, "ridge": 1, "delta": DELTA, "radius_scale": 1}
NEW, DEFAULT = "self-normalised radius", "default options"
RADII: dict[str, Json] = {
    "Dani-Hayes-Kakade radius": THEORY | {"radius": "dani-hayes-kakade"},
    NEW: THEORY,
    "the same, switching rarely": THEORY | {"switching_factor": 2},
    DEFAULT: {},
}
SCALES = (1, 0.3, 0.1, 0.03, 0.01)


def _covered_run(steps: int, radius: str, seed: int) -> tuple[Array, bool]:
    """The regret, and whether the set held θ at every step."""
    bandit = Linear(seed, {})
    controller = controller_for(bandit, "oful", seed, **RADII[radius])
    policy, curve, held = controller.policy, [], True
    assert isinstance(policy, Oful)
    for step, _ in enumerate(play(controller, bandit, steps), 1):
        estimate, gram = policy.estimate(0), policy.state.slots.models[0].regression.zz
        error = bandit.theta - estimate.theta[0]
        held &= (
            error @ gram @ error + estimate.ridge * error @ error
            <= policy.radius(estimate, step) ** 2
        )
        curve.append(bandit.regret)
    return np.array(curve), held


def confidence_sets(runner: Runner) -> Report:
    """OFUL with the self-normalised radius, and with the older one."""
    steps, seeds = runner.size((5000, 40), (60, 2))
    runs = runner.over_seeds(partial(_covered_run, steps), RADII, seeds)
    curves = {radius: [curve for curve, _ in results] for radius, results in runs.items()}
    rows = {
        radius: {
            "regret": mean(np.array(curves[radius])[:, -1]),
            "runs in which the set always held θ, %": mean([100 * held for _, held in results]),
        }
        for radius, results in runs.items()
    }
    marks = [
        Mark(
            "% of runs in which the new set held θ",
            list(rows[NEW].values())[1].value,
            100 * (1 - DELTA),
        ),
        Mark("regret with default options", rows[DEFAULT]["regret"].value, at_most=100),
    ]
    figure, (axis,) = panels(1, 1, height=4.5)
    plot_curves(axis, curves, yscale="log", ylim=(5, None))
    title = f"20 fixed actions, d = 10, σ 0.5, T = {steps:,}: means over {seeds} seeds"
    return Report([Table(title, rows)], marks, figure)


def _sparse_run(steps: int, case: tuple[str, float], seed: int) -> Array:
    bandit = Sparse(seed, {})
    known = {"noise": bandit.params.noise, "norm_bound": 1, "radius_scale": case[1]}
    options = known | ({"ridge": 1} if case[0] == "oful" else {})  # as in sparse-oful's set
    return regret_curve(controller_for(bandit, case[0], seed, **options), bandit, steps)


def sparse(runner: Runner) -> Report:
    """sparse-oful against oful in 100 dimensions, of which 10 matter."""
    steps, seeds = runner.size((2000, 10), (15, 1))
    policies = ("oful", "sparse-oful")
    runs = runner.over_seeds(
        partial(_sparse_run, steps), [(p, s) for p in policies for s in SCALES], seeds
    )
    rows = {
        f"radius × {scale:g}": {p: mean(np.array(runs[p, scale])[:, -1]) for p in policies}
        for scale in SCALES
    }
    figure, axes = panels(1, 2, sharey=True)
    for axis, policy in zip(axes, policies, strict=True):
        plot_curves(axis, {f"radius × {s:g}": runs[policy, s] for s in SCALES}, title=policy)
    title = f"100 fixed actions, σ 0.1, T = {steps:,}: mean regret over {seeds} seeds"
    return Report([Table(title, rows)], [], figure)
