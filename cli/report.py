"""`trimtab report`"""

import json
import sys
import textwrap
from collections.abc import Iterable, Iterator
from datetime import datetime
from shutil import get_terminal_size
from typing import Annotated, Any

import typer
from typer import Option

from cli.options import SERVICE_URL, AsJson, Service, Token
from cli.output import printable
from cli.remote import connected

WIDEST = 100  # columns


def report(
    name: str,
    since: Annotated[
        str | None,
        Option(help="A span such as 12h, or a time such as '2027-01-31 22:00'. Default: 7d."),
    ] = None,
    until: Annotated[str | None, Option(help="As --since. Default: now.")] = None,
    as_json: AsJson = False,
    service: Service = SERVICE_URL,
    token: Token = None,
) -> None:
    """Tell what visitors got, what went wrong, what was done, and what to put in the config."""
    times = {end: _with_zone(text) for end, text in (("since", since), ("until", until)) if text}
    with connected(service, token) as remote:
        found = remote.call_about(name, "GET", "/report", **times)
    if as_json:
        typer.echo(json.dumps(found, indent=2))
    else:
        typer.echo("\n".join(map(printable, _lines(found))))


def _with_zone(text: str) -> str:
    """A time with no zone is in this machine's. The service judges whatever else it may be."""
    try:
        return datetime.fromisoformat(text).astimezone().isoformat()
    except (ValueError, OverflowError):
        return text


def _lines(report: Any) -> Iterator[str]:
    since, until = report["since"], report["until"]
    zone = datetime.fromisoformat(until).astimezone().tzname()
    yield f"{report['name']}, from {_clock(since)} to {_clock(until)} {zone}"
    yield from _indented(report["summary"])
    if visitors := report["visitors"]["sentences"]:
        yield from ("", "What visitors got", *_indented(visitors))
    for incident in report["incidents"]:
        yield from ("", f"{_clock(incident['start'])}  {incident['headline']}")
        yield from _indented(incident["sentences"])
    if changes := report["changes"]["sentences"]:
        latest = [f"{_clock(c['time'])}  {c['sentence']}" for c in report["changes"]["latest"]]
        yield from ("", "What was changed or shed", *_indented(changes + latest))
    advice = report["advice"]
    yield from ("", "Advice for a fixed setting", *_indented([advice["headline"]]))
    yield from _indented(advice["evidence"], "  - ")
    if advice["config"]:
        yield from ("", *advice["config"])  # as they are, to be copied


def _indented(sentences: Iterable[str], start: str = "  ") -> Iterator[str]:
    width = min(get_terminal_size().columns, WIDEST) if sys.stdout.isatty() else sys.maxsize
    for sentence in sentences:
        yield from textwrap.wrap(sentence, width, initial_indent=start, subsequent_indent="    ")


def _clock(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%a %Y-%m-%d %H:%M:%S}"
