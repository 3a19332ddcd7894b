"""What a sidecar tells the operator before it starts."""

import logging
from collections.abc import Iterable
from typing import Literal, NamedTuple

from sidecar.client import Client, Json, ServiceAway
from sidecar.errors import Problem

log = logging.getLogger(__name__)


class Finding(NamedTuple):
    # "problem" stops any run, "blocks --apply" only one that would change the server.
    level: Literal["found", "warning", "blocks --apply", "problem"]
    text: str


def about_service(client: Client, specs: dict[str, Json]) -> list[Finding]:
    try:
        afresh = [name for name, spec in specs.items() if client.rehearse(name, spec)]
    except ServiceAway as error:
        return [Finding("warning", f"{error}; start it with `trimtab serve`")]
    except Problem as error:
        return [Finding("problem", str(error))]
    what = "has another spec there, so it will start afresh; its log is kept"
    found = [Finding("found", f"the service at {client.url}")] if specs else []
    return found + [Finding("warning", f"{name} {what}") for name in afresh]


def heed(findings: Iterable[Finding], apply: bool) -> None:
    """Log each, and raise at the first that stops this run."""
    for level, text in findings:
        if level == "problem" or (level == "blocks --apply" and apply):
            raise Problem(text)
        log.log(logging.INFO if level == "found" else logging.WARNING, "%s: %s", level, text)
    if not apply:
        log.info("only recommending: nothing is changed without --apply")
