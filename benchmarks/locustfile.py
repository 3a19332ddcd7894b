"""A fleet of sidecars. Each tunes a simulated server, and asks for a decision every period.

    locust -f benchmarks/locustfile.py --headless -u 5000 -r 100 -t 3m -H http://127.0.0.1:8400

Several replicas are given as URLs with commas between. TRIMTAB_TOKEN is sent if it is set.
The statistics start once every sidecar has had its first decision.
"""

import gc
import itertools
import os
import random
import time
import uuid
from typing import Any

import gevent
from locust import FastHttpUser, events, task

from simulator.environments.apache_linear import ApacheLinear

PERIOD = 15
_numbers = itertools.count()


def _add_option(parser: Any) -> None:
    help = "The share of servers that start off target, whose decisions cost the most."
    parser.add_argument("--off-target", type=float, default=0.1, help=help)


def _leave_out_the_start(environment: Any, **_: Any) -> None:
    def once_all_have_joined(**_: Any) -> None:
        # A collection over thousands of greenlets takes long, and would count as the service's.
        gc.collect()
        gc.freeze()
        gc.set_threshold(*gc.get_threshold()[:2], 10_000)
        gevent.spawn_later(PERIOD + 1, environment.stats.reset_all)

    environment.events.spawning_complete.add_listener(once_all_have_joined)


events.init_command_line_parser.add_listener(_add_option)
events.init.add_listener(_leave_out_the_start)


class Sidecar(FastHttpUser):
    def __init__(self, environment: Any) -> None:
        self.number = next(_numbers)
        replicas = environment.host.split(",")
        self.host = replicas[self.number % len(replicas)]
        if token := os.environ.get("TRIMTAB_TOKEN"):
            self.default_headers = {"Authorization": f"Bearer {token}"}
        super().__init__(environment)
        self.server = ApacheLinear(self.number, {})
        if random.Random(self.number).random() >= environment.parsed_options.off_target:
            self._start_on_target()
        self.path = f"/v1/controllers/locust-{self.number}"

    def _start_on_target(self) -> None:
        knobs = self.server.controller["knobs"]
        best = dict(zip(knobs, self.server.best_setting().round().tolist(), strict=True))
        self.server.signals = self.server.steady(self.server.best_setting())
        self.server.step(best)
        for name, value in best.items():
            knobs[name]["initial"] = value

    def on_start(self) -> None:
        self.client.put(self.path, json=self.server.controller, name="register")
        gevent.sleep(random.uniform(0, PERIOD))  # real sidecars were not started in step
        self.started = time.monotonic()

    @task
    def report(self) -> None:
        request = self.server.observation | {"id": uuid.uuid4().hex}
        response = self.client.post(f"{self.path}/decisions", json=request, name="decide")
        if response.status_code == 200:
            self.server.step(response.json()["action"])
        gevent.sleep(PERIOD - (time.monotonic() - self.started) % PERIOD)
