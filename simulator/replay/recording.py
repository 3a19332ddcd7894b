"""A recording of knobs and signals, one row for each period."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from controllers.arrays import Array, Mask
from controllers.control.knob_spec import ChoiceKnob, with_choices
from controllers.shapes import Invalid, Json
from simulator.tables.sheet import Sheet

GAP = 1.75  # usual intervals; one missing row makes 2
MOST_SHARED = 0.34  # beyond it, the times have lost digits, or several servers are mixed


@dataclass(frozen=True)
class Recording:
    """The knobs, signals and load of a server, with a row for each period in order of time.

    NaN marks a missing number. A knob of `choice_knobs` has the position of its choice.
    """

    knob_names: Sequence[str]
    signal_names: Sequence[str]
    knobs: Array
    signals: Array
    load: Array | None
    follows: Mask  # whether the row before is the period before
    origin: str = ""  # how the file was read, for people
    choice_knobs: Mapping[str, ChoiceKnob] = field(default_factory=dict)

    def readings(self) -> Iterator[Json]:
        """Yield the rows as the service's history takes them. A gap becomes an empty reading."""
        loads = np.full(len(self.knobs), np.nan) if self.load is None else self.load
        for knobs, signals, load, follows in zip(
            self.knobs.tolist(), self.signals.tolist(), loads.tolist(), self.follows, strict=True
        ):
            setting = dict(zip(self.knob_names, knobs, strict=True))
            in_force = {"knobs": with_choices(setting, self.choice_knobs)}
            if not follows:
                yield in_force | {"signals": dict.fromkeys(self.signal_names)}
            known = [None if math.isnan(value) else value for value in signals]
            reading = in_force | {"signals": dict(zip(self.signal_names, known, strict=True))}
            yield reading if math.isnan(load) else reading | {"load": load}


def in_order(path: Path, seconds: Array, table: Array) -> tuple[Array, Array]:
    """Sort the rows by time, and return the times and the table.

    Rows that share a time become their mean, so that their order in the file does not matter.
    """
    different = len(np.unique(np.column_stack([seconds, np.nan_to_num(table)]), axis=0))
    if (shared := different - len(set(seconds))) > MOST_SHARED * different:
        why = f"{shared} rows share their time with another; give one series, with its full times"
        raise Invalid(str(path), why)
    times, place = np.unique(seconds, return_inverse=True)
    totals, counts = np.zeros((2, len(times), table.shape[1]))
    np.add.at(totals, place, np.nan_to_num(table))
    np.add.at(counts, place, ~np.isnan(table))
    return times, totals / np.where(counts, counts, np.nan)


def _where_agreed(seconds: Array, positions: Array) -> Array:
    """Return the positions, with NaN at each time that has several. Choices have no mean."""
    known = np.unique(np.column_stack([seconds, positions])[~np.isnan(positions)], axis=0)
    times, counts = np.unique(known[:, 0], return_counts=True)
    return np.where(np.isin(seconds, times[counts > 1]), np.nan, positions)


def read_recording(
    path: Path,
    knobs: Sequence[str],
    signals: Sequence[str],
    load: str | None = None,
    time: str | None = None,
    choice_knobs: Mapping[str, ChoiceKnob] | None = None,
) -> Recording:
    names, choice_knobs = [*knobs, *signals, *filter(None, [load])], choice_knobs or {}
    sheet = Sheet(path, expected=names)
    columns = list(map(sheet.column, names))
    if twice := [name for name, i in zip(names, columns, strict=True) if columns.count(i) > 1]:
        raise Invalid(twice[0], "is named twice")
    choices = {columns[knobs.index(name)]: knob.choices for name, knob in choice_knobs.items()}
    table = np.transpose(
        [sheet.positions(i, choices[i]) if i in choices else sheet.numbers(i) for i in columns]
    )
    if (empty := np.isnan(table).all(0)).any():
        raise Invalid(str(path), f"has no values of {names[int(empty.argmax())]}")
    if load and (table[:, -1] < 0).any():
        raise sheet.fault(int((table[:, -1] < 0).argmax()), columns[-1], "cannot be negative")

    times = sheet.time_columns(time, but=columns)
    seconds = sheet.seconds(times) if times else np.arange(len(table), dtype=float)
    for j in map(knobs.index, choice_knobs):
        table[:, j] = _where_agreed(seconds, table[:, j])
    seconds, table = in_order(path, seconds, table)
    origin = f"Read {len(table):,} periods: {sheet.describe_times(times, seconds)}."
    usual = np.median(np.diff(seconds)) if len(seconds) > 1 else 1.0
    has_knobs = ~np.isnan(table[:, : len(knobs)]).any(1)
    if (lacking := int((~has_knobs).sum())) > len(table) / 2:
        raise Invalid(str(path), f"{lacking} rows lack a knob; fill in the value that was in force")
    if lacking:
        origin += f" {lacking:,} lack a knob, and are left out."
    seconds, table = seconds[has_knobs], table[has_knobs]
    return Recording(
        knobs,
        signals,
        knobs=table[:, : len(knobs)],
        signals=table[:, len(knobs) : len(knobs) + len(signals)],
        load=table[:, -1] if load else None,
        follows=np.append(False, np.diff(seconds) < GAP * usual),
        origin=origin,
        choice_knobs=choice_knobs,
    )
