"""What happens at a backend's servers in one period, from the rows of `show stat`."""

import math
from typing import NamedTuple

from sidecar.client import Json
from sidecar.haproxy.runtime import BACKEND, Row, number
from sidecar.pool import TimeAverage

GOOD = ("hrsp_1xx", "hrsp_2xx", "hrsp_3xx", "hrsp_4xx")
BAD = ("hrsp_5xx", "hrsp_other", "eresp", "cli_abrt", "econ")
TAKING_REQUESTS = ("UP", "no check")  # how such a status begins

Rows = dict[str, Row]  # a backend's own, and its servers', by name


class RequestCounts(NamedTuple):
    """How many requests were sent to one server in a period, and what became of them."""

    sent: int
    answers: int
    failures: float
    unanswered: float  # at the end


class BackendTotals:
    """Adds up one period of a backend, and gives a reading for each of its servers.

    Requests are counted at the servers. A backend's own counters also have cache hits and
    redirects, so only its queue is taken from there, and shared out by the servers' weights:

        arrivals = requests sent + refusals + growth of the queue
    """

    def __init__(self, rows: Rows, now: float, before: "BackendTotals | None" = None) -> None:
        self._first = self._rows = rows
        self._began = self._now = now
        self._in_flight = {name: TimeAverage(number(row, "scur")) for name, row in rows.items()}
        self._waiting = {name: TimeAverage(number(row, "qcur")) for name, row in rows.items()}
        self._shares = _shares(rows)
        # The rest of those in flight have had their headers, as streams and tunnels have.
        self._unanswered = {
            name: min(
                number(rows[name], "scur"), before._outcome(name).unanswered if before else math.inf
            )
            for name in self._shares
        }

    @property
    def seconds(self) -> float:
        return self._now - self._began

    def continues_with(self, rows: Rows) -> bool:
        """Return False if a server has come or gone, or the counters have been cleared."""
        return rows.keys() == self._rows.keys() and all(
            number(row, "stot") >= number(self._rows[name], "stot") for name, row in rows.items()
        )

    def add(self, rows: Rows, now: float) -> None:
        for name, row in rows.items():
            self._in_flight[name].add(number(row, "scur"), now - self._now)
            self._waiting[name].add(number(row, "qcur"), now - self._now)
        self._rows, self._now, self._shares = rows, now, _shares(rows)

    def present(self, server: str) -> float:
        row, shared = self._rows[server], number(self._rows[BACKEND], "qcur")
        return number(row, "scur") + number(row, "qcur") + self._shares[server] * shared

    def readings(self) -> dict[str, Json]:
        # Those that never got a server: the backend's errors, less each server's own.
        unplaced = self._rise(BACKEND, "econ") - sum(self._rise(s, "econ") for s in self._shares)
        return {server: self._reading(server, max(unplaced, 0)) for server in self._shares}

    def _outcome(self, server: str) -> RequestCounts:
        sent = max(self._rise(server, "stot") - self._rise(server, "wretr", "wredis"), 0)
        answers = self._rise(server, *GOOD)
        # An answer is counted at its headers, and a visitor who leaves during its body is counted
        # too. So the failures are at most those that had no answer, and those that have left.
        pending = max(self._unanswered[server] + sent - answers, 0)
        left = max(sent - self._rise(server, "scur") - answers, 0)
        failures = min(self._rise(server, *BAD), pending, left)
        return RequestCounts(sent, answers, failures, pending - failures)

    def _reading(self, server: str, unplaced: int) -> Json:
        share, (sent, answers, failures, _) = self._shares[server], self._outcome(server)
        # With hashing or cookies a server has a queue of its own, whose timeouts are in `econ`.
        own = min(self._rise(server, "econ"), self._rise(server, *BAD) - failures)
        refusals = own + share * unplaced
        queued = self._rise(server, "qcur") + share * self._rise(BACKEND, "qcur")
        return {
            "arrivals": max(sent + refusals + queued, 0),
            "answers": answers,
            "refusals": refusals,
            "failures": failures,
            "in_flight": self._in_flight[server].value,
            "waiting": self._waiting[server].value + share * self._waiting[BACKEND].value,
        }

    def _rise(self, name: str, *columns: str) -> int:
        return sum(number(self._rows[name], c) - number(self._first[name], c) for c in columns)


def _shares(rows: Rows) -> dict[str, float]:
    """Share the backend's queue by weight. A server that is down, draining or a spare has none."""
    servers = {name: row for name, row in rows.items() if name != BACKEND}
    up = {n: row for n, row in servers.items() if row["status"].startswith(TAKING_REQUESTS)}
    weights = {name: number(row, "weight") for name, row in up.items() if number(row, "act")}
    if not any(weights.values()):
        weights = {name: number(row, "weight") for name, row in up.items() if number(row, "scur")}
    total = max(sum(weights.values()), 1)
    return {name: weights.get(name, 0) / total for name in servers}
