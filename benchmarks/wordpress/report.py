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

Records = dict[tuple[str, str], Record]  # by stack and case

SETTLED_SECONDS = 20  # at the end of a rush
BIN_SECONDS = 2
PLOTTED = {"a rush": ("stock", "trimtab"), "a slow service": ("slow-stock", "slow")}
MOST_RELOADS = 6


class Score(NamedTuple):
    capacity: float
    pages: float  # served in the trouble, as a share of those asked for
    served: float  # the same, of the capacity
    settled: float  # and that at its end
    median: float
    left: int
    shed: int
    before: float  # shares of the pages that were asked for
    after: float
    peak_memory: float
    reloads: int  # in the trouble
    all_reloads: int
    killed: int
    sidecar_cpu: float  # its share of the core then

    @classmethod
    def of(cls, record: Record) -> "Score":
        (rush,) = [stream for stream in record.streams if stream.name in ROWS]
        end, pages = rush.start + rush.seconds, _pages_of(record, rush.name)
        served = [page for page in pages if page.status == 200]
        answered_at = [page.asked_at + page.seconds for page in served]
        settled = sum(end - SETTLED_SECONDS <= time < end for time in answered_at)
        cpu_before, cpu_after = np.interp([rush.start, end], *np.transpose(record.sidecar_cpu))
        return cls(
            record.capacity,
            len(served) / len(pages),
            len(served) / rush.seconds / record.capacity,
            settled / SETTLED_SECONDS / record.capacity,
            float(np.median([page.seconds for page in served] or math.nan)),
            sum(page.status == LEFT for page in pages),
            sum(page.status in (502, 503) for page in pages),
            _share_served(record, "before"),
            _share_served(record, "after"),
            max(memory for time, memory in record.memory if time >= rush.start),
            sum(rush.start <= time < end for time in record.reloads),
            len(record.reloads),
            record.killed,
            float(cpu_after - cpu_before) / rush.seconds,
        )


def _pages_of(record: Record, stream: str) -> list[Page]:
    return [page for page in record.pages if page.stream == stream]


def _share_served(record: Record, stream: str) -> float:
    return float(np.mean([page.status == 200 for page in _pages_of(record, stream)]))


def lost_pages(record: Record, stack: str) -> int:
    """With or without a sidecar, impatient checks give up, and nginx drops those who half-close."""
    leave_anyway = ["impatient checks", *["half-closed burst"] * (STACKS[stack].front == "nginx")]
    return sum(
        page.status != 200 and not (page.stream in leave_anyway and page.status == LEFT)
        for page in record.pages
    )


COMMON_ROWS = {
    "Median time to those, s": "{0.median:.2f}",
    "Visitors who left; who were turned away": "{0.left}; {0.shed}",
    "Pages served before; after": "{0.before:.1%}; {0.after:.1%}",
    "Peak memory, MiB": "{0.peak_memory:.0f}",
    "Reloads then; in all": "{0.reloads}; {0.all_reloads}",
    "Requests killed": "{0.killed}",
    "The sidecar's share of the core then": "{0.sidecar_cpu:.1%}",
}
ROWS = {  # by the name of the stream that brings the trouble
    "rush": {
        "Served in the rush, of capacity": "{0.served:.0%}",
        f"The same in its last {SETTLED_SECONDS} s": "{0.settled:.0%}",
    },
    "slow": {"Pages served while the service is slow": "{0.pages:.0%}"},
}


def tables(records: Records, stack: str) -> Iterator[Table | str]:
    title = STACKS[stack].title
    for trouble, rows in ROWS.items():
        scores = {
            CASES[case].title: Score.of(record)
            for (its_stack, case), record in records.items()
            if its_stack == stack and any(each.name == trouble for each in record.streams)
        }
        table = Table("", *scores, title=title)
        for label, form in (
            {"Capacity, pages a second": "{0.capacity:.1f}"} | rows | COMMON_ROWS
        ).items():
            table.add_row(label, *map(form.format, scores.values()))
        if scores:
            yield table
    if harmless := records.get((stack, "harmless")):
        lost, reloads = (
            f"{lost_pages(harmless, stack)} of {len(harmless.pages)}",
            len(harmless.reloads),
        )
        yield f"{title}, with no overload: {lost} pages lost, and {reloads} reloads\n"


def marks(records: Records) -> Iterator[tuple[str, bool]]:
    for (stack, case), record in records.items():
        for mark, is_met in _marks(records, stack, case, record):
            yield f"{stack}, {case}: {mark}", is_met


def _marks(records: Records, stack: str, case: str, record: Record) -> Iterator[tuple[str, bool]]:
    is_nginx = STACKS[stack].front == "nginx"
    if record.memory_ceiling:
        peak = max(memory for _, memory in record.memory)
        yield f"memory under {record.memory_ceiling:.0f} MiB", peak <= record.memory_ceiling
        yield "no request killed", not record.killed
        yield f"at most {MOST_RELOADS} reloads", len(record.reloads) <= MOST_RELOADS
    if case == "harmless":
        yield "no page lost", lost_pages(record, stack) == 0
    if case not in ("trimtab", "slow"):
        return
    ours, least = Score.of(record), 0.85 if is_nginx else 0.8
    yield "99% of the pages before and after", min(ours.before, ours.after) >= 0.99
    if len(STACKS[stack].sidecars) > 1:
        return  # it shows that the two get along
    if case == "slow":
        yield "85% of the pages with the slow service", ours.pages >= 0.85
        return
    yield f"at least {least:.0%} of capacity in the rush", ours.served >= least
    if not is_nginx:
        yield "a median under 1.5 s", ours.median < 1.5
    if stack == "prefork" and (stock := records.get((stack, "stock"))):
        third = Score.of(stock).peak_memory / 3
        yield "at most a third of stock's peak memory", ours.peak_memory <= third


def plot(records: Records, path: Path) -> bool:
    """Wherever Trimtab ran beside Debian's settings. False if it did so nowhere."""
    columns = [
        (stack, trouble)
        for stack in STACKS
        for trouble, cases in PLOTTED.items()
        if all((stack, case) in records for case in cases)
    ]
    if not columns:
        return False
    figure = Figure(figsize=(5 * len(columns), 5.5), layout="constrained")
    axes = figure.subplots(2, len(columns), sharex="col", sharey="row", squeeze=False)
    for (stack, trouble), (served, memory) in zip(columns, axes.T, strict=True):
        served.set_title(f"{STACKS[stack].title}, {trouble}")
        memory.set_xlabel("seconds")
        for case, colour in zip(PLOTTED[trouble], ("C3", "C0"), strict=True):
            record = records[stack, case]
            edges = np.arange(0, record.memory[-1][0], BIN_SECONDS)
            times = [p.asked_at + p.seconds for p in record.pages if p.status == 200]
            rate = np.histogram(times, edges)[0] / BIN_SECONDS
            served.stairs(rate, edges, color=colour, lw=2, label=CASES[case].title)
            memory.plot(*zip(*record.memory, strict=True), color=colour, lw=2)
        ends = [0, *(stream.start + stream.seconds for stream in record.streams)]
        rates = [stream.rate for stream in record.streams]
        served.stairs(rates, ends, fill=True, color="0.9", zorder=0, label="Visitors")
    for axis, label in zip(axes[:, 0], ("pages served a second", "memory, MiB"), strict=True):
        axis.set_ylabel(label)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    legend = axes[0, 0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)
    return True
