"""A fleet of sidecars. Each tunes a simulated server, and asks for a decision every period.

    locust -f benchmarks/locustfile.py --headless -u 5000 -r 100 -t 3m -H http://127.0.0.1:8400

Several replicas are given as URLs with commas between. TRIMTAB_TOKEN is sent if it is set.
"""

import itertools
import os
import random
import time
import uuid
from typing import Any

import gevent
from locust import FastHttpUser, task

from simulator.environments.apache_linear import ApacheLinear

PERIOD = float(os.environ.get("TRIMTAB_PERIOD", "15"))
_numbers = itertools.count()


class Sidecar(FastHttpUser):
    def __init__(self, environment: Any) -> None:
        self.number = next(_numbers)
        replicas = environment.host.split(",")
        self.host = replicas[self.number % len(replicas)]
        if token := os.environ.get("TRIMTAB_TOKEN"):
            self.default_headers = {"Authorization": f"Bearer {token}"}
        super().__init__(environment)
        self.server = ApacheLinear(self.number, {})
        self.path = f"/v1/controllers/locust-{self.number}"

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
