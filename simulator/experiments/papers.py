"""The results of the OFULQ and lazy PSRL papers."""

import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from controllers.arrays import Array
from controllers.controller import Controller
from simulator.environments.lqr import Lqr
from simulator.environments.nonlinear import Nonlinear
from simulator.experiments.report import Mark, Report, Table, mean, median, panels, plot_curves
from simulator.experiments.runner import Runner
from simulator.play import controller_for, play, regret_curve

LEARNERS = ("ofulq", "lazy-psrl")
NOISES = (0.1, 1.0)
PREFETCH_STEPS = 500
PATH_STEPS = 150
SWITCHING_FACTORS = (1.1, 1.5, 2, 4, 16, 256)


class Contender(NamedTuple):
    """A policy with its options, as one row of a comparison."""

    policy: str
    knows_noise: bool = True
    prefetch: bool = False
    dither: float | None = None


CONTENDERS = {
    "ofulq": Contender("ofulq"),
    "lazy-psrl": Contender("lazy-psrl"),
    "ofulq, σ estimated": Contender("ofulq", knows_noise=False),
    "lazy-psrl, σ estimated": Contender("lazy-psrl", knows_noise=False),
    "ofulq, prefetch": Contender("ofulq", prefetch=True),
    "certainty-equivalence": Contender("certainty-equivalence"),
    "explore-then-exploit": Contender("explore-then-exploit"),
    "explore-then-exploit, tuned": Contender("explore-then-exploit", dither=0.5),
    "q-learning": Contender("q-learning", knows_noise=False),
    "pi": Contender("pi", knows_noise=False),
    "fixed": Contender("fixed", knows_noise=False),
}


def _prefetch(controller: Controller[Any], seed: int, noise: float) -> None:
    """Report a recording of another run, in which the knobs were moved at random."""
    earlier = Lqr(seed + 10**6, {"noise": noise})
    size, rng = noise / np.sqrt(earlier.system.r.diagonal()), np.random.default_rng([seed, 2])
    for _ in range(PREFETCH_STEPS):
        setting = rng.normal(earlier.initial, size).tolist()
        knobs = dict(zip(earlier.system.initial, setting, strict=True))
        earlier.step(knobs)
        controller.decide(earlier.observation | {"knobs": knobs})
    controller.decide({"signals": dict.fromkeys(earlier.system.targets)})  # the recording ends


def _run(steps: int, case: tuple[str, float], seed: int) -> tuple[Array, Array]:
    """The regret, and the signals' first steps."""
    (policy, knows_noise, prefetch, dither), noise = CONTENDERS[case[0]], case[1]
    server = Lqr(seed, {"noise": noise})
    options: dict[str, Any] = {"noise": noise} if knows_noise else {}
    if dither:
        options["dither"] = dither
    if policy == "explore-then-exploit":
        options["horizon"] = steps
    elif policy == "pi":
        # With no offset to remove, integral action adds regret, so there is little of it.
        options |= {"gains": server.steady_gains(), "integral": 0.01, "proportional": 0.25}
    controller = controller_for(server, policy, seed, **options)
    if prefetch:
        _prefetch(controller, seed, noise)
    history = [
        (server.regret, *(server.targets + server.x)) for _ in play(controller, server, steps)
    ]
    return np.array(history)[:, 0], np.array(history)[:PATH_STEPS, 1:]


def regret(runner: Runner) -> Report:
    """OFULQ and lazy PSRL beside the baselines, on the linear model of Apache."""
    steps, seeds = runner.size((10_000, 40), (30, 1))
    cases = [(name, noise) for noise in NOISES for name in CONTENDERS]
    runs = runner.over_seeds(partial(_run, steps), cases, seeds)

    def at(name: str, noise: float, step: int) -> list[float]:
        return [curve[step - 1] for curve, _ in runs[name, noise]]

    early, low = steps // 10, NOISES[0]
    rows = {
        name: {
            f"σ {noise:g}, T = {step:,}": median(at(name, noise, step))
            for noise in NOISES
            for step in (early, steps)
        }
        for name in CONTENDERS
    }
    marks = []
    for name in LEARNERS:
        final, baseline = (np.median(at(n, low, steps)) for n in (name, "explore-then-exploit"))
        marks += [
            Mark(f"{name} at T = {early:,}", float(np.median(at(name, low, early))), at_most=6),
            Mark(f"{name} at T = {steps:,}", float(final), at_most=13),
            Mark(f"{name} over explore-then-exploit", float(final / baseline), at_most=0.6),
        ]

    figure, axes = panels(3, 2)
    shown = [name for name in CONTENDERS if not name.endswith(("estimated", "tuned"))]
    for column, noise in enumerate(NOISES):
        curves = {name: [curve for curve, _ in runs[name, noise]] for name in shown}
        top = 4 * np.median(at("lazy-psrl", noise, steps))
        plot_curves(axes[column], curves, title=f"σ = {noise:g}", ylim=(0, abs(top)))
        for row, signal in enumerate(("cpu", "memory"), 1):
            axis = axes[2 * row + column]
            for name in shown:
                axis.plot(runs[name, noise][0][1][:, row - 1], linewidth=0.7)
            axis.set(xlabel="step", ylabel=f"{signal}, first seed")
    return Report([Table(f"Median regret over {seeds} seeds", rows)], marks, figure)


def _timed_run(steps: int, case: tuple[str, float], seed: int) -> tuple[float, float, int]:
    server = Lqr(seed, {})
    controller = controller_for(server, case[0], seed, noise=0.1, switching_factor=case[1])
    seconds = 0.0
    for _ in range(steps):
        start = time.thread_time()
        action = controller.decide(server.observation)["action"]
        seconds += time.thread_time() - start
        server.step(action)
    return server.regret, 1000 * seconds, controller.policy.learned()["replans"]


def switching(runner: Runner) -> Report:
    """Regret against computation, as replanning gets lazier."""
    steps, seeds = runner.size((1000, 40), (10, 1))
    cases = [(policy, factor) for policy in LEARNERS for factor in SWITCHING_FACTORS]
    runs = runner.over_seeds(partial(_timed_run, steps), cases, seeds)
    columns = ("regret", "CPU, ms", "replans")
    rows = {
        f"{policy}, {factor:g}": dict(zip(columns, map(median, np.transpose(run)), strict=True))
        for (policy, factor), run in runs.items()
    }
    figure, (axis,) = panels(1, 1, height=4.5)
    for policy in LEARNERS:
        points = np.array([np.median(runs[policy, f], axis=0) for f in SWITCHING_FACTORS])
        axis.plot(points[:, 1], points[:, 0], "o-", label=policy)
        for factor, (y, x, _) in zip(SWITCHING_FACTORS, points, strict=True):
            axis.annotate(f"×{factor:g}", (x, y), xytext=(4, 4), textcoords="offset points")
    axis.set(xscale="log", xlabel=f"CPU ms for {steps:,} decisions", ylabel="median regret")
    axis.legend(frameon=False)
    title = f"By switching factor: medians over {seeds} seeds at σ 0.1, T = {steps:,}"
    return Report([Table(title, rows)], [], figure)


def _state_sizes(steps: int, policy: str, seed: int) -> Array:
    server = Lqr(seed, {"system": "unstable"})
    controller = controller_for(server, policy, seed)
    return np.array([np.linalg.norm(server.x) for _ in play(controller, server, steps)])


def unstable(runner: Runner) -> Report:
    """Whether they stabilise a system that is unstable without control."""
    steps, seeds = runner.size((1000, 40), (20, 1))
    runs = runner.over_seeds(partial(_state_sizes, steps), [*LEARNERS, "fixed"], seeds)
    late = {name: np.array(sizes)[:, steps // 2 :] for name, sizes in runs.items()}
    rows = {
        name: {
            "peak ‖x‖": median(np.max(sizes, axis=1)),
            "mean ‖x‖, second half": median(late[name].mean(1)),
            "seeds with ‖x‖ < 1 there, %": mean(100 * (late[name].max(1) < 1)),
        }
        for name, sizes in runs.items()
    }
    marks = [Mark(f"{n}: largest late ‖x‖ of any seed", late[n].max(), at_most=1) for n in LEARNERS]
    figure, (axis,) = panels(1, 1)
    plot_curves(axis, runs, yscale="log", xscale="log", ylabel="‖x‖")
    return Report([Table(f"Over {seeds} seeds of {steps:,} steps, σ 0.1", rows)], marks, figure)


def _nonlinear_regret(steps: int, case: tuple[str, float], seed: int) -> Array:
    system = Nonlinear(seed, {"noise": case[1]})
    return regret_curve(controller_for(system, case[0], seed), system, steps)


def nonlinear(runner: Runner) -> Report:
    """Lazy PSRL on a smooth nonlinear system, with its true features and with linear ones."""
    steps, seeds = runner.size((30_000, 20), (100, 2))
    policies, noises = ("smooth-psrl", "lazy-psrl"), (0.3, 1.0)
    cases = [(policy, noise) for noise in noises for policy in policies]
    runs = runner.over_seeds(partial(_nonlinear_regret, steps), cases, seeds)
    times = np.geomspace(steps // 100, steps, 5).round().astype(int)
    rows = {
        f"{policy}, σ {noise:g}": {
            f"T = {t:,}": median(np.array(curves)[:, t - 1]) for t in times[::2]
        }
        for (policy, noise), curves in runs.items()
    }
    marks = []
    figure, axes = panels(1, 2)
    for axis, noise in zip(axes, noises, strict=True):
        middle = np.maximum(np.median(runs["smooth-psrl", noise], axis=0)[times - 1], 1e-9)
        power = float(np.polyfit(np.log(times), np.log(middle), 1)[0])
        marks.append(
            Mark(f"σ {noise:g}: the power of T in smooth-psrl's regret", power, 0.35, 0.65)
        )
        axis.plot(times, middle[-1] * (times / steps) ** 0.5, "k:", label="√T")
        curves = {policy: runs[policy, noise] for policy in policies}
        plot_curves(axis, curves, xscale="log", yscale="log", title=f"σ = {noise:g}")
        axis.set(xlim=(steps // 1000 + 1, steps), ylim=(middle[0] / 10, None))
    return Report([Table(f"Median regret over {seeds} seeds", rows)], marks, figure)
