"""`trimtab sidecar --check`, with no type of server."""

import os
import shlex
from collections.abc import Iterator
from typing import Any

import psutil
import typer

from cli.sidecar_command import MAKERS, Given
from sidecar.errors import Problem
from sidecar.findings import Finding

NOTHING = "no running Apache, HAProxy or PHP-FPM was found that a sidecar could tune"


def check_machine(context: typer.Context) -> None:
    """Exits with 1 if it has no command to give."""
    from sidecar.survey import survey

    commands = []
    for found in survey():
        if isinstance(found, Finding):
            typer.echo(f"{found.level}: {found.text}\n")
            continue
        findings = list(_examine(context, found.arguments))
        typer.echo("".join(f"{level}: {text}\n" for level, text in findings))
        if not any(level == "problem" for level, _ in findings):
            commands.append(shlex.join(["trimtab", "sidecar", *found.arguments, "--apply"]))
    if not commands:
        hint = "" if os.geteuid() == 0 else "; most need root, so try sudo"
        typer.echo(f"error: {NOTHING}{hint}", err=True)
        raise typer.Exit(1)
    typer.echo("These would tune it, beside `trimtab serve`. Without --apply they only recommend.")
    typer.echo("\n".join(f"    {command}" for command in commands))


def _examine(context: typer.Context, arguments: list[str]) -> Iterator[Finding]:
    """As that command's own --check would, with its defaults and its variables."""
    name, *flags = arguments
    group: Any = context.command
    with group.get_command(context, name).make_context(name, flags, parent=context) as parsed:
        given = Given(parsed.params)
    try:
        yield from MAKERS[name](given).examine()
    except (Problem, OSError, psutil.Error) as why:
        yield Finding("problem", f"{name}: {why}")
