"""Recorded traffic: a CSV of times and request counts."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from controllers.arrays import Array
from controllers.shapes import Invalid
from simulator.replay.counters import as_rates

# A recording gives the shape. Its size is set so that this percentile is as heavy as the peak of
# the daily cycle, in new sessions a second.
PEAK_PERCENTILE, PEAK_RATE = 99, 12.0


@dataclass(frozen=True)
class RecordedTraffic:
    """A rate of traffic that follows a recording. Call it with a time in seconds."""

    seconds: Array
    rates: Array  # new sessions a second
    origin: str = ""  # how the file was read, for people

    def __call__(self, time: float) -> float:
        """Return the rate at this time. Each rate lasts until the next row, also across a gap."""
        return float(self.rates[max(int(self.seconds.searchsorted(time, "right")) - 1, 0)])

    @property
    def duration(self) -> float:
        return float(self.seconds[-1] + np.median(np.diff(self.seconds)))

    def capped(self, rate: float) -> "RecordedTraffic":
        return replace(self, rates=np.minimum(self.rates, rate))

    def busiest(self, duration: float) -> "RecordedTraffic":
        """Return the same traffic, shifted so that its busiest `duration` seconds begin at 0."""
        total = np.append(0, np.cumsum(self.rates))
        ends = np.searchsorted(self.seconds, self.seconds + duration)
        start = np.argmax(total[ends] - total[:-1])
        return RecordedTraffic(self.seconds - self.seconds[start], self.rates)


def read_traffic(
    path: Path,
    column: str | None = None,
    peak: float | None = None,
    time: str | None = None,
    counter: bool | None = None,
) -> RecordedTraffic:
    """`counter` says whether the column is a running total. With None, the file has to show it."""
    # These load pandas, which a simulation with no file can do without.
    from simulator.replay.csv_recording import in_order
    from simulator.tables.sheet import Sheet

    with path.open("rb") as file:
        sheet = Sheet(file, expected=list(filter(None, [column, time])))
    counted = [sheet.column(column)] if column else []
    if not (timed := sheet.times(time, but=counted)):
        raise Invalid("", "no column looks like times; name it with --time-column")
    times, seconds = timed
    counted = counted or [i for i in sheet.columns_of_counts() if i not in times]
    if not counted:
        raise Invalid("", "the file has no column of counts; --column names one")
    if len(counted) > 1:
        names = ", ".join(sheet.names[i] for i in counted)
        raise Invalid("", f"several columns hold numbers; name one with --column: {names}")
    counts = sheet.numbers(counted[0])
    sheet.refuse(counted[0], counts < 0, "cannot be negative")
    known = ~np.isnan(counts)
    seconds, table = in_order(seconds[known], counts[known, None])
    rates, remark, was_a_counter = as_rates(sheet.title(counted[0]), seconds, table[:, 0], counter)
    # A counter's rise belongs to the interval before its row, and a rate here to the one after.
    starts = (np.roll(seconds, 1) if was_a_counter else seconds)[~np.isnan(rates)]
    rates = rates[~np.isnan(rates)]
    if len(rates) < 2 or not (usual_peak := np.percentile(rates, PEAK_PERCENTILE)):
        raise Invalid("", "the file needs at least two counts with their times, and some traffic")
    origin = f"Read {len(seconds):,} counts: {sheet.describe(times, seconds)}.{remark}"
    return RecordedTraffic(starts - starts[0], rates / usual_peak * (peak or PEAK_RATE), origin)
