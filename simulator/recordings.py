"""Reads recorded traffic: a CSV of times and request counts."""

import csv
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from controllers.arrays import Array
from controllers.shapes import Invalid

# A recording gives the shape. Its size is set so that this percentile is as heavy as the peak of
# the daily cycle, and nothing is heavier than a flash crowd.
PEAK_PERCENTILE, PEAK_RATE, HIGHEST_RATE = 99, 12.0, 14.0


@dataclass(frozen=True)
class RecordedTraffic:
    seconds: Array
    rates: Array  # new sessions a second

    def __call__(self, time: float) -> float:
        """Each rate lasts until the next row, also across a gap."""
        return float(self.rates[max(int(np.searchsorted(self.seconds, time, "right")) - 1, 0)])

    def busiest(self, duration: float) -> "RecordedTraffic":
        """From the start of the stretch of this length that has the most traffic."""
        total = np.append(0, np.cumsum(self.rates))
        ends = np.searchsorted(self.seconds, self.seconds + duration)
        start = np.argmax(total[ends] - total[:-1])
        return RecordedTraffic(self.seconds - self.seconds[start], self.rates)


def read_traffic(path: Path) -> RecordedTraffic:
    counts = {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.reader(file)
        for row in rows:
            cells = [cell.strip() for cell in row if cell.strip()]
            try:
                time, count = datetime.fromisoformat(cells[0]), float(cells[-1])
                if len(cells) != 2 or not 0 <= count < np.inf:
                    raise ValueError
                counts[time.replace(tzinfo=time.tzinfo or UTC).timestamp()] = count
            except (ValueError, IndexError):
                # Rows with no digit at their start are titles, headers or empty.
                if cells and (counts or cells[0][0].isdigit()):
                    wanted = "an ISO 8601 time, a comma and a count, such as 2026-01-31 09:00,94"
                    raise Invalid(f"{path}, line {rows.line_num}", f"expected {wanted}") from None
    seconds, rates = np.array(sorted(counts.items())).reshape(-1, 2).T
    if len(rates) < 2 or not (peak := np.percentile(rates, PEAK_PERCENTILE)):
        raise Invalid(str(path), "needs at least two rows of a time and a count, with some traffic")
    return RecordedTraffic(seconds - seconds[0], np.minimum(rates / peak * PEAK_RATE, HIGHEST_RATE))
