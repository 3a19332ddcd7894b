"""Debian's WordPress through a rush and a slow outside service, with and without Trimtab."""

import itertools
import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from benchmarks.private_service import private_service
from benchmarks.wordpress import contest, report
from benchmarks.wordpress.cases import CASES
from benchmarks.wordpress.site import Site, missing_packages
from benchmarks.wordpress.stack import STACKS


def main(
    seed: int = 1,
    stack: Annotated[list[str] | None, typer.Option(help=f"Any of: {', '.join(STACKS)}.")] = None,
    only: Annotated[list[str] | None, typer.Option(help=f"Any of: {', '.join(CASES)}.")] = None,
    out: Path = Path("results"),
) -> None:
    """It takes an hour in all. Exits with 1 if a mark is missed."""
    if missing := missing_packages():
        raise SystemExit(f"The trial needs: apt-get install --no-install-recommends {missing}")
    if os.geteuid() != 0 or len(contest.CORES) < 2:
        raise SystemExit("The trial needs two cores, and root to start its servers.")
    stacks, cases = stack or list(STACKS), only or list(CASES)
    if unknown := (set(stacks) - set(STACKS)) | (set(cases) - set(CASES)):
        raise typer.BadParameter(f"there is no {unknown.pop()}; see --help")
    out.mkdir(parents=True, exist_ok=True)
    console, records = Console(markup=False, highlight=False, width=120), report.Records()

    with ExitStack() as running:
        with contest.on_the_sites_core():
            site = running.enter_context(Site())
        url = running.enter_context(private_service())
        for each, case in itertools.product(stacks, cases):
            if case not in STACKS[each].cases.split():
                continue
            console.print(f"{STACKS[each].title}: {case}")
            path = out / f"wordpress-trial-{each}-{case}.json"
            records[each, case] = contest.run(site, STACKS[each], CASES[case], url, seed, path)
            path.write_text(json.dumps(vars(records[each, case])))

    for each in stacks:
        console.print(*report.tables(records, each))
    if report.plot(records, plot := out / "wordpress-trial.png"):
        console.print(f"The plot is {plot}.")
    console.print(f"Logs and raw figures are in {out}.")
    marks = dict(report.marks(records))
    for mark, met in marks.items():
        console.print(f"{'met   ' if met else 'MISSED'} {mark}")
    raise typer.Exit(not all(marks.values()))


if __name__ == "__main__":
    typer.run(main)
