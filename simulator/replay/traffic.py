"""Recorded traffic: a CSV of times and request counts."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from controllers.arrays import Array
from controllers.shapes import Invalid
from simulator.replay.recording import in_order
from simulator.tables.sheet import Sheet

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
    path: Path, column: str | None = None, peak: float | None = None, time: str | None = None
) -> RecordedTraffic:
    sheet = Sheet(path)
    counted = [sheet.column(column)] if column else []
    if not (times := sheet.time_columns(time, but=counted)):
        raise Invalid(str(path), "has no column that looks like times; name it with --time-column")
    counted = counted or [i for i in sheet.columns_of_values() if i not in times]
    if len(counted) != 1:
        names = ", ".join(sheet.names[i] for i in counted)
        why = (
            f"name the column of requests with --column: {names}"
            if counted
            else "has no column of counts"
        )
        raise Invalid(str(path), why)
    counts = sheet.numbers(counted[0])
    if (counts < 0).any():
        raise sheet.fault(int((counts < 0).argmax()), counted[0], "a count cannot be negative")
    known = ~np.isnan(counts)
    seconds, table = in_order(path, sheet.seconds(times)[known], counts[known, None])
    if len(seconds) < 2 or not (usual_peak := np.percentile(table, PEAK_PERCENTILE)):
        raise Invalid(str(path), "needs at least two rows of a time and a count, with some traffic")
    origin = f"Read {len(seconds):,} counts: {sheet.describe_times(times, seconds)}."
    rates = table[:, 0] / usual_peak * (peak or PEAK_RATE)
    return RecordedTraffic(seconds - seconds[0], rates, origin)
