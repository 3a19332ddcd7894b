"""A recording, from a CSV with a column for each knob and signal."""

from collections.abc import Mapping, Sequence
from io import BufferedReader

import numpy as np
from pandas import DataFrame

from controllers.arrays import Array
from controllers.control.knob_spec import ChoiceKnob
from controllers.shapes import Invalid
from simulator.replay.counters import as_rates
from simulator.replay.recording import GAP, Recording
from simulator.tables import units
from simulator.tables.sheet import Sheet

MOST_SHARED = 0.34  # beyond it, the times have lost digits, or several servers are mixed


def in_order(seconds: Array, table: Array, choices: Sequence[int] = ()) -> tuple[Array, Array]:
    """Sort the rows by time, and return the times and the table.

    Rows that share a time become their mean, so that their order in the file does not matter. The
    columns of `choices` have no mean, and are NaN where such rows differ.
    """
    rows = DataFrame(table, index=seconds)
    by_time, different = rows.groupby(level=0), len(rows.reset_index().drop_duplicates())
    if (shared := different - by_time.ngroups) > MOST_SHARED * different:
        cure = "give one series, with its full times (--time-column names them)"
        raise Invalid("", f"{shared} rows share their time with another; {cure}")
    means = by_time.mean()
    for column in choices:
        means[column] = means[column].mask(by_time[column].nunique() > 1)
    return means.index.to_numpy(), means.to_numpy(copy=True)


def read_recording(
    file: BufferedReader,
    knobs: Sequence[str],
    signals: Sequence[str],
    load: str | None = None,
    time: str | None = None,
    counter: bool | None = None,
    choice_knobs: Mapping[str, ChoiceKnob] | None = None,
) -> Recording:
    """`counter` says whether `load` is a running total. With None, the file has to show it."""
    names, choice_knobs = [*knobs, *signals, *filter(None, [load])], choice_knobs or {}
    sheet = Sheet(file, expected=names)
    columns = list(map(sheet.column, names))
    if twice := [name for name, i in zip(names, columns, strict=True) if columns.count(i) > 1]:
        raise Invalid(twice[0], "is named twice")
    choices = {columns[knobs.index(name)]: knob.choices for name, knob in choice_knobs.items()}
    table = np.transpose(
        [sheet.positions(i, choices[i]) if i in choices else sheet.numbers(i) for i in columns]
    )
    if (empty := np.isnan(table).all(0)).any():
        raise Invalid("", f"the file has no values of {names[int(empty.argmax())]}")
    if load:
        sheet.refuse(columns[-1], table[:, -1] < 0, "cannot be negative")

    times, seconds = sheet.times(time, but=columns) or ([], np.arange(len(table), dtype=float))
    seconds, table = in_order(seconds, table, list(map(knobs.index, choice_knobs)))
    origin = f"Read {len(table):,} periods: {sheet.describe(times, seconds)}."
    if load:
        demand = as_rates(sheet.title(columns[-1]), seconds, table[:, -1], counter)
        if demand.was_a_counter and not times:
            raise Invalid(load, "is a running total, which needs times; see --time-column")
        table[:, -1], origin = demand.rates, origin + demand.remark
    usual = np.median(np.diff(seconds)) if len(seconds) > 1 else 1.0
    has_knobs = ~np.isnan(table[:, : len(knobs)]).any(1)
    if (lacking := int((~has_knobs).sum())) > len(table) / 2:
        raise Invalid("", f"{lacking} rows lack a knob; fill in the value that was in force")
    if lacking:
        origin += f" {lacking:,} lack a knob, and are left out."
    seconds, table = seconds[has_knobs], table[has_knobs]
    in_units = {name: sheet.units.get(i, "") for name, i in zip(names, columns, strict=True)}
    return Recording(
        knobs,
        signals,
        knobs=table[:, : len(knobs)],
        signals=table[:, len(knobs) : len(knobs) + len(signals)],
        load=table[:, -1] if load else None,
        follows=np.append(False, np.diff(seconds) < GAP * usual),
        origin=origin,
        choice_knobs=choice_knobs,
        units={name: unit for name, unit in in_units.items() if unit not in units.COUNTS},
    )
