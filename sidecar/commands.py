"""The three things that any `trimtab sidecar` does: check, tune and undo."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from sidecar import loop, priority, state
from sidecar.client import Client, Json
from sidecar.findings import Finding, about_service, log_or_raise
from sidecar.loop import Actuator, Sensor
from sidecar.options import Common
from sidecar.waiting import Stop


class ServerType(Protocol):
    """Made from the operator's options. Each method raises `Problem` if it cannot go on."""

    @property
    def lock_files(self) -> list[Path]:
        """What a sidecar with --apply holds locks on."""

    def examine(self) -> Iterable[Finding]: ...

    def specs(self) -> dict[str, Json]:
        """What it would register."""

    def tuning(self, apply: bool, stop: Stop) -> AbstractContextManager[tuple[Sensor, Actuator]]:
        """With `apply`, takes the server over, and at the end leaves it safe."""

    def undo(self, stop: Stop) -> str:
        """Says what it did."""


def check(server: ServerType, options: Common) -> list[Finding]:
    client = Client(options.service, options.token, options.policy)
    return [*server.examine(), *about_service(client, server.specs())]


def tune(server: ServerType, options: Common, apply: bool, stop: Stop) -> None:
    client = Client(options.service, options.token, options.policy)
    # One that only recommends must not take the controller from one that is at work.
    client.may_start_afresh = lambda: apply or not any(map(state.is_locked, server.lock_files))
    priority.raise_priority()
    log_or_raise(server.examine(), apply)
    with server.tuning(apply, stop) as (sensor, actuator):
        loop.run(sensor, actuator, client, options, apply, stop)
