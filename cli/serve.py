"""`trimtab serve`"""

from typing import Annotated

import typer
from typer import Option

from cli.output import plain_errors

SERVICE_PORT = 8400


def serve(
    db: Annotated[
        str, Option(envvar="TRIMTAB_DB", help="A SQLAlchemy URL.")
    ] = "sqlite:///trimtab.db",
    host: Annotated[
        str, Option(envvar="TRIMTAB_HOST", help="Any address but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(envvar="TRIMTAB_PORT", min=0, max=65535)] = SERVICE_PORT,
    token: Annotated[
        str | None, Option(envvar="TRIMTAB_TOKEN", help="What callers must send as Bearer.")
    ] = None,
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
