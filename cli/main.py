"""The `trimtab` command."""

import os

import typer

from cli import demo, experiment, serve, sidecar, simulate

# The matrices here are small, and BLAS threads cost more to wake than they save.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

app = typer.Typer(
    help="Tunes a web server as it runs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(demo.demo)
app.command()(serve.simulator)
app.command()(simulate.simulate)
app.command()(experiment.experiment)
app.add_typer(sidecar.app, name="sidecar")
