"""The prefork server as its sidecar would present it: two ceilings and two knobs."""

from typing import Literal

from pydantic import Field

from controllers.shapes import Json, Shape
from reflexes.guard import HIDDEN_SATURATION
from simulator.environments.base import ControlEnvironment
from simulator.environments.prefork import SMALL_PAGE, WORDPRESS, Prefork, Totals
from simulator.environments.prefork_reflexes import PreforkReflexes
from simulator.environments.traffic import PERIOD, SHAPES, Traffic

CEILINGS = {"memory": 230.0, "saturation": 0.7}
THINK_TIME = 3.0
NO_RELOAD = "no reload into an overload"
SITES = {"small-page": SMALL_PAGE, "wordpress": WORDPRESS}


class ApachePreforkParams(Shape):
    traffic: Literal["daily-cycle", "flash-crowd", "rush", "stampede"] = "daily-cycle"
    site: Literal["small-page", "wordpress"] = Field(
        "small-page", description="A page of 3 ms, or one of 70 ms that makes the core the limit."
    )
    reflexes: bool = Field(False, description="Whether the sidecar's guard and shedding act.")
    memory_ceiling: float = Field(CEILINGS["memory"], ge=50, le=10_000, description="In MiB.")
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
            self.rng,
            own.keep_alive,
            own.max_clients,
            THINK_TIME,
            own.pool == "pinned",
            SITES[own.site],
        )
        self.reflexes = PreforkReflexes(self.server) if own.reflexes else None
        self.ceilings = CEILINGS | {"memory": own.memory_ceiling}
        self.totals = Totals()
        self.controller = {
            "kind": "control",
            "signals": {name: {"ceiling": ceiling} for name, ceiling in self.ceilings.items()},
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
            "server": {"type": "apache"},
        }
        self._outcome: Json = {}
        self._run_period()

    def heed(self, answer: Json) -> None:
        result = {"result": "held", "why": NO_RELOAD} if self._is_holding else {"result": "applied"}
        self._outcome = {"outcome": {"step": answer["step"]} | result} if answer["changed"] else {}

    @property
    def _is_holding(self) -> bool:
        is_overloaded = self.reflexes is not None and self.reflexes.shedder.in_episode
        return is_overloaded and self.server.memory <= self.ceilings["memory"]

    def step(self, action: Json) -> float:
        if not self._is_holding:
            self.server.configure(action["keep_alive"], round(action["max_clients"]))
        self._run_period()
        signals = self.observation["signals"]
        cost = sum(max(signals[name] / top - 1, 0) ** 2 for name, top in self.ceilings.items())
        self.regret += cost
        return -float(cost)

    def _run_period(self) -> None:
        server, guarded_share = self.server, 0.0
        server.invite(PERIOD, self.traffic(server.now))
        if self.reflexes:
            guarded_share = self.reflexes.watch(PERIOD)
        else:
            server.run_until(server.now + PERIOD)
        period = server.take_totals()
        self.totals += period

        answer_seconds = period.answer_seconds / period.requests if period.requests else None
        # As the sidecar does, it adds what the reflexes hid.
        workers = (period.demand_seconds + period.shed * (answer_seconds or 0)) / PERIOD
        saturation = workers / server.max_clients + HIDDEN_SATURATION * guarded_share
        self.observation = {
            "signals": {"memory": server.memory, "saturation": saturation},
            "knobs": {"keep_alive": server.keep_alive, "max_clients": server.max_clients},
            "load": (period.requests + period.shed) / PERIOD,
            "visitors": {
                "seconds": PERIOD,
                "answers": period.answers,
                "answer_seconds": answer_seconds,
                "queue": period.waiting_seconds / PERIOD,
                "left": period.timeouts,
                "shed": period.shed,
            },
            "sidecar": {
                "applies": True,
                "reflexes": {"guard_seconds": guarded_share * PERIOD},
                "resources": {
                    "idle_cpu": max(1 - period.cpu_seconds / PERIOD, 0),
                    "idle_workers": period.idle_seconds / PERIOD,
                },
            }
            | self._outcome,
        }
        self._outcome = {}
