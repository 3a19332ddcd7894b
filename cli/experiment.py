"""`trimtab experiment`"""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cli.output import plain_errors

# A file's refusal may end with advice to give a flag that only `simulate` has.
FLAG_ADVICE = re.compile(r"; [^;]*--(column|time-column|counter).*", re.DOTALL)
FILE_ADVICE = "; give two columns, named time and requests_per_s, or requests_total for a counter"


def experiment(
    name: Annotated[str | None, Argument(help="Left out: list the experiments.")] = None,
    quick: Annotated[
        bool, Option("--quick", help="A small version, too small to judge by.")
    ] = False,
    out: Annotated[Path, Option(help="For the table, the plot and the JSON.")] = Path("results"),
    jobs: Annotated[
        int | None, Option(min=1, help="Processes. Default: one for each core.")
    ] = None,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    first_seed: Annotated[int | None, Option(min=0, max=2**32, help="Default: 1000.")] = None,
    traffic: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="For `ceilings`: a CSV of times and requests."),
    ] = None,
) -> None:
    """Run an experiment over many seeds, and write a table, a plot and JSON."""
    from rich.console import Console

    from controllers.shapes import Invalid
    from simulator.experiments.catalogue import EXPERIMENTS
    from simulator.experiments.runner import FIRST_SEED, Runner, on_cluster

    if name is None:
        for key, run in EXPERIMENTS.items():
            typer.echo(f"{key:16} {(run.__doc__ or '').splitlines()[0]}")
        return
    if name not in EXPERIMENTS:
        raise typer.BadParameter(f"choose one of: {', '.join(EXPERIMENTS)}", param_hint="NAME")
    if traffic and name != "ceilings":
        raise typer.BadParameter("only `ceilings` takes it", param_hint="--traffic")

    runner = Runner(quick, jobs or -1, FIRST_SEED if first_seed is None else first_seed, traffic)
    stem = out / (f"{name}-quick" if quick else name)
    with plain_errors(Invalid, OSError), on_cluster(scheduler) if scheduler else nullcontext():
        out.mkdir(parents=True, exist_ok=True)
        try:
            report = EXPERIMENTS[name](runner)
        except Invalid as error:
            raise Invalid("", FLAG_ADVICE.sub(FILE_ADVICE, str(error))) from None
        if quick:
            report.marks.clear()  # they are set for the full size
        report.save(stem)
    console = Console(markup=False, highlight=False)
    for part in [*report.tables, *map(str, report.marks), f"Wrote {stem}.md, .png and .json"]:
        console.print(part)
