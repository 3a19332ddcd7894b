"""Trimtab on a real HAProxy through a shift in load, beside no limit and a sweep of fixed ones."""

import asyncio
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer
import uvloop

from benchmarks.haproxy.backend import Backend, Visit, visit
from benchmarks.haproxy.private_proxy import PROGRAM, private_proxy
from cli.output import print_table
from service.app import create_app
from service.storage.migrate import open_database
from simulator.experiments.report import Mark, panels
from web.server import in_background, listen

CORES, WORK = 16, 0.16  # so the backend can serve 100 requests a second
RATES = {"calm": 50.0, "overload": 130.0, "heavier": 170.0}
PERIOD, DEADLINE, PATIENCE = 2, 1.0, 3.0
CALM_PERIODS = 10
SETTLING = 0.6  # of a phase; the rest is scored
SWEEP = (4, 12, 16, 20, 26, 40)
TRIMTAB = "Trimtab, from no limit"


class Record(NamedTuple):
    visits: list[Visit]
    limits: list[int]  # one for each second

    def in_time(self, start: float, end: float) -> float:
        """Requests a second."""
        latencies = [latency for at, latency in self.visits if start <= at < end]
        return sum(s is not None and s <= DEADLINE for s in latencies) / (end - start)


async def contest(
    limit: int, phases: list[tuple[float, float]], seed: int, tuned_by: tuple[str, Path] | None
) -> Record:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        proxy, port = (
            stack.enter_context(private_proxy(folder)),
            await Backend(CORES, WORK, seed).start(),
        )
        proxy.load("timeout queue 500ms", f"server one 127.0.0.1:{port} maxconn {limit}")
        if tuned_by:
            flags = f"--apply --period {PERIOD} --metrics off --service {tuned_by[0]}".split()
            files = ["--socket", str(proxy.socket), "--state", str(folder / "state")]
            command = [sys.executable, "-m", "cli", "sidecar", "haproxy", *flags, *files]
            log = stack.enter_context(tuned_by[1].open("w"))
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=log)).terminate)
        await asyncio.sleep(2)  # until every contestant has started
        visits, limits = asyncio.create_task(visit(proxy.port, phases, PATIENCE, seed)), []
        while not (await asyncio.wait([visits], timeout=1))[0]:
            limits.append(proxy.limits()["one"] if tuned_by else limit)
        return Record(visits.result(), limits)


def main(
    seed: int = 1,
    periods: Annotated[int, typer.Option(min=10, help="Of each load after the calm.")] = 75,
    out: Path = Path("results"),
) -> None:
    """All run side by side, for five and a half minutes. Exits with 1 if the mark is missed."""
    if not PROGRAM:
        raise SystemExit("The trial needs Debian's haproxy.")
    out.mkdir(parents=True, exist_ok=True)
    lengths = [float(PERIOD * count) for count in (CALM_PERIODS, periods, periods)]
    phases, ends = list(zip(lengths, RATES.values(), strict=True)), np.cumsum(lengths).tolist()
    limits = {TRIMTAB: 0, "no limit": 0} | {f"fixed at {limit}": limit for limit in SWEEP}

    async def all_contests(url: str) -> list[Record]:
        tuned = {TRIMTAB: (url, out / "haproxy-trial.log")}
        return await asyncio.gather(
            *(contest(n, phases, seed, tuned.get(name)) for name, n in limits.items())
        )

    with tempfile.TemporaryDirectory() as folder:
        app = create_app(open_database(f"sqlite:///{folder}/trimtab.db"))
        with in_background(app, listen("127.0.0.1", 0, None)) as url:
            records = dict(zip(limits, uvloop.run(all_contests(url)), strict=True))

    spans = {
        f"{name}, settled": (end - (1 - SETTLING) * length, end)
        for name, length, end in list(zip(RATES, lengths, ends, strict=True))[1:]
    }
    spans["whole run"] = 0, ends[-1]
    scores = {name: [r.in_time(*span) for span in spans.values()] for name, r in records.items()}
    rows = [[name, *(f"{score:.1f}" for score in row)] for name, row in scores.items()]
    print_table(f"Requests a second served within {DEADLINE:g} s", [["", *spans], *rows])
    best = max((name for name in scores if limits[name]), key=lambda name: sum(scores[name][:2]))
    _plot(
        {name: records[name] for name in (TRIMTAB, best, "no limit", f"fixed at {SWEEP[0]}")},
        ends[-1],
        out,
    )
    marks = [
        Mark(f"{span}: % of the best limit, {best}", 100 * ours / theirs, at_least=90)
        for span, ours, theirs in zip(list(spans)[:2], scores[TRIMTAB], scores[best], strict=False)
    ]
    print(*marks, f"The plot and the sidecar's log are in {out}.", sep="\n")
    raise typer.Exit(not all(mark.met for mark in marks))


def _plot(records: dict[str, Record], seconds: float, out: Path) -> None:
    figure, (served, limit) = panels(2, 1, height=2.6, sharex=True)
    starts = np.arange(0, seconds - 3, 4)
    for name, record in records.items():
        served.plot(starts + 2, [record.in_time(start, start + 4) for start in starts], label=name)
        limit.plot([value or np.nan for value in record.limits], drawstyle="steps-post")
    served.set(ylabel="in time, requests/s")
    limit.set(ylabel="maxconn", xlabel="seconds", yscale="log")
    figure.legend(frameon=False, fontsize="small", loc="outside upper center", ncols=4)
    figure.savefig(out / "haproxy-trial.png", dpi=90)


if __name__ == "__main__":
    typer.run(main)
