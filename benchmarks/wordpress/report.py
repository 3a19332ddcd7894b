"""The trial's tables, marks and plot."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from rich.table import Table

from benchmarks.apache.crowd import LEFT, Page
from benchmarks.wordpress.cases import CASES
from benchmarks.wordpress.contest import Record
from benchmarks.wordpress.stack import STACKS

Records = dict[tuple[str, str], Record]  # by MPM and case

SETTLED_SECONDS = 20  # at the end of a rush
BIN_SECONDS = 2
MAY_GIVE_UP = "impatient checks"


class Score(NamedTuple):
    capacity: float
    served: float  # in the rush, as a share of the capacity
    settled: float  # the same, at its end
    median: float
    left: int
    shed: int
    before: float  # shares of the pages that were asked for
    after: float
    peak_memory: float
    reloads: int  # in the rush
    sidecar_cpu: float  # its share of the core then

    @classmethod
    def of(cls, record: Record) -> "Score":
        (rush,) = [stream for stream in record.streams if stream.name == "rush"]
        end, pages = rush.start + rush.seconds, _pages_of(record, "rush")
        served = [page for page in pages if page.status == 200]
        answered_at = [page.asked_at + page.seconds for page in served]
        settled = sum(end - SETTLED_SECONDS <= time < end for time in answered_at)
        cpu_before, cpu_after = np.interp([rush.start, end], *np.transpose(record.sidecar_cpu))
        return cls(
            record.capacity,
            len(served) / rush.seconds / record.capacity,
            settled / SETTLED_SECONDS / record.capacity,
            float(np.median([page.seconds for page in served] or math.nan)),
            sum(page.status == LEFT for page in pages),
            sum(page.status == 503 for page in pages),
            _share_served(record, "before"),
            _share_served(record, "after"),
            max(memory for time, memory in record.memory if time >= rush.start),
            sum(rush.start <= time < end for time in record.reloads),
            float(cpu_after - cpu_before) / rush.seconds,
        )


def _pages_of(record: Record, stream: str) -> list[Page]:
    return [page for page in record.pages if page.stream == stream]


def _share_served(record: Record, stream: str) -> float:
    return float(np.mean([page.status == 200 for page in _pages_of(record, stream)]))


def lost_pages(record: Record) -> int:
    """A check that gives up after a second does so with or without a sidecar."""
    return sum(
        page.status != 200 and (page.stream, page.status) != (MAY_GIVE_UP, LEFT)
        for page in record.pages
    )


ROWS = {
    "Capacity, pages a second": "{0.capacity:.1f}",
    "Served in the rush, of capacity": "{0.served:.0%}",
    f"The same in its last {SETTLED_SECONDS} s": "{0.settled:.0%}",
    "Median time to those, s": "{0.median:.2f}",
    "Visitors who left; who got 503": "{0.left}; {0.shed}",
    "Pages served before; after": "{0.before:.1%}; {0.after:.1%}",
    "Peak memory, MiB": "{0.peak_memory:.0f}",
    "Reloads in the rush": "{0.reloads}",
    "The sidecar's share of the core then": "{0.sidecar_cpu:.1%}",
}


def table(records: Records, mpm: str) -> Table:
    cases = [case for its_mpm, case in records if its_mpm == mpm and case != "harmless"]
    result = Table("", *(CASES[case].title for case in cases), title=STACKS[mpm])
    scores = [Score.of(records[mpm, case]) for case in cases]
    for label, form in ROWS.items():
        result.add_row(label, *map(form.format, scores))
    if harmless := records.get((mpm, "harmless")):
        result.caption = f"With no overload, {lost_pages(harmless)} of {len(harmless.pages)} lost"
    return result


def marks(records: Records) -> Iterator[tuple[str, bool]]:
    for (mpm, case), record in records.items():
        if case == "harmless":
            yield f"{mpm}: no page lost with no overload", lost_pages(record) == 0
        if case != "trimtab":
            continue
        ours = Score.of(record)
        yield f"{mpm}: at least 80% of capacity in the rush", ours.served >= 0.8
        yield f"{mpm}: a median under 1.5 s", ours.median < 1.5
        yield f"{mpm}: 99% of the pages before and after", min(ours.before, ours.after) >= 0.99
        if mpm == "prefork" and (stock := records.get((mpm, "stock"))):
            third = Score.of(stock).peak_memory / 3
            yield f"{mpm}: at most a third of stock's peak memory", ours.peak_memory <= third


def plot(records: Records, path: Path) -> None:
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    axes = figure.subplots(2, len(STACKS), sharex=True, sharey="row")
    for (mpm, title), (served, memory) in zip(STACKS.items(), axes.T, strict=True):
        served.set_title(title)
        memory.set_xlabel("seconds")
        for case, colour in (("stock", "C3"), ("trimtab", "C0")):
            if record := records.get((mpm, case)):
                edges = np.arange(0, record.memory[-1][0], BIN_SECONDS)
                times = [p.asked_at + p.seconds for p in record.pages if p.status == 200]
                rate = np.histogram(times, edges)[0] / BIN_SECONDS
                served.stairs(rate, edges, color=colour, lw=2, label=CASES[case].title)
                memory.plot(*zip(*record.memory, strict=True), color=colour, lw=2)
                if case == "trimtab":
                    ends = [0, *(stream.start + stream.seconds for stream in record.streams)]
                    rates = [stream.rate for stream in record.streams]
                    served.stairs(rates, ends, fill=True, color="0.9", zorder=0, label="Visitors")
    for axis, label in zip(axes[:, 0], ("pages served a second", "memory, MiB"), strict=True):
        axis.set_ylabel(label)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    if (legend := axes[0, 0].get_legend_handles_labels())[0]:
        figure.legend(*legend, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)
