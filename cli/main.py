"""The `trimtab` command."""

import os
from collections.abc import Callable

import typer

from cli import backup, demo, experiment, logs, recordings, serve, sidecar, simulate, steer, tokens

# The matrices here are small, and BLAS threads cost more to wake than they save.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

app = typer.Typer(
    help="Tunes a web server as it runs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Run": [demo.demo, serve.serve],
    "Operate": [steer.pause, steer.pin, steer.resume, backup.backup, backup.restore],
    "Look back": [logs.export, logs.replay, logs.evaluate, recordings.fit, recordings.teach],
    "Simulate": [simulate.simulate, experiment.experiment, serve.simulator],
}
for panel, commands in COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(sidecar.app, name="sidecar", rich_help_panel="Run")
app.add_typer(tokens.app, name="token", rich_help_panel="Operate")
