"""Measures each server of HAProxy's HTTP backends."""

import logging
import random
import time
from collections.abc import Mapping
from dataclasses import dataclass

from sidecar import metrics, pool, reporting
from sidecar.client import EarlyReport, Json
from sidecar.errors import Problem
from sidecar.haproxy import config, runtime
from sidecar.haproxy.config import BackendSettings
from sidecar.haproxy.ledger import Ledger
from sidecar.haproxy.options import Options
from sidecar.haproxy.runtime import BACKEND, Address, Process, Row, number
from sidecar.haproxy.totals import BackendTotals, Rows
from sidecar.names import controller_name, host_name
from sidecar.waiting import Stop

log = logging.getLogger(__name__)

KNOB = "maxconn"
LOOK_EVERY = 0.1  # seconds, on average
# With very many servers it looks less often, so as to take no more than this share of a core.
CPU_SHARE = 0.05


@dataclass
class Server:
    """One server of a backend, with the `limit` in force and the operator's `own`."""

    address: Address
    limit: int  # a server with none has that of the whole process
    own: int
    bounds: pool.Bounds
    is_tunable: bool  # not with `minconn`


class HaproxySensor:
    """Polls `show stat`, and makes a decision request for each server when its period ends.

    Each backend has periods of its own, as one in trouble is asked to report sooner.
    """

    def __init__(self, options: Options, ledger: Ledger) -> None:
        self._options, self._ledger = options, ledger
        self._prefix = options.name or f"{host_name()}-haproxy"
        self._totals: dict[str, BackendTotals] = {}  # by backend
        self._requests: dict[str, Json] = {}
        self._look_cost = 0.0
        self.process = Process("", 0, "", 0, 0.0)
        self.config = config.Config({})
        self.servers: dict[str, Server] = {}  # by the name of its controller
        self._look({})

    def specs(self) -> dict[str, Json]:
        return {name: self._spec(server) for name, server in self.servers.items()}

    def wait(self, stop: Stop, reports: Mapping[str, EarlyReport]) -> bool:
        give_up_at = time.monotonic() + self._options.period
        # At random, so that no traffic with a rhythm can hide between the looks.
        while stop.sleep(max(LOOK_EVERY, self._look_cost / CPU_SHARE) * random.uniform(0.5, 1.5)):
            known = {server.address.key for server in self.servers.values()}
            try:
                self._look(reports)
            except Problem as error:
                if time.monotonic() < give_up_at:
                    continue
                metrics.SENSOR_FAILURES.inc()
                log.warning("waiting for HAProxy: %s", error)
                self._totals = {}
                self._requests = {name: self._unread(name) for name in self.servers}
            for key in known ^ {server.address.key for server in self.servers.values()}:
                log.info("the server %s has %s", key, "gone" if key in known else "appeared")
            if self._requests or time.monotonic() >= give_up_at:
                return True
        return False

    def measure(self) -> dict[str, Json]:
        requests, self._requests = self._requests, {}
        return requests

    def _look(self, reports: Mapping[str, EarlyReport]) -> None:
        began = time.thread_time()
        with runtime.session(self._options.socket) as haproxy:
            backends, now = self._wanted(haproxy.rows()), time.monotonic()
            has_reloaded = haproxy.process.identity != self.process.identity
            if has_reloaded:
                self.config, began = config.read(haproxy), time.thread_time()
        earlier, self._totals = self._totals, {}
        if has_reloaded and earlier:
            log.info("HAProxy has reloaded, so this period is dropped")
        self.process, self.servers = haproxy.process, {}

        for backend, rows in backends.items():
            servers = (server for server in rows if server != BACKEND)
            names = {each: controller_name(self._prefix, backend, each) for each in servers}
            self.servers |= {name: self._server(rows[server]) for server, name in names.items()}
            totals = earlier.get(backend)
            if totals and has_reloaded:  # so that the limits are set again at once
                self._requests |= {name: self._unread(name) for name in names.values()}
            elif totals and totals.continues_with(rows):
                totals.add(rows, now)
                has_ended = self._end_if_due(totals, names, reports)
                self._totals[backend] = (
                    BackendTotals(rows, now, before=totals) if has_ended else totals
                )
            if backend not in self._totals:
                self._totals[backend] = BackendTotals(rows, now)
        self._look_cost = time.thread_time() - began

    def _end_if_due(
        self, totals: BackendTotals, names: dict[str, str], reports: Mapping[str, EarlyReport]
    ) -> bool:
        period = self._options.period
        if not any(
            pool.is_due(
                totals.seconds, period, reports.get(name, EarlyReport()), totals.present(server)
            )
            for server, name in names.items()
        ):
            return False
        for server, reading in totals.readings().items():
            self._requests[names[server]] = self._request(names[server], totals.seconds, reading)
        return True

    def _wanted(self, rows: list[Row]) -> dict[str, Rows]:
        backends: dict[str, Rows] = {}
        for row in rows:
            is_named = not self._options.backend or row["pxname"] in self._options.backend
            if is_named and row["mode"] == "http":
                backends.setdefault(row["pxname"], {})[runtime.name_of(row)] = row
        return {name: rows for name, rows in backends.items() if BACKEND in rows}

    def _server(self, row: Row) -> Server:
        address, limit, no_limit = Address.of(row), number(row, "slim"), self.process.maxconn
        own = self._ledger.own(address.key, self.process, limit) or no_limit
        highest = self._options.max_conn or own
        bounds = pool.Bounds(min(self._options.min_conn, highest), highest)
        has_minconn = self.config.backends.get(address.backend, BackendSettings()).has_minconn
        return Server(address, limit or no_limit, own, bounds, is_tunable=not has_minconn)

    def _spec(self, server: Server) -> Json:
        backend, name = server.address.backend, server.address.server
        file, address = self.config.places.of(backend, name)
        where = reporting.server(
            "haproxy", {KNOB: file}, section=backend, name=name, address=address
        )
        return pool.spec(KNOB, server.own, server.bounds, self._options.deadline) | where

    def _request(self, name: str, seconds: float, reading: Json) -> Json:
        return pool.request(seconds, reading, {KNOB: self.servers[name].limit})

    def _unread(self, name: str) -> Json:
        return self._request(name, self._options.period, pool.NO_READING)
