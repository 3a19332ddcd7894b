"""The CPU time of one control decision, beside that of a policy that does nothing."""

import time

import numpy as np
from rich.console import Console
from rich.table import Table

from simulator.environments.random_server import RandomServer
from simulator.play import controller_for

PERIODS = 1200
SEEDS = range(3)
SHAPES = ((3, 2), (8, 6))  # signals and knobs


def milliseconds(policy: str, signals: int, knobs: int) -> tuple[float, float]:
    """The mean over all decisions, and over those that change a knob."""
    times, changed = [], []
    for seed in SEEDS:
        server = RandomServer(seed, {"signals": signals, "knobs": knobs, "ceilings": 1})
        controller = controller_for(server, policy, seed)
        for _ in range(PERIODS):
            start = time.thread_time()
            answer = controller.decide(server.observation)
            times.append(1000 * (time.thread_time() - start))
            changed.append(answer["changed"])
            server.step(answer["action"])
    return float(np.mean(times)), float(np.mean(np.array(times)[changed if any(changed) else ...]))


def main() -> None:
    table = Table("signals × knobs", "policy", "mean, ms", "× fixed", "when it moves, ms")
    for signals, knobs in SHAPES:
        baseline, _ = milliseconds("fixed", signals, knobs)
        for policy in ("tracking-ofu", "tracking-psrl"):
            usual, moving = milliseconds(policy, signals, knobs)
            cells = (f"{usual:.2f}", f"{usual / baseline:.1f}", f"{moving:.2f}")
            table.add_row(f"{signals} × {knobs}", policy, *cells)
    Console().print(table)


if __name__ == "__main__":
    main()
