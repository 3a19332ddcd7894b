"""`trimtab sidecar`"""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from cli.options import SERVICE_URL, Service, Token, finite
from cli.output import plain_errors
from sidecar.errors import Problem
from sidecar.waiting import Stop

app = typer.Typer(
    help="Run beside a web server, and tune it.",
    no_args_is_help=True,
)

GOALS, KNOBS = "Goals", "Limits on the knobs"
LONGEST_SECONDS = 86_400
MOST_CONNECTIONS = 2**31 - 1  # HAProxy keeps a limit in an int


def goal(help: str, metavar: str = "SHARE") -> typer.models.OptionInfo:
    info: typer.models.OptionInfo = Option(help=help, metavar=metavar, rich_help_panel=GOALS)
    return info


def limit(help: str, least: float, most: float | None = None) -> typer.models.OptionInfo:
    info: typer.models.OptionInfo = Option(
        help=help, min=least, max=most, callback=finite, rich_help_panel=KNOBS
    )
    return info


FROM_VARIABLES = {"auto_envvar_prefix": "TRIMTAB"}
Apply = Annotated[bool, Option("--apply", help="Change the server.")]
Check = Annotated[bool, Option("--check", help="Explain what it finds, and stop.")]
Undo = Annotated[bool, Option("--undo", help="Put everything back, and stop.")]
Period = Annotated[
    float, Option(min=0.5, max=LONGEST_SECONDS, callback=finite, help="Seconds between decisions.")
]
Metrics = Annotated[str, Option(help="HOST:PORT for the sidecar's own metrics, or off.")]


@app.command(context_settings=FROM_VARIABLES)
def apache(
    apply: Apply = False,
    check: Check = False,
    undo: Undo = False,
    no_reload: Annotated[
        bool, Option("--no-reload", help="With --undo: remove the files, and leave Apache be.")
    ] = False,
    config: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="Apache's main config, if several are running."),
    ] = None,
    status_url: Annotated[
        str | None, Option(help="mod_status's page, if it is not found by itself.")
    ] = None,
    service: Service = SERVICE_URL,
    token: Token = None,
    name: Annotated[
        str | None, Option(help="Of the controller. Default: HOST-apache-PORT.")
    ] = None,
    policy: Annotated[str | None, Option(help="Default: the service's, tracking-ofu.")] = None,
    period: Period = 15,
    metrics: Metrics = "127.0.0.1:8402",
    memory_ceiling: Annotated[
        str | None, goal("Such as 230MiB or 60%. Default: 80% of what Apache can get.", "SIZE")
    ] = None,
    saturation_ceiling: Annotated[str | None, goal("Of the workers taken. Default: 0.7.")] = None,
    cpu_ceiling: Annotated[str | None, goal("Of the cores. Default: none.")] = None,
    memory_target: Annotated[
        str | None, goal("Hold memory here, in place of the default ceilings.", "SIZE")
    ] = None,
    cpu_target: Annotated[
        str | None, goal("Hold cpu here, in place of the default ceilings.")
    ] = None,
    min_workers: Annotated[int | None, limit("Default: a fifth of your own.", 1)] = None,
    max_workers: Annotated[int | None, limit("Default: your own MaxRequestWorkers.", 1)] = None,
    min_keep_alive: Annotated[
        float | None, limit("Seconds. Default: 0.2.", 0.001, LONGEST_SECONDS)
    ] = None,
    max_keep_alive: Annotated[
        float | None, limit("Seconds. Default: your own KeepAliveTimeout.", 0.001, LONGEST_SECONDS)
    ] = None,
    always_tune_keep_alive: Annotated[
        bool,
        Option(
            "--always-tune-keep-alive",
            help="Even behind a load balancer, or where a virtual host has its own timeout.",
            rich_help_panel=KNOBS,
        ),
    ] = False,
    change_burst: Annotated[int, limit("Changes that may come in a row.", 1)] = 12,
    changes_per_hour: Annotated[float, limit("The rate at which that is refilled.", 0)] = 4,
) -> None:
    """Tune Apache 2.4's KeepAliveTimeout and MaxRequestWorkers. Only recommends, until --apply."""
    given = locals().copy()
    from sidecar.apache import commands
    from sidecar.apache.options import Options

    if no_reload and not undo:
        raise typer.BadParameter("--no-reload goes with --undo")
    options = Options(**{field.name: given[field.name] for field in fields(Options)})
    with _running(check, undo) as stop:
        if check:
            _report(commands.check(options))
        elif undo:
            typer.echo(
                commands.remove_files(options) if no_reload else commands.undo(options, stop)
            )
        else:
            commands.tune(options, apply, stop)


@app.command(context_settings=FROM_VARIABLES)
def haproxy(
    apply: Apply = False,
    check: Check = False,
    undo: Undo = False,
    socket: Annotated[
        str, Option(help="HAProxy's stats socket: a path, or HOST:PORT.")
    ] = "/run/haproxy/admin.sock",
    backend: Annotated[
        list[str] | None, Option(help="Repeatable. Default: every HTTP backend.")
    ] = None,
    state: Annotated[
        Path | None, Option(dir_okay=False, help="The file in which it notes your own limits.")
    ] = None,
    service: Service = SERVICE_URL,
    token: Token = None,
    name: Annotated[
        str | None, Option(help="The start of each controller's name. Default: HOST-haproxy.")
    ] = None,
    policy: Annotated[str | None, Option(help="Default: the service's, knob-thompson.")] = None,
    period: Period = 10,
    metrics: Metrics = "127.0.0.1:8403",
    deadline: Annotated[
        float,
        Option(
            min=0.01,
            max=LONGEST_SECONDS,
            callback=finite,
            help="Seconds within which an answer is in time.",
            rich_help_panel=GOALS,
        ),
    ] = 1,
    min_conn: Annotated[int, limit("The lowest maxconn.", 1, MOST_CONNECTIONS)] = 4,
    max_conn: Annotated[
        int | None, limit("Default: each server's own maxconn.", 1, MOST_CONNECTIONS)
    ] = None,
) -> None:
    """Tune the maxconn of HAProxy's servers. Only recommends, until --apply."""
    given = locals().copy()
    from sidecar.haproxy import commands
    from sidecar.haproxy.options import Options

    options = Options(**{field.name: given[field.name] for field in fields(Options)})
    with _running(check, undo) as stop:
        if check:
            _report(commands.check(options))
        elif undo:
            typer.echo(commands.undo(options))
        else:
            commands.tune(options, apply, stop)


@contextmanager
def _running(check: bool, undo: bool) -> Iterator[Stop]:
    if check and undo:
        raise typer.BadParameter("give either --check or --undo")
    logging.basicConfig(stream=sys.stdout, format="%(asctime)s %(message)s", datefmt="%F %T")
    logging.getLogger("sidecar").setLevel(logging.INFO)
    stop = Stop()
    stop.on_signals()
    with plain_errors(Problem, OSError):
        yield stop


def _report(findings: Sequence[tuple[str, str]]) -> None:
    for level, text in findings:
        typer.echo(f"{level}: {text}")
    raise typer.Exit(any(level not in ("found", "warning") for level, _ in findings))
