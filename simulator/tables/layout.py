"""Finds the table in a CSV file: its separator, its header and its rows."""

import csv
import io
import re
from collections.abc import Collection

import chardet
import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from controllers.shapes import Invalid
from simulator.replay.names import bare, tidy
from simulator.tables import cells, influx, times

LARGEST_FILE = 2**26  # bytes; a million rows
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"]
ENCODINGS += ["cp1250", "cp1251", "cp1252", "cp932", "gbk"]  # a table has too few letters for more
SEPARATORS = "\t;|,"  # the comma last, as numbers and dates may hold one
TOP = 100_000  # characters within which the header must end


def read_columns(file: io.BufferedReader, expected: Collection[str]) -> tuple[list[Series], str]:
    """Return the columns as text, and the separator. `expected` names help to find the header."""
    if len(content := file.read(LARGEST_FILE + 1)) > LARGEST_FILE:
        raise Invalid("", f"the file is over the limit of {LARGEST_FILE // 2**20} MiB")
    guess = chardet.detect(content, max_bytes=LARGEST_FILE, include_encodings=ENCODINGS)
    if not guess["encoding"]:
        raise Invalid("", "the file is not text; save it as CSV")
    text = io.TextIOWrapper(io.BytesIO(content), guess["encoding"], errors="replace").read()
    text = text.replace("\0", "\x1a")  # pandas would silently end the cell at a NUL

    wanted = set(map(bare, expected))
    lines = io.StringIO(text[:TOP]).readlines()
    tops = {s: [*csv.reader(lines, delimiter=s, skipinitialspace=True)] for s in SEPARATORS}
    separator = max(tops, key=lambda s: _sense_made(tops[s], wanted))
    rows = _split(text, separator, max(map(len, tops[separator]), default=1))
    if columns := influx.series_in(rows):
        return columns, separator

    top = _header_among(tops[separator], wanted)
    names = [name.strip() for name in tops[separator][top]] if top >= 0 else []
    is_repeated = top >= 0 and rows.eq(rows.iloc[top]).all(axis=1)
    rows = rows[~(rows.eq("").all(axis=1) | is_repeated) & (np.arange(len(rows)) > top)]
    if rows.empty:
        raise Invalid("", "the file has no rows of data")
    if len(names) < 2:  # at most a title
        names = [""] * len(next(filter(any, tops[separator][top + 1 :]), []))
    width = len(names)
    if (is_long := rows.iloc[:, width:].ne("").any(axis=1)).any():
        raise Invalid(f"line {is_long.idxmax()}", f"has more than {width} cells")
    return [rows[i].rename(names[i] or f"column {i + 1}") for i in range(width)], separator


def is_value(text: str) -> bool:
    return bool(cells.NUMBER.match(tidy(text))) or times.looks_like_one(text)


def _sense_made(rows: list[list[str]], names: set[str]) -> tuple[int, ...]:
    """Rank a separator by the names, then the values, and then the rows that it sets apart."""
    split = [row for row in rows if len(row) > 1]
    values = sum(is_value(c) and not re.search("[\t;|]", c) for row in split for c in row)
    named = max((len(names & set(map(bare, row))) for row in split), default=0)
    return named, values, len(split)


def _header_among(rows: list[list[str]], names: set[str]) -> int:
    """Return the row with the most `names`, or else the fullest of words above the data, or -1."""
    found = [len(names & set(map(bare, row))) for row in rows]
    if max(found, default=0) > 1:
        return found.index(max(found))
    best, most = -1, 1
    for index, row in enumerate(rows):
        filled = [cell.strip() for cell in row if cell.strip()]
        # Grafana may name a series after a status code.
        values = 0 if any(map(times.NAME.fullmatch, filled[:1])) else sum(map(is_value, filled))
        if values > max(len(filled) / 2, 1):
            break
        if not values and (words := len(set(filled) - cells.EMPTY)) >= most:
            best, most = index, words
    return best if best < 0 else rows.index(rows[best])


def _split(text: str, separator: str, least_width: int) -> DataFrame:
    """Return every row, by the line on which it begins."""
    records = re.sub('"[^"]*"', "", text).split("\n")
    width = max(least_width, max(record.count(separator) for record in records) + 1)
    if width * len(records) > influx.MOST_CELLS:
        raise Invalid("", f"the file is over the limit of {influx.MOST_CELLS:,} cells")
    try:
        rows = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            names=range(width),
            index_col=False,
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except ValueError as error:
        raise Invalid("", f"a quote is not closed ({str(error).strip()})") from None
    rows.index += 1
    if len(rows) < text.count("\n"):
        breaks = rows.apply(lambda column: column.str.count("\n")).sum(axis=1)
        rows.index += (breaks.cumsum() - breaks).to_numpy()
    return rows
