"""The loop of every sidecar: measure, ask the service, and change the server or say why not.

A type of server is a sensor and an actuator. Both go by the names of controllers, as one server
may have several things to tune.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

import psutil

from sidecar import metrics
from sidecar.client import Advice, Client, EarlyReport, Json, Knobs, ServiceAway, ServiceSilent
from sidecar.errors import Hold, Problem
from sidecar.options import Common
from sidecar.waiting import Stop

log = logging.getLogger(__name__)

VISITORS_LOGGED = ("answers", "answer_seconds", "queue", "left", "shed")


class Sensor(Protocol):
    """Measures a server, period by period, for each of its controllers."""

    def specs(self) -> dict[str, Json]:
        """Return the spec of every controller by name, as of the last measurement."""

    def wait(self, stop: Stop, reports: Mapping[str, EarlyReport]) -> bool:
        """Wait until a period ends, which `reports` may bring forward. Return False at a stop."""

    def measure(self) -> dict[str, Json]:
        """Return a decision request, with the knobs really in force, for each period that ended."""


class Actuator(Protocol):
    """Changes a server safely and within local bounds. It never chooses a setting."""

    def prepare(self) -> None:
        """Put in place what must hold without the service. Raises `Hold` to be asked again."""

    def permit(self, name: str, advice: Advice) -> tuple[Knobs, list[str]]:
        """Return what the local rules leave of the advice, and a message for each that cut it."""

    def change(self, name: str, knobs: Knobs) -> None:
        """Put the knobs in force. Raise `Hold` if the change was not made, or was taken back."""


def run(
    sensor: Sensor, actuator: Actuator, client: Client, options: Common, apply: bool, stop: Stop
) -> None:
    metrics.serve(options.metrics)
    metrics.APPLYING.set(apply)
    metrics.LAST_PERIOD.set_to_current_time()
    # A refusal at the start is a wrong flag. Later it is no reason to give up the reflexes.
    try:
        for name, spec in sensor.specs().items():
            client.register(name, spec)
            log.info("registered as %s at %s", name, client.url)
    except ServiceAway as error:
        log.warning("%s; the knobs hold until it is back", error)

    reports: dict[str, EarlyReport] = {}
    while not stop.requested:
        if apply:
            with _holding("not in place yet"):
                actuator.prepare()
        with _holding("holding"):
            if sensor.wait(stop, reports):
                _one_period(sensor, actuator, client, apply, reports)
        metrics.LAST_PERIOD.set_to_current_time()


def _one_period(
    sensor: Sensor, actuator: Actuator, client: Client, apply: bool, reports: dict[str, EarlyReport]
) -> None:
    requests, specs = sensor.measure(), sensor.specs()
    client.forget_all_but(specs)
    for name in requests.keys() | (reports.keys() - specs.keys()):
        reports.pop(name, None)
    # All advice is heard before any is followed, as one reload may carry several changes.
    changes = []
    for name, request in requests.items():
        seen = f"{name}: {_seen(request)}" if len(specs) > 1 else _seen(request)
        try:
            advice = client.decide(name, specs[name], request)
        except (ServiceAway, Problem) as error:
            metrics.SERVICE_FAILURES.inc()
            log.warning("%s: holding: %s", seen, error)
            if isinstance(error, ServiceSilent):
                break  # each of the others would wait as long
            continue
        reports[name] = advice.report
        if None in _readings(request).values():
            log.info("%s: holding: a reading is missing", seen)
            continue
        with _holding(f"{seen}: holding"), metrics.HOLDS.count_exceptions():
            knobs, rules = actuator.permit(name, advice)
            why = "; ".join([advice.reason, *rules])
            if knobs == request["knobs"]:
                log.info("%s: %s", seen, why)
            elif apply:
                changes.append((name, knobs, seen, why))
            else:
                log.info("%s: would set %s (%s); --apply lets it", seen, _listed(knobs), why)

    for name, knobs, seen, why in changes:
        with _holding(f"{seen}: holding"), metrics.HOLDS.count_exceptions():
            actuator.change(name, knobs)
            metrics.CHANGES.inc()
            log.info("%s: set %s (%s)", seen, _listed(knobs), why)


def _seen(request: Json) -> str:
    seen = f"{_listed(_readings(request))} at {_listed(request['knobs'])}"
    if visitors := request.get("visitors"):
        seen += f"; {_listed({what: visitors[what] for what in VISITORS_LOGGED})}"
    return seen


def _readings(request: Json) -> Json:
    return request.get("signals") or {key: request[key] for key in request if key != "knobs"}


@contextmanager
def _holding(context: str) -> Iterator[None]:
    """Whatever goes wrong in one period, the sidecar stays, and with it the reflexes."""
    try:
        yield
    except (Problem, Hold, OSError, psutil.Error) as why:
        log.warning("%s: %s", context, why)
    except Exception:
        log.exception("%s: an unexpected error", context)


def _listed(values: Json) -> str:
    def shown(value: float | None) -> str:
        return "unknown" if value is None else f"{value:.0f}" if value >= 1000 else f"{value:.4g}"

    return ", ".join(f"{name} {shown(value)}" for name, value in values.items())
