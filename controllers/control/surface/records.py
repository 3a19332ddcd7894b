"""What has been measured: a bounded number of running means, each for one setting at one load."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from controllers.arrays import Array, Indices, Mask
from controllers.control.limits import SAME_VALUE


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

    @property
    def tried(self) -> Array:
        """The setting of each record that is in use."""
        return self.settings[self.used]

    def are_all_at(self, setting: Array) -> bool:
        """Whether no other setting is on record."""
        return bool(self.are_at(setting)[self.used].all())

    def are_at(self, setting: Array) -> Mask:
        """Which rows are records of this setting, at any load."""
        is_other = np.abs(self.settings - setting) > SAME_VALUE * np.abs(setting)
        return (self.readings > 0) & ~is_other.any(1)

    def find(self, setting: Array, load: float, band: float) -> int | None:
        """The row of this setting at the nearest load, if that is within `band`."""
        gaps = np.abs(self.loads - load)
        near = self.are_at(setting) & (gaps < band)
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
