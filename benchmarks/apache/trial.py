"""Trimtab on a real Apache under a rush, beside three ways of doing without it."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from benchmarks.apache import contest, report
from benchmarks.apache.private_server import missing_packages
from benchmarks.private_service import private_service


def main(
    seed: int = 1,
    at_once: Annotated[int, typer.Option(min=1, help="Servers that run side by side.")] = 4,
    only: Annotated[
        list[str] | None, typer.Option(help=f"Any of: {', '.join(contest.CONTESTANTS)}.")
    ] = None,
    out: Path = Path("results"),
) -> None:
    """Each round takes nine minutes. Exits with 1 if a mark is missed."""
    if missing := missing_packages():
        raise SystemExit(f"The trial needs Debian's {missing}.")
    names = only or list(contest.CONTESTANTS)
    if unknown := set(names) - set(contest.CONTESTANTS):
        raise typer.BadParameter(f"no contestant is named {unknown.pop()}")
    out.mkdir(parents=True, exist_ok=True)
    console = Console(markup=False, highlight=False)
    console.print(f"Running {', '.join(names)}: {at_once} at a time, nine minutes a round.")

    with private_service() as url, ThreadPoolExecutor(at_once) as pool:

        def run(name: str) -> contest.Record:
            log = out / f"apache-trial-{name}.log"
            return contest.run(contest.CONTESTANTS[name], url, seed, log)

        records = list(pool.map(run, names))

    scores = dict(zip(names, map(report.Score.of, records), strict=True))
    summary = {name: score._asdict() for name, score in scores.items()}
    (out / "apache-trial.json").write_text(json.dumps(summary, indent=2))
    report.plot(records, out / "apache-trial.png")
    console.print(report.table(records))
    console.print(f"The plot is {out / 'apache-trial.png'}, with the sidecars' logs beside it.")
    if {"trimtab", "stock", "fixed"} <= scores.keys():
        marks = report.marks(scores["trimtab"], scores["stock"], scores["fixed"])
        for mark, met in marks.items():
            console.print(f"{'met   ' if met else 'MISSED'} {mark}")
        raise typer.Exit(not all(marks.values()))


if __name__ == "__main__":
    typer.run(main)
