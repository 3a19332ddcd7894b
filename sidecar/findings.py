"""What a sidecar tells the operator before it starts."""

import logging
from collections.abc import Iterable
from typing import Literal, NamedTuple

from sidecar.client import Client, Json, ServiceAway
from sidecar.errors import Problem
from sidecar.machine import Machine

log = logging.getLogger(__name__)


class Finding(NamedTuple):
    """One line of what --check reports, with how serious it is."""

    # "problem" stops any run, "blocks --apply" only one that would change the server.
    level: Literal["found", "warning", "blocks --apply", "problem"]
    text: str


def about_memory(
    count: int, what: str, size: float, ceiling: float, machine: Machine
) -> list[Finding]:
    """Warn if `count` workers of `size` MiB each would not fit the ceiling or the machine."""
    findings = []
    if ceiling > machine.memory:
        findings.append(Finding("warning", "the memory ceiling is above the memory that there is"))
    if count * size > min(ceiling, machine.memory):
        where = "in" if count * size > machine.memory else "under the ceiling of"
        room = machine.memory if count * size > machine.memory else ceiling
        shown = f"{room / 1024:.2g} GiB" if 1024 <= room < 10240 else f"{room:.0f} MiB"
        text = f"{count} {what} of {size:.0f} MiB do not fit {where} {shown}"
        findings.append(Finding("warning", text))
    return findings


def about_service(client: Client, specs: dict[str, Json]) -> list[Finding]:
    try:
        afresh = [name for name, spec in specs.items() if client.dry_run(name, spec)]
    except ServiceAway as error:
        return [Finding("warning", f"{error}; start it with `trimtab serve`")]
    except Problem as error:
        return [Finding("problem", str(error))]
    what = "has another spec there, so it will start afresh; its log is kept"
    found = [Finding("found", f"the service at {client.url}")] if specs else []
    return found + [Finding("warning", f"{name} {what}") for name in afresh]


def log_or_raise(findings: Iterable[Finding], apply: bool) -> None:
    """Log each, and raise at the first that stops this run."""
    for level, text in findings:
        if level == "problem" or (level == "blocks --apply" and apply):
            raise Problem(text)
        log.log(logging.INFO if level == "found" else logging.WARNING, "%s: %s", level, text)
    if not apply:
        log.info("only recommending: nothing is changed without --apply")
