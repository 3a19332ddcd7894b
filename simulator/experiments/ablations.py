"""What each rule of the two default control policies is worth, by taking it out."""

from functools import cache, partial
from typing import Any

import numpy as np

from controllers import registry
from controllers.core.rest import Backoff
from controllers.shapes import Json
from simulator.environments.disturbances import DAY
from simulator.experiments import ceilings, optimising, targets, unseen_servers
from simulator.experiments.report import Report, Table, mean, panels, plot_intervals
from simulator.experiments.runner import Runner

TRACKING, SURFACE, NEVER = "tracking-ofu", "knob-thompson", 10**9
# Each rule, and the fields of the policy's `Tuning` that turn it off.
OF_THE_CORE: dict[str, Json] = {
    "nothing": {},
    "the change detector": {"surprises_in_a_row": NEVER},
    "a higher price after unrest": {"unrest_fades_in": 1 / NEVER},
}
RULES: dict[str, dict[str, Json]] = {
    TRACKING: OF_THE_CORE
    | {
        # The detector's threshold is counted in outliers, and stays as it was.
        "outlier clipping": {"outlier": NEVER, "surprises_in_a_row": 4 / NEVER},
        "blaming the gains for a surprise after a move": {"reopened_gains": 0},
        "forgetting gains": {"gain_forgetting": 0},
        "skipping the reading after a change": {"skips_reloads": False},
        "optimism": {"optimism": 0},
        "trying further out": {"sweeps": False},
        "the fee for moving": {"noise_tolerance": 0, "price": 0},
        "the charge for distance": {"distance_charge": 0},
        "the margin inside a limit": {"margin": 0},
        "doubting the gains when stuck": {"doubt_after": 0},
        "giving up": {"give_up_after": NEVER},
        "resting when idle": {"idle_share": -NEVER},
        "stepping home": {"homeward": Backoff(NEVER, 1, NEVER)},
    },
    SURFACE: OF_THE_CORE
    | {
        "holding back wild readings": {"wild_factor": NEVER},
        "short steps on a small budget": {"first_step": 0.15},
        "the budget for trials": {"allowance": NEVER},
        "a best setting for each load": {"load_share": 0},
        "resting between trials": {"exploring": NEVER},
        "shunning what broke a limit": {"shunning": Backoff(1, 1, 1)},
    },
}
DAYS = ("flipped-sign", "idle-night", "foreign-cpu", "outliers", "costly-reloads")
SERVERS = ("3 targets, 3 knobs", "2 targets, 2 ceilings", "every sign flips")
BURST_SECONDS = 300  # as in a load balancer's recorded counts


@cache
def _burst_rate(index: int) -> float:
    return min(3 * np.random.default_rng(index).lognormal(0, 0.9), 14.0)


def _bursts(time: float) -> float:
    return _burst_rate(int(time // BURST_SECONDS))


def _miss_from_a_flat_start(periods: int, seed: int, tuning: Json) -> float:
    """The last miss, in %, on a server whose knob does next to nothing where it starts."""
    knobs = {"n": {"min": 1, "max": 10_000, "initial": 1}}
    spec = {"kind": "control", "seed": seed, "signals": {"y": {"target": 50}}, "knobs": knobs}
    controller, noise, n = registry.create(spec, tuning=tuning), np.random.default_rng(seed), 1.0
    for _ in range(periods):
        n = controller.decide({"signals": {"y": (5 + n / 20) * noise.normal(1, 0.1)}})["action"][
            "n"
        ]
    return 100 * abs((5 + n / 20) / 50 - 1)


def _of_tracking(shrink: int, rule: str, seed: int) -> dict[str, Any]:
    tuning, periods = RULES[TRACKING][rule], DAY // shrink

    def on_server(name: str) -> unseen_servers.Run:
        return unseen_servers.run(periods // 3, (name, TRACKING), seed, tuning)

    days = [targets.run(periods, (day, TRACKING), seed, tuning) for day in DAYS]
    bursts = ceilings.run({"bursts": _bursts}, periods // 2, ("bursts", TRACKING), seed, tuning)
    return {
        "targets: excess × 1000": np.mean([day.excess for day in days]),
        "changes, %": np.mean([day.changes for day in days]),
        "random servers: miss² × 1000": np.mean([on_server(name).cost for name in SERVERS]),
        "8 targets: changes, %": on_server("8 targets, 6 knobs").changes,
        "with wild readings": on_server("wild readings").cost,
        "flat start: miss, %": _miss_from_a_flat_start(periods // 10, seed, tuning),
        "unreachable: changes, %": on_server("unreachable").changes,
        "bursts: timeouts": bursts.timeouts,
        "changes": bursts.changes,
        "reuse, %": bursts.reuse,
    }


def _of_surface(shrink: int, rule: str, seed: int) -> dict[str, Any]:
    tuning = RULES[SURFACE][rule]
    runs = {s: optimising.run(shrink, (s, SURFACE), seed, tuning) for s in optimising.SCENARIOS}
    return {f"{name}: shortfall, %": 100 * run.shortfall.mean() for name, run in runs.items()} | {
        "seeds safe, %": np.mean([run.safe for run in runs.values()]),
        "changes, %": np.mean([run.changes for run in runs.values()]),
    }


def compare(runner: Runner) -> Report:
    """What it costs to take each rule out of tracking-ofu and of knob-thompson."""
    sizes = {
        TRACKING: (_of_tracking, *runner.size((1, 4), (DAY // 12, 1))),
        SURFACE: (_of_surface, *runner.size((1, 12), (7, 1))),
    }
    figure, axes = panels(1, len(sizes), height=6)
    tables = []
    for axis, (policy, (score, shrink, seeds)) in zip(axes, sizes.items(), strict=True):
        rules = runner.size(list(RULES[policy]), list(OF_THE_CORE)[:2])
        rows = {
            rule: {column: mean([run[column] for run in runs]) for column in runs[0]}
            for rule, runs in runner.over_seeds(partial(score, shrink), rules, seeds).items()
        }
        tables.append(Table(f"{policy} with one rule removed: means over {seeds} seeds", rows))
        first = next(iter(rows["nothing"]))
        drawn = Table("", {rule: {first: row[first]} for rule, row in rows.items()})
        plot_intervals(axis, drawn, xlabel=first, title=policy)
        axis.axvline(rows["nothing"][first].value, color="k", linestyle=":")
        axis.legend().remove()
    return Report(tables, [], figure)
