"""What has been measured: a bounded number of running means, each for one setting at one load."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from controllers.arrays import Array, Indices

MOST_RECORDS = 64
LOAD_BAND = 0.15  # loads whose logarithms are this near share a record
SAME_PLACE = 0.005  # and so do settings this near, in the model's coordinates
# A record counts as at most this many readings, so that it follows a slow drift.
MOST_WEIGHT = 50


@dataclass
class Records:
    settings: Array  # in the user's units, so that new bounds spoil nothing
    loads: Array
    times: Array
    means: Array  # records × signals
    readings: Array  # 0 marks a free row

    @classmethod
    def empty(cls, knobs: int, signals: int) -> Self:
        loads, times, readings = np.zeros((3, MOST_RECORDS))
        settings, means = np.zeros((MOST_RECORDS, knobs)), np.zeros((MOST_RECORDS, signals))
        return cls(settings, loads, times, means, readings)

    @property
    def used(self) -> Indices:
        return np.flatnonzero(self.readings)

    def find(self, distances: Array, load: float, band: float) -> int | None:
        """The record of a setting, given each row's distance from it, at the nearest load."""
        gaps = np.abs(self.loads - load)
        near = (self.readings > 0) & (distances < SAME_PLACE) & (gaps < band)
        return int(np.argmin(np.where(near, gaps, np.inf))) if near.any() else None

    def add(self, setting: Array, distances: Array, load: float, time: int, values: Array) -> None:
        if (row := self.find(distances, load, LOAD_BAND)) is None:
            row = int(np.argmin(np.where(self.readings > 0, self.times, -np.inf)))  # or the oldest
            self.readings[row], self.settings[row] = 0, setting
        self.readings[row] += 1
        share = 1 / min(self.readings[row], MOST_WEIGHT)
        for column, value in ((self.loads, load), (self.times, time), (self.means, values)):
            column[row] = (1 - share) * column[row] + share * value
