"""`trimtab serve` and `trimtab simulator`"""

import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from cli.options import DATABASE_URL, SERVICE_PORT, Db, finite, sendable
from cli.output import plain_errors

SIMULATOR_PORT = 8401
DAY = 86_400

Host = Annotated[str, Option(envvar="TRIMTAB_HOST", help="Any address but loopback needs a token.")]
AdminToken = Annotated[
    str | None, Option(envvar="TRIMTAB_TOKEN", callback=sendable, help="It may do everything.")
]


def _pem(variable: str, help: str) -> typer.models.OptionInfo:
    info: typer.models.OptionInfo = Option(envvar=variable, exists=True, dir_okay=False, help=help)
    return info


def serve(
    db: Db = DATABASE_URL,
    host: Host = "127.0.0.1",
    port: Annotated[int, Option(envvar="TRIMTAB_PORT", min=0, max=65535)] = SERVICE_PORT,
    token: AdminToken = None,
    read_token: Annotated[
        str | None,
        Option(envvar="TRIMTAB_READ_TOKEN", callback=sendable, help="It may only read."),
    ] = None,
    tls_cert: Annotated[Path | None, _pem("TRIMTAB_TLS_CERT", "Serve HTTPS, with this.")] = None,
    tls_key: Annotated[Path | None, _pem("TRIMTAB_TLS_KEY", "The certificate's key.")] = None,
    retention_days: Annotated[
        float | None,
        Option(
            envvar="TRIMTAB_RETENTION_DAYS",
            callback=finite,
            help="Delete the log beyond this age. Default: keep it whole.",
        ),
    ] = None,
    max_series: Annotated[
        int | None,
        Option(
            envvar="TRIMTAB_MAX_SERIES",
            min=0,
            max=10**6,
            help="Prometheus series about single controllers. Default: 10,000.",
        ),
    ] = None,
) -> None:
    """Run the decision service."""
    if retention_days is not None and retention_days <= 0:
        raise typer.BadParameter("must be above zero", param_hint="--retention-days")
    if read_token and token in (None, read_token):
        raise typer.BadParameter("needs a different --token beside it", param_hint="--read-token")
    if tls_key and not tls_cert:
        raise typer.BadParameter("needs --tls-cert beside it", param_hint="--tls-key")
    from service.app import create_app
    from service.interpreter import keep_pauses_short
    from service.storage.database import CannotOpen
    from service.storage.migrate import open_database
    from web.server import CannotListen, listen, server_for, url_of

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%F %T")
    with plain_errors(CannotListen, CannotOpen):
        listener = listen(host, port, token)
        database = open_database(db)
        retention = retention_days and retention_days * DAY
        app = create_app(database, token, read_token, retention, max_series)
        server = server_for(app, tls_cert, tls_key)
    url = url_of(listener, "https" if tls_cert else "http")
    typer.echo(f"Trimtab is serving at {url}, and keeps its data in {database}")
    keep_pauses_short()
    server.run([listener])


def simulator(
    host: Host = "127.0.0.1",
    port: Annotated[
        int, Option(envvar="TRIMTAB_SIMULATOR_PORT", min=0, max=65535)
    ] = SIMULATOR_PORT,
    token: AdminToken = None,
) -> None:
    """Serve the simulated environments over HTTP."""
    from simulator.server import create_app
    from web.server import CannotListen, listen, server_for, url_of

    with plain_errors(CannotListen):
        listener = listen(host, port, token)
    typer.echo(f"The simulator is serving at {url_of(listener)}, with its API described at /docs")
    server_for(create_app(token)).run([listener])
