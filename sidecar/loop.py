"""The loop of every sidecar: measure, ask the service, and change the server or say why not."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import psutil

from sidecar.client import Client, Json, ServiceAway
from sidecar.errors import Hold, Problem
from sidecar.waiting import Stop

log = logging.getLogger(__name__)


class Tuner(Protocol):
    """One server, as the loop sees it."""

    name: str

    def spec(self) -> Json: ...

    def measure(self) -> Json:
        """A decision request for the time since the last call, with the knobs really in force."""

    def prepare(self) -> None:
        """Put in place what must hold without the service. Raises `Hold` to be asked again."""

    def permit(self, advice: dict[str, float]) -> tuple[dict[str, float], list[str]]:
        """What the local rules leave of the advice, and the rules that had a say."""

    def change(self, knobs: dict[str, float]) -> None:
        """Raises `Hold` if the change was not made, or was taken back."""


def run(tuner: Tuner, client: Client, period: float, apply: bool, stop: Stop) -> None:
    # A refusal at the start is a wrong flag. Later it is no reason to give up the local guard.
    try:
        client.register(tuner.name, tuner.spec())
        log.info("registered as %s at %s", tuner.name, client.url)
    except ServiceAway as error:
        log.warning("%s; the knobs hold until it is back", error)

    while not stop.requested:
        if apply:
            with _holding("not in place yet"):
                tuner.prepare()
        if not stop.sleep(period):
            break
        request = tuner.measure()
        seen = f"{_listed(request['signals'])} at {_listed(request['knobs'])}"
        with _holding(f"{seen}: holding"):
            log.info("%s: %s", seen, _follow_advice(tuner, client, request, apply))


@contextmanager
def _holding(context: str) -> Iterator[None]:
    """Whatever goes wrong in one period, the sidecar stays, and with it the guard."""
    try:
        yield
    except (ServiceAway, Problem, Hold, OSError, psutil.Error) as why:
        log.warning("%s: %s", context, why)
    except Exception:
        log.exception("%s: an unexpected error", context)


def _follow_advice(tuner: Tuner, client: Client, request: Json, apply: bool) -> str:
    advice = client.decide(tuner.name, tuner.spec(), request)
    if None in request["signals"].values():
        return "holding: a reading is missing"
    knobs, rules = tuner.permit(advice.knobs)
    why = "; ".join([advice.reason, *rules])
    if knobs == request["knobs"]:
        return why
    if not apply:
        return f"would set {_listed(knobs)} ({why}); --apply lets it"
    tuner.change(knobs)
    return f"set {_listed(knobs)} ({why})"


def _listed(values: Json) -> str:
    return ", ".join(f"{k} {'unknown' if v is None else f'{v:.4g}'}" for k, v in values.items())
