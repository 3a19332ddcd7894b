"""`trimtab demo`"""

import sys
import tempfile
from contextlib import suppress
from typing import Annotated

from typer import Option

from cli.options import SERVICE_PORT
from cli.output import plain_errors
from web.client import ServiceError


def demo(
    port: Annotated[
        int | None, Option(min=0, max=65535, help=f"Default: {SERVICE_PORT}, or any that is free.")
    ] = None,
    periods: Annotated[
        int | None, Option(min=1, help="Stop after this many. Default: run until Ctrl-C.")
    ] = None,
    pace: Annotated[float, Option(min=0, max=60, help="Seconds for each period.")] = 0.4,
) -> None:
    """Run the service, and tune a few simulated web servers through it."""
    from service.app import create_app
    from service.storage.migrate import open_database
    from simulator.demo import run_demo
    from web.server import CannotListen, in_background, listen

    with plain_errors(CannotListen):
        try:
            listener = listen("127.0.0.1", SERVICE_PORT if port is None else port, token=None)
        except CannotListen:
            if port is not None:
                raise
            listener = listen("127.0.0.1", 0, token=None)
    with tempfile.TemporaryDirectory(prefix="trimtab-demo-") as folder:
        app = create_app(open_database(f"sqlite:///{folder}/trimtab.db"))
        with (
            in_background(app, listener) as url,
            suppress(KeyboardInterrupt),
            plain_errors(ServiceError),  # as when someone deletes one of its controllers
        ):
            run_demo(url, periods or sys.maxsize, pace)
