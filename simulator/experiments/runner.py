"""Runs each case of an experiment over the same seeds, in parallel."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

from controllers import registry
from controllers.arrays import Array
from controllers.controller import Controller
from controllers.shapes import Json
from simulator.environments.base import Environment

Case = TypeVar("Case")
T = TypeVar("T")

# Constants and baselines were tuned on lower seeds, so figures come from seeds that they never saw.
FIRST_SEED = 1000


@dataclass(frozen=True)
class Runner:
    quick: bool = False
    jobs: int = -1
    first_seed: int = FIRST_SEED
    traffic: Path | None = None

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def over_seeds(
        self, run: Callable[[Case, int], T], cases: Iterable[Case], seeds: int
    ) -> dict[Case, list[T]]:
        """A seed decides an environment's noise, so every case meets the same."""
        results: dict[Case, list[T]] = {case: [] for case in cases}
        jobs = [(case, self.first_seed + n) for case in results for n in range(seeds)]
        done = Parallel(self.jobs, return_as="generator")(delayed(run)(*job) for job in jobs)
        shown = track(done, "Running", len(jobs), console=Console(stderr=True), transient=True)
        for result, (case, _) in zip(shown, jobs, strict=True):
            results[case].append(result)
        return results


def controller_for(
    environment: Environment, policy: str, seed: int, **options: Any
) -> Controller[Any]:
    """The very object that the service would run."""
    return registry.create(
        environment.controller | {"policy": policy, "seed": seed, "options": options}
    )


def play(controller: Controller[Any], environment: Environment, steps: int) -> Iterator[Json]:
    """Yields each answer once the environment has taken it."""
    for _ in range(steps):
        answer = controller.decide(environment.observation)
        environment.step(answer["action"])
        yield answer


def regret_curve(controller: Controller[Any], environment: Environment, steps: int) -> Array:
    return np.array([environment.regret for _ in play(controller, environment, steps)])
