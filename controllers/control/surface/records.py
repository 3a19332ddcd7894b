"""What has been measured: a bounded number of running means, each for one setting at one load."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from controllers.arrays import Array, Indices
from controllers.control.surface.tuning import SurfaceTuning


@dataclass
class Records:
    """A table with a row for each record. When it is full, the oldest makes way."""

    settings: Array  # in the user's units, so that new bounds spoil nothing
    loads: Array
    times: Array
    means: Array  # records × signals
    readings: Array  # 0 marks a free row

    @classmethod
    def empty(cls, rows: int, knobs: int, signals: int) -> Self:
        loads, times, readings = np.zeros((3, rows))
        return cls(np.zeros((rows, knobs)), loads, times, np.zeros((rows, signals)), readings)

    @property
    def used(self) -> Indices:
        return np.flatnonzero(self.readings)

    def find(self, distances: Array, load: float, tuning: SurfaceTuning) -> int | None:
        """The row of a setting at about this load, given each row's distance from that setting."""
        gaps = np.abs(self.loads - load)
        near = (self.readings > 0) & (distances < tuning.same_place) & (gaps < tuning.load_band)
        return int(np.argmin(np.where(near, gaps, np.inf))) if near.any() else None

    def open(self, setting: Array) -> int:
        """An empty row for this setting."""
        row = int(np.argmin(np.where(self.readings > 0, self.times, -np.inf)))
        self.readings[row], self.settings[row] = 0, setting
        return row

    def add(self, row: int, load: float, time: int, values: list[float], memory: int) -> None:
        """A record counts as at most `memory` readings, so that it follows a slow drift."""
        self.readings[row] = count = self.readings.item(row) + 1
        share = 1 / min(count, memory)
        kept = 1 - share
        self.loads[row] = kept * self.loads.item(row) + share * load
        self.times[row] = kept * self.times.item(row) + share * time
        means = zip(self.means[row].tolist(), values, strict=True)
        self.means[row] = [kept * mean + share * value for mean, value in means]
