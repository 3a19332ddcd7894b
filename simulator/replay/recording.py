"""A recording of knobs and signals, one row for each period."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from controllers.arrays import Array, Mask
from controllers.shapes import Invalid, Json
from simulator.tables.sheet import Sheet

GAP = 1.75  # usual intervals; one missing row makes 2


@dataclass(frozen=True)
class Recording:
    """NaN marks a missing number."""

    knob_names: Sequence[str]
    signal_names: Sequence[str]
    knobs: Array
    signals: Array
    load: Array | None
    follows: Mask  # whether the row before is the period before

    def readings(self) -> Iterator[Json]:
        """As the service takes them. A gap is a reading of nothing."""
        loads = np.full(len(self.knobs), np.nan) if self.load is None else self.load
        for knobs, signals, load, follows in zip(
            self.knobs.tolist(), self.signals.tolist(), loads.tolist(), self.follows, strict=True
        ):
            in_force = {"knobs": dict(zip(self.knob_names, knobs, strict=True))}
            if not follows:
                yield in_force | {"signals": dict.fromkeys(self.signal_names)}
            known = [None if math.isnan(value) else value for value in signals]
            reading = in_force | {"signals": dict(zip(self.signal_names, known, strict=True))}
            yield reading if math.isnan(load) else reading | {"load": load}


def in_order(seconds: Array, table: Array) -> tuple[Array, Array]:
    """By time. Rows that share one become their mean, so that their order does not matter."""
    times, place = np.unique(seconds, return_inverse=True)
    totals, counts = np.zeros((2, len(times), table.shape[1]))
    np.add.at(totals, place, np.nan_to_num(table))
    np.add.at(counts, place, ~np.isnan(table))
    return times, totals / np.where(counts, counts, np.nan)


def read_recording(
    path: Path, knobs: Sequence[str], signals: Sequence[str], load: str | None = None
) -> Recording:
    sheet, names = Sheet(path), [*knobs, *signals, *filter(None, [load])]
    columns = list(map(sheet.column, names))
    if twice := [name for name, i in zip(names, columns, strict=True) if columns.count(i) > 1]:
        raise Invalid(twice[0], "is named twice")
    table = np.transpose(list(map(sheet.numbers, columns)))
    if load and (table[:, -1] < 0).any():
        raise sheet.fault(int((table[:, -1] < 0).argmax()), columns[-1], "cannot be negative")

    times = [i for i in sheet.time_columns() if i not in columns]
    seconds = sheet.seconds(times) if times else np.arange(len(table), dtype=float)
    if (shared := len(seconds) - len(set(seconds))) > len(seconds) / 3:
        why = f"{shared} rows repeat a time; give one server's rows, with the seconds in each time"
        raise Invalid(str(path), why)
    seconds, table = in_order(seconds, table)
    steps = np.diff(seconds)
    usual = np.median(steps) if len(steps) else 1.0
    has_knobs = ~np.isnan(table[:, : len(knobs)]).any(1)
    if not has_knobs.any():
        raise Invalid(str(path), "has no row with a value for every knob")
    seconds, table = seconds[has_knobs], table[has_knobs]
    return Recording(
        knobs,
        signals,
        knobs=table[:, : len(knobs)],
        signals=table[:, len(knobs) : len(knobs) + len(signals)],
        load=table[:, -1] if load else None,
        follows=np.append(False, np.diff(seconds) < GAP * usual),
    )
