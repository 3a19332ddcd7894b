"""`trimtab serve` and `trimtab simulator`"""

from typing import Annotated

import typer
from typer import Option

from cli.output import plain_errors

SERVICE_PORT = 8400
SIMULATOR_PORT = 8401

Db = Annotated[str, Option(envvar="TRIMTAB_DB", help="A SQLAlchemy URL.")]
Host = Annotated[str, Option(envvar="TRIMTAB_HOST", help="Any address but loopback needs a token.")]
Token = Annotated[str | None, Option(envvar="TRIMTAB_TOKEN", help="What callers send as Bearer.")]


def serve(
    db: Db = "sqlite:///trimtab.db",
    host: Host = "127.0.0.1",
    port: Annotated[int, Option(envvar="TRIMTAB_PORT", min=0, max=65535)] = SERVICE_PORT,
    token: Token = None,
) -> None:
    """Run the decision service."""
    from service.app import create_app
    from service.database import CannotOpen, Database
    from web.server import CannotListen, listen, server_for, url_of

    with plain_errors(CannotListen, CannotOpen):
        listener = listen(host, port, token)
        database = Database(db)
    typer.echo(f"Trimtab is serving at {url_of(listener)}, and keeps its data in {database.url}")
    server_for(create_app(database, token)).run([listener])


def simulator(
    host: Host = "127.0.0.1",
    port: Annotated[
        int, Option(envvar="TRIMTAB_SIMULATOR_PORT", min=0, max=65535)
    ] = SIMULATOR_PORT,
    token: Token = None,
) -> None:
    """Serve the simulated environments over HTTP."""
    from simulator.server import create_app
    from web.server import CannotListen, listen, server_for, url_of

    with plain_errors(CannotListen):
        listener = listen(host, port, token)
    typer.echo(f"The simulator is serving at {url_of(listener)}, with its API described at /docs")
    server_for(create_app(token)).run([listener])
