"""Apache, as the sidecar's loop sees it."""

import logging
import re
import socket
import time
from contextlib import suppress

import psutil

from sidecar import sockets
from sidecar.apache import reload, rules
from sidecar.apache.actuator import Actuator
from sidecar.apache.config import Setting
from sidecar.apache.flag import Flag
from sidecar.apache.options import Options
from sidecar.apache.plan import Goals, Plan
from sidecar.apache.sensor import Period, Sensor
from sidecar.apache.server import Server
from sidecar.apache.watch import Watch
from sidecar.budget import Budget
from sidecar.client import Json
from sidecar.errors import Hold, Problem
from sidecar.machine import Machine
from sidecar.waiting import Stop

log = logging.getLogger(__name__)

# After a reload that went wrong, whatever caused it gets this many periods to pass.
PERIODS_AFTER_FAILURE = 20


def default_name(server: Server) -> str:
    host = re.sub(r"[^A-Za-z0-9.-]", "-", socket.gethostname()).lstrip(".-")
    return f"{host}-apache-{min(listener.port for listener in server.listeners)}"


class ApacheTuner:
    def __init__(self, options: Options, server: Server, flag: Flag | None, stop: Stop) -> None:
        self._options, self._server = options, server
        self.name = options.name or default_name(server)
        machine = Machine.of(server.httpd.parent.pid)
        goals = Goals.derive(options, server, machine)
        self._plan = Plan.derive(options, server, goals, behind_proxy=False)
        self._budget = Budget(options.change_burst, options.changes_per_hour)
        self._actuator = Actuator(server, flag, stop)
        self._watch = Watch(server, flag, options.always_tune_keep_alive)
        self._sensor = Sensor(server, self._watch, machine)
        self._period = Period()

    def close(self) -> None:
        self._watch.stop()
        log.info("stopped; the guard was on for %.1f s in all", self._watch.guarded_seconds)

    def spec(self) -> Json:
        return self._plan.spec(self._options.policy)

    def measure(self) -> Json:
        self._period = Period()
        try:
            reloaded = self._server.refresh()
            period = self._sensor.read()
            self._replan()
            if not reloaded and not self._server.reloaded():
                self._period = period
        except (Problem, psutil.Error, OSError) as error:
            log.warning("waiting for Apache: %s", error)
        request = {
            "signals": self._plan.goals.readings(self._period),
            "knobs": self._plan.knobs(self._in_force()),
        }
        return request | ({} if self._period.load is None else {"load": self._period.load})

    def prepare(self) -> None:
        with suppress(OSError):
            if self._actuator.installed or not self._server.httpd.alive:
                return
        # The guard needs its flag in the config, and that may be what cures an overload.
        self._change(self._server.config.setting, relieves=True)
        log.info("Apache now includes %s", self._server.owned.file)

    def permit(self, advice: dict[str, float]) -> tuple[dict[str, float], list[str]]:
        queued = sockets.connections(self._server.listeners).queued
        queueing = self._period.short_of_workers or queued > 0
        setting, said = rules.permitted(
            advice, self._in_force(), self._plan, self._period, queueing
        )
        return self._plan.knobs(setting), said

    def change(self, knobs: dict[str, float]) -> None:
        server, now = self._server, self._in_force()
        keep_alive = knobs.get("keep_alive", server.operator.setting.keep_alive)
        wanted = Setting(keep_alive, int(knobs["max_clients"]))
        relieves = rules.relieves(now, wanted, self._plan, self._period)
        if wanted.workers == now.workers:  # what is written may be more than is in force
            wanted = wanted._replace(workers=server.config.setting.workers)
        self._change(wanted, relieves)

    def _change(self, setting: Setting, relieves: bool) -> None:
        try:
            self._budget.check(self._server.owned.state.spending, time.time(), relieves)
            self._actuator.check_ready()
            # Counted first, so that a sidecar which keeps dying cannot keep reloading.
            self._spend(1, cool_down=self._options.period)
            try:
                self._actuator.move_to(setting, self._period.busy_workers)
                self._spend(0, cool_down=self._options.period / 2)
            except reload.Failed:
                self._spend(0, cool_down=PERIODS_AFTER_FAILURE * self._options.period)
                raise
            finally:
                self._sensor.read()  # the reload is no part of the next period
        except (OSError, psutil.Error) as error:
            raise Hold(str(error)) from None

    def _spend(self, count: int, cool_down: float) -> None:
        owned = self._server.owned
        owned.state.operator = self._server.operator.setting._asdict()
        owned.state.spending = self._budget.spend(
            owned.state.spending, time.time(), cool_down, count
        )
        owned.save_state()

    def _in_force(self) -> Setting:
        return self._server.setting._replace(workers=self._server.capacity)

    def _replan(self) -> None:
        behind_proxy = self._watch.guard.behind_proxy
        plan = Plan.derive(self._options, self._server, self._plan.goals, behind_proxy)
        if plan != self._plan:
            if self._server.lost_slots:
                log.warning("%d worker slots are lost until a restart", self._server.lost_slots)
            if behind_proxy and not self._options.always_tune_keep_alive:
                log.warning("a few peers hold most connections, so keep-alive is left alone")
            log.info("the knobs' ranges are now: %s", plan.describe_ranges())
        self._plan = plan
