"""InfluxDB writes its series one below another. This puts them side by side, joined by time."""

import pandas as pd
from pandas import DataFrame, Series

from controllers.shapes import Invalid
from simulator.tables.cells import refuse

MOST_CELLS = 2**26  # as many as the largest file could hold, were its rows all of one length
NO_SERIES = {"", "table", "_start", "_stop", "_time"}  # columns that are neither label nor value
LABELS = {"result", "_measurement", "tags"}
AS_IN_2 = {"name": "_measurement", "time": "_time"}  # the names of 1.x


def series_in(rows: DataFrame) -> list[Series]:
    """Return the times and a column for each series, or nothing if the file is not InfluxDB's."""
    a, b, c = (column for _, column in rows.reindex(columns=range(3), fill_value="").items())
    is_header = ((a == "result") & (b == "table")) | ((b == "result") & (c == "table"))
    is_header |= (a == "name") & (b == "tags") & (c == "time")
    # The shell of 1.x may leave `tags` out, and then only its nanoseconds give it away.
    if b.head(2).str.fullmatch(r"\d{19}").any():
        is_header |= (a == "name") & (b == "time")
    if not is_header.any():
        return []
    notes = rows[rows[0].isin(["#group", "#datatype", "#default"])]
    rows = rows[is_header.cummax()].drop(notes.index, errors="ignore")
    tables = rows.groupby(is_header.cumsum()[rows.index])
    points = pd.concat(_points(table, notes.loc[: table.index[0]].tail(3)) for _, table in tables)
    if points.empty:
        raise Invalid("", "the file has no rows of data")

    labels = points.drop(columns=["_time", "_value"]).fillna("")
    points["series"] = labels.groupby(list(labels), sort=False).ngroup()
    names = _names(labels.drop_duplicates(ignore_index=True))
    points = points.drop_duplicates(["_time", "series", "_value"]).reset_index(names="line")
    stamps = points.set_index("line")["_time"].rename("time")
    refuse(stamps, points.duplicated(["_time", "series"]), "has two values; group by every tag")
    stamps = stamps.drop_duplicates()
    if len(stamps) * len(names) > MOST_CELLS:
        raise Invalid("", f"the file has {len(names):,} series, which is too many; ask for fewer")
    joined = (own.set_index("_time").reindex(stamps) for _, own in points.groupby("series"))
    return [stamps] + [
        Series(own["_value"].fillna("").to_numpy(), own["line"].fillna(0).astype(int), name=name)
        for own, name in zip(joined, names, strict=True)
    ]


def _points(table: DataFrame, notes: DataFrame) -> DataFrame:
    """Return a table in the long form: `_time`, `_value`, `_field` and the other labels."""
    header = table.iloc[0].replace(AS_IN_2) if table.iloc[0, 0] == "name" else table.iloc[0]
    if "_time" not in set(header):
        raise Invalid(f"line {table.index[0]}", "begins a table with no _time")
    said = {row[0]: row for _, row in notes.iterrows()}
    table = table.iloc[1:]
    if "#default" in said:
        table = table.mask(table == "", said["#default"], axis=1)
    table = table.set_axis(header, axis=1).loc[:, ~header.duplicated().to_numpy()]
    others = [name for name in table if name not in NO_SERIES]
    if "_value" in others:
        return table[["_time", *others]].assign(_field=table.get("_field", "value"))
    keys = LABELS | set(header[said["#group"] == "true"] if "#group" in said else [])
    labels = [name for name in others if name in keys]
    return table[["_time", *others]].melt(
        ["_time", *labels], var_name="_field", value_name="_value", ignore_index=False
    )


def _names(series: DataFrame) -> list[str]:
    """Name each series by its field, or else its measurement, or else all that sets it apart."""
    telling = [label for label in series if label != "_field" and series[label].nunique() > 1]
    names = series[["_field", *telling]].agg(" ".join, axis=1).str.strip()
    for label in [label for label in ("_measurement", "_field") if label in series]:
        names = names.where(series[label].duplicated(keep=False), series[label])
    return list(names)
