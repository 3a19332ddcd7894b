"""The prefork server as its sidecar would present it: two ceilings and two knobs."""

from typing import Literal

from pydantic import Field

from controllers.shapes import Json, Shape
from simulator.environments.base import ControlEnvironment
from simulator.environments.prefork import Prefork, Totals
from simulator.environments.traffic import PERIOD, SHAPES, Traffic

CEILINGS = {"memory": 230.0, "saturation": 0.7}
THINK_TIME = 3.0


class ApachePreforkParams(Shape):
    traffic: Literal["daily-cycle", "flash-crowd", "rush"] = "daily-cycle"
    pool: Literal["growing", "pinned"] = Field(
        "growing", description="Whether workers start on demand, or are all there from the start."
    )
    keep_alive: float = Field(5.0, ge=0.2, le=5, description="The operator's own setting.")
    max_clients: int = Field(100, ge=20, le=150, description="The operator's own setting.")


class ApachePrefork(ControlEnvironment):
    """A prefork web server with memory and saturation ceilings. Regret is the squared excess."""

    Params = ApachePreforkParams

    def __init__(self, seed: int, params: Json, traffic: Traffic | None = None) -> None:
        super().__init__(seed, params)
        own = self.params
        self.traffic = traffic or SHAPES[own.traffic]
        self.server = Prefork(
            self.rng, own.keep_alive, own.max_clients, THINK_TIME, own.pool == "pinned"
        )
        self.totals = Totals()
        self.controller = {
            "kind": "control",
            "signals": {name: {"ceiling": ceiling} for name, ceiling in CEILINGS.items()},
            "knobs": {
                "keep_alive": {
                    "min": 0.2,
                    "max": 5,
                    "initial": own.keep_alive,
                    "resolution": 0.1,
                    "raises": ["saturation"],
                },
                "max_clients": {
                    "min": 20,
                    "max": 150,
                    "initial": own.max_clients,
                    "resolution": 1,
                    "raises": ["memory"],
                    "lowers": ["saturation"],
                },
            },
        }
        self._run_period()

    def step(self, action: Json) -> float:
        self.server.configure(action["keep_alive"], round(action["max_clients"]))
        self._run_period()
        signals = self.observation["signals"]
        cost = float(sum(max(signals[name] / top - 1, 0) ** 2 for name, top in CEILINGS.items()))
        self.regret += cost
        return -cost

    def _run_period(self) -> None:
        server = self.server
        period = server.run(PERIOD, self.traffic(server.now))
        self.totals += period
        self.observation = {
            "signals": {
                "memory": server.memory,
                "saturation": period.demand_seconds / PERIOD / server.max_clients,
            },
            "knobs": {"keep_alive": server.keep_alive, "max_clients": server.max_clients},
            "load": period.requests / PERIOD,
        }
