"""What happens to a pool's server: named days, and random ones."""

import math
from typing import NamedTuple

import numpy as np

from simulator.environments.pool_server import Phase, Traits


class Scenario(NamedTuple):
    """A server, and the phases of traffic that it meets."""

    traits: Traits
    phases: list[Phase]
    most: int | None = None  # the highest limit allowed, if that is not the operator's
    unwatched: float = 0.0  # seconds before the controller is first asked


CALM_SECONDS, RUSH_SECONDS = 60, 300
# The usual server can answer 80 requests a second, each in 0.15 s.
CALM = Phase(CALM_SECONDS, rate=40)
RUSH = Phase(RUSH_SECONDS, rate=128)
THRASHES = Traits(thrashing=32)


def _around(calm: Phase, *phases: Phase) -> list[Phase]:
    return [calm, *phases, calm]


def _both(**changes: float) -> list[Phase]:
    return _around(CALM._replace(**changes), RUSH._replace(**changes))  # type: ignore[arg-type]


OVERLOADED = {
    "thrashing": Scenario(THRASHES, _both()),
    "plateau": Scenario(Traits(), _both()),
    "limit-too-low": Scenario(
        THRASHES._replace(limit=5), _around(CALM._replace(rate=15), RUSH._replace(rate=70)), 200
    ),
    "rush-then-slow-upstream": Scenario(
        THRASHES,
        _around(CALM, RUSH._replace(seconds=150), Phase(150, rate=60, upstream=0.5)),
    ),
    "deploy": Scenario(
        THRASHES,
        [
            CALM._replace(rate=60),
            Phase(RUSH_SECONDS, rate=60, work=0.2),
            CALM._replace(rate=20, work=0.2),
        ],
    ),
    "long-polls-in-a-rush": Scenario(THRASHES, _both(pollers=40)),
    "fixed-clients": Scenario(
        THRASHES, _around(Phase(CALM_SECONDS, clients=10), Phase(RUSH_SECONDS, clients=120))
    ),
    "small-site": Scenario(
        THRASHES._replace(limit=150),
        _around(
            Phase(CALM_SECONDS, rate=5, cores=2, work=0.2),
            Phase(RUSH_SECONDS, rate=16, cores=2, work=0.2),
        ),
    ),
    "mid-overload": Scenario(
        THRASHES, [RUSH._replace(seconds=RUSH_SECONDS + 60), CALM], unwatched=60
    ),
    "abandoned-work": Scenario(THRASHES._replace(frees_slots=True), _both()),
}

HEALTHY = {
    "always-slow": Scenario(
        THRASHES, _around(CALM._replace(rate=20, upstream=2), RUSH._replace(rate=40, upstream=2))
    ),
    "long-polls": Scenario(
        THRASHES, _around(CALM._replace(rate=30, pollers=40), RUSH._replace(rate=40, pollers=80))
    ),
    "slow-upstream": Scenario(THRASHES, [CALM, Phase(RUSH_SECONDS, rate=40, upstream=2)]),
}


def random_overload(seed: int) -> Scenario:
    """A server of any size and habits, which gets more than it can serve in one of three ways."""
    draws = _Draws(seed)
    traits, calm, capacity = draws.server()
    rush = calm._replace(seconds=RUSH_SECONDS)
    match draws.rng.choice(["visitors", "deploy", "clients"], p=[0.6, 0.2, 0.2]):
        case "clients":
            rush = rush._replace(rate=0, clients=round(capacity * draws.between(1, 2)))
        case "deploy" if calm.work < 0.06:  # or no page could be in time afterwards
            rush = rush._replace(work=calm.work * capacity / calm.rate * draws.between(1.2, 1.6))
        case _:
            rush = rush._replace(rate=capacity * draws.between(1.2, 3))
    return Scenario(traits, _around(calm, rush))


def random_healthy(seed: int) -> Scenario:
    """The same servers, with more visitors, long polls or upstream delay, which they can bear."""
    draws = _Draws(seed)
    traits, calm, capacity = draws.server()
    busy = calm._replace(seconds=RUSH_SECONDS)
    room = (min(traits.limit, traits.workers) - calm.pollers) / 2
    match draws.rng.choice(["visitors", "polls", "upstream"]):
        case "visitors":
            busy = busy._replace(rate=capacity * draws.between(0.55, 0.65))
        case "polls":
            busy = busy._replace(pollers=calm.pollers + round(min(room / 2, 2 * calm.rate)))
        case _:
            busy = busy._replace(upstream=min(draws.between(0.5, 3), room / calm.rate))
    return Scenario(traits, [calm, busy])


class _Draws:
    """Draws random servers and their traffic from one seed."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng([seed, 2])

    def between(self, low: float, high: float) -> float:
        """Evenly in the logarithm."""
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def server(self) -> tuple[Traits, Phase, float]:
        """Its traits, a calm phase, and the requests a second that it can serve."""
        chance, work = self.rng.random, self.between(0.02, 0.2)
        cores = max(round(self.between(10, 150) * work), 1)
        traits = Traits(
            limit=round(self.between(150, 1000)),
            queue_timeout=self.between(0.2, 0.5),
            patience=self.between(4, 10),
            frees_slots=chance() < 0.25,
            thrashing=max(cores * self.between(3, 15), self.between(20, 60))
            if chance() < 0.7
            else math.inf,
            worst=self.between(0.1, 0.5),
            spread=self.between(0.2, 0.8),
        )
        calm = Phase(
            CALM_SECONDS,
            rate=cores / work * self.between(0.25, 0.55),
            pollers=round(self.between(5, 50)) if chance() < 0.2 else 0,
            cores=cores,
            work=work,
            upstream=self.between(0.005, 0.2),
        )
        return traits, calm, cores / work
