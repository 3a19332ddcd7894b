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
from sidecar.errors import Hold, Problem, RolledBack
from sidecar.options import Common
from sidecar.reporting import WITHIN_BOUNDS, Outcome, Reporter
from sidecar.waiting import Stop

log = logging.getLogger(__name__)

VISITORS_LOGGED = ("answers", "answer_seconds", "queue", "left", "shed")
EXPECTED = (Problem, Hold, OSError, psutil.Error)


class Sensor(Protocol):
    """Measures a server, period by period, for each of its controllers."""

    def specs(self) -> dict[str, Json]:
        """Return the spec of every controller by name, as of the last measurement."""

    def wait(self, stop: Stop, reports: Mapping[str, EarlyReport]) -> bool:
        """Wait until a period ends, which `reports` may bring forward. Return False at a stop."""

    def measure(self) -> dict[str, Json]:
        """Return a decision request, with the knobs really in force, for each period that ended."""


class Actuator(Protocol):
    """Changes a server safely and within local bounds. It never chooses a setting.

    What it changes with no advice, it notes with the `Reporter`.
    """

    def prepare(self) -> None:
        """Put in place what must hold without the service. Raises `Hold` to be asked again."""

    def permit(self, name: str, advice: Advice) -> tuple[Knobs, list[str]]:
        """Return what the local rules leave of the advice, and a message for each that cut it."""

    def change(self, name: str, knobs: Knobs) -> None:
        """Put the knobs in force. Raise `Hold` if that was not done, or `RolledBack`."""


def run(
    sensor: Sensor,
    actuator: Actuator,
    client: Client,
    options: Common,
    reporter: Reporter,
    stop: Stop,
) -> None:
    metrics.serve(options.metrics)
    metrics.APPLYING.set(reporter.applies)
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
        if reporter.applies:
            with _holding("not in place yet"):
                actuator.prepare()
        with _holding("holding"):
            if sensor.wait(stop, reports):
                _one_period(sensor, actuator, client, reporter, reports)
        metrics.LAST_PERIOD.set_to_current_time()


def _one_period(
    sensor: Sensor,
    actuator: Actuator,
    client: Client,
    reporter: Reporter,
    reports: dict[str, EarlyReport],
) -> None:
    requests, specs = sensor.measure(), sensor.specs()
    client.forget_all_but(specs)
    reporter.forget_all_but(specs)
    for name in requests.keys() | (reports.keys() - specs.keys()):
        reports.pop(name, None)
    # All advice is heard before any is followed, as one reload may carry several changes.
    changes = []
    for name, request in requests.items():
        seen = f"{name}: {_seen(request)}" if len(specs) > 1 else _seen(request)
        try:
            advice = client.decide(name, specs[name], reporter.added_to(name, request))
        except (ServiceAway, Problem) as error:
            metrics.SERVICE_FAILURES.inc()
            log.warning("%s: holding: %s", seen, error)
            if isinstance(error, ServiceSilent):
                break  # each of the others would wait as long
            continue
        reports[name], outcome = advice.report, reporter.answered(name, request, advice)
        if None in _readings(request).values():
            outcome.obstacle = "a reading is missing"
            log.info("%s: holding: %s", seen, outcome.obstacle)
            continue
        with _following(outcome, seen):
            knobs, rules = actuator.permit(name, advice)
            if knobs != advice.knobs and not rules:
                rules = [WITHIN_BOUNDS]
            outcome.permitted, outcome.rules = knobs, rules
            why = "; ".join([advice.reason, *rules])
            if knobs == request["knobs"]:
                log.info("%s: %s", seen, why)
            elif reporter.applies:
                changes.append((name, knobs, outcome, seen, why))
            else:
                log.info("%s: would set %s (%s); --apply lets it", seen, listed(knobs), why)

    for name, knobs, outcome, seen, why in changes:
        with _following(outcome, seen):
            actuator.change(name, knobs)
            outcome.result = "applied"
            metrics.CHANGES.inc()
            log.info("%s: set %s (%s)", seen, listed(knobs), why)


def _seen(request: Json) -> str:
    seen = f"{listed(_readings(request))} at {listed(request['knobs'])}"
    if visitors := request.get("visitors"):
        seen += f"; {listed({what: visitors[what] for what in VISITORS_LOGGED})}"
    return seen


def _readings(request: Json) -> Json:
    others = {key: value for key, value in request.items() if key not in ("knobs", "sidecar")}
    return request.get("signals") or others


@contextmanager
def _following(outcome: Outcome, seen: str) -> Iterator[None]:
    """Hold at whatever stops an advice, and put that in its outcome."""
    with _holding(f"{seen}: holding"), metrics.HOLDS.count_exceptions():
        try:
            yield
        except EXPECTED as why:
            outcome.result = "rolled_back" if isinstance(why, RolledBack) else "held"
            outcome.obstacle = str(why)
            raise
        except Exception as error:  # whose message could hold anything
            outcome.obstacle = f"an unexpected {type(error).__name__}; see the sidecar's log"
            raise


@contextmanager
def _holding(context: str) -> Iterator[None]:
    """Whatever goes wrong in one period, the sidecar stays, and with it the reflexes."""
    try:
        yield
    except EXPECTED as why:
        log.warning("%s: %s", context, why)
    except Exception:
        log.exception("%s: an unexpected error", context)


def listed(values: Json) -> str:
    def shown(value: float | None) -> str:
        return "unknown" if value is None else f"{value:.0f}" if value >= 1000 else f"{value:.4g}"

    return ", ".join(f"{name} {shown(value)}" for name, value in values.items())
