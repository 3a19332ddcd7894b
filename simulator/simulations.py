"""The simulator server's live simulations: bounded in number, and forgotten when left alone."""

import secrets
import time
from collections import OrderedDict
from collections.abc import Callable

from controllers.shapes import Invalid
from simulator.environments.base import Environment

MOST_SIMULATIONS = 1000  # the largest takes about 2 MiB
IDLE_SECONDS = 900


class Simulations:
    """The simulations that the server is running, by id."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._by_last_use: OrderedDict[str, tuple[float, Environment]] = OrderedDict()

    def add(self, build: Callable[[], Environment]) -> tuple[str, Environment]:
        self._expire()
        if len(self._by_last_use) >= MOST_SIMULATIONS:
            raise Invalid(
                "",
                f"{MOST_SIMULATIONS} simulations are running, which is the limit; delete one, or "
                f"wait until one has been idle for {IDLE_SECONDS} s",
            )
        key, environment = secrets.token_hex(16), build()
        self._by_last_use[key] = self._clock(), environment
        return key, environment

    def use(self, key: str) -> Environment | None:
        environment = self.remove(key)
        if environment:
            self._by_last_use[key] = self._clock(), environment
        return environment

    def remove(self, key: str) -> Environment | None:
        self._expire()
        return self._by_last_use.pop(key, (0, None))[1]

    def _expire(self) -> None:
        oldest = self._clock() - IDLE_SECONDS
        while self._by_last_use and next(iter(self._by_last_use.values()))[0] < oldest:
            self._by_last_use.popitem(last=False)
