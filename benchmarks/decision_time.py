"""The CPU time of a control decision that changes nothing, beside that of release 0.2.0.

The release is taken from git. Each side runs this file in an interpreter of its own, by turns.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from controllers import registry

RELEASE = "678e1a5"
ROOT = Path(__file__).parent.parent
ROUNDS, SETTLING, PERIODS = 3, 300, 1000
NOISE = 0.02
KNOB = {"min": 50, "max": 1024, "initial": 600, "resolution": 1}
TARGET, CEILING = {"target": 0.5}, {"ceiling": 0.8}
# The signals' goals, and the number of knobs. Every signal stays at 0.5.
CASES: dict[str, tuple[list[dict[str, Any]], int]] = {
    "2 ceilings, 2 knobs, as for Apache": ([CEILING] * 2, 2),
    "3 targets, 2 knobs": ([TARGET] * 3, 2),
    "8 targets, 6 knobs": ([TARGET] * 8, 6),
    "minimize under a ceiling, 2 knobs": ([{"minimize": True}, CEILING], 2),
}


def quiet_milliseconds(goals: list[dict[str, Any]], knobs: int) -> float:
    """The mean from request to answer, by the default policy."""
    signals = {f"y{index}": goal for index, goal in enumerate(goals)}
    spec = {"signals": signals, "knobs": {f"u{index}": KNOB for index in range(knobs)}}
    controller, rng = registry.create({"kind": "control", **spec}), np.random.default_rng(0)
    setting, times = dict.fromkeys(spec["knobs"], KNOB["initial"]), []
    for period in range(SETTLING + PERIODS):
        load, *values = (0.5 * rng.lognormal(0, NOISE, 1 + len(goals))).tolist()
        request = {"signals": dict(zip(signals, values, strict=True)), "knobs": setting}
        start = time.thread_time()
        answer = controller.decide(request | {"load": load})
        if period >= SETTLING and not answer["changed"]:
            times.append(time.thread_time() - start)
        setting = answer["action"]
    return 1000 * float(np.mean(times))


def measure_in(tree: Path) -> list[float]:
    """A program on standard input imports from the current folder first."""
    source = Path(__file__).read_bytes()
    command = [sys.executable, "-", "measure"]
    return json.loads(subprocess.check_output(command, input=source, cwd=tree))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "controllers"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        rounds = [[measure_in(Path(folder)), measure_in(ROOT)] for _ in range(ROUNDS)]
    table = Table("", "0.2.0, ms", "now, ms", "ratio")
    for case, then, now in zip(CASES, *np.median(rounds, axis=0), strict=True):
        table.add_row(case, f"{then:.2f}", f"{now:.2f}", f"{now / then:.2f}")
    Console().print(table)


if __name__ == "__main__":
    if sys.argv[1:] == ["measure"]:
        print(json.dumps([quiet_milliseconds(*case) for case in CASES.values()]))
    else:
        main()
