"""Finds the table in a CSV file, and gives its columns by name."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from pathlib import Path

import charset_normalizer
import numpy as np

from controllers.arrays import Array
from controllers.control.knob_spec import KnobValue
from controllers.shapes import Invalid
from simulator.tables import cells

LARGEST_FILE = 2**26  # bytes; a million rows, which take about a gigabyte to read
SEPARATORS = "\t;|,"  # the comma last, as numbers and dates may hold one
SAMPLE_ROWS = 200
TIME_NAME = re.compile(
    r"(time|time.?stamp|date.?time|date|ts)( *\((s|ms|utc|gmt)\))?", re.IGNORECASE
)

Row = tuple[int, list[str]]  # its line, and its cells


def _as_it_is(name: str) -> str:
    return name


def _without_case_or_punctuation(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def _likely_header(rows: list[Row]) -> int:
    """Return the index of the fullest row of words above the data, or -1. The rest are titles."""

    def share_of_values(row: Row) -> float:
        filled = list(filter(None, row[1]))
        if any(map(TIME_NAME.fullmatch, filled[:1])) and not cells.looks_like_a_time(filled[-1]):
            return 0  # Grafana names a series after a status code or an address
        return sum(map(cells.looks_like_a_value, filled)) / max(len(filled), 2)

    start = next((i for i, row in enumerate(rows) if share_of_values(row) > 0.5), len(rows))
    worded = [i for i in range(start) if not share_of_values(rows[i])]
    return max(reversed(worded), key=lambda i: len(set(rows[i][1]) - cells.EMPTY), default=-1)


class Sheet:
    """The table in a CSV file, whatever its encoding, separator and decimal mark.

    Titles above the header are skipped. `names` has the header, and columns are passed around by
    their index in it. What cannot be read raises `Invalid`, which names the file, and the line if
    there is one.

    A row that has all the `expected` names is the header, and settles the separator. Otherwise both
    are guessed, which works only if the data are mostly numbers.
    """

    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        self.path = path
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise Invalid(str(path), f"is over the limit of {LARGEST_FILE // 2**20} MiB")
        if (text := charset_normalizer.from_bytes(content).best()) is None:
            raise Invalid(str(path), "is not text; save it as CSV")
        self._text = str(text)
        separator, top = self._header_with(expected) or (None, None)
        self._separator = separator or next(filter(self._splits, SEPARATORS), ",")
        rows = list(self._read(self._separator))
        self.names, self._rows = self._table(rows, _likely_header(rows) if top is None else top)
        # Semicolons and dates with dots are the marks of a place that writes decimal commas.
        dotted = any(re.match(r"\d\d?\.\d\d?\.\d{2,4}\b", cell) for cell in self._rows[0][1])
        in_doubt = self._separator == ";" or dotted
        sample = (cell for _, row in self._rows for cell in row)
        self._decimal_mark = cells.decimal_mark(sample) or ("" if in_doubt else None)

    def find(self, *names: str) -> int | None:
        """Return the column with the first of these names, or None.

        An exact match is preferred. Failing that, case and punctuation are ignored.
        """
        for name, spelling in itertools.product(names, [_as_it_is, _without_case_or_punctuation]):
            found = [i for i, own in enumerate(self.names) if spelling(own) == spelling(name)]
            if len(found) > 1:
                raise Invalid(str(self.path), f"has {len(found)} columns named {name}")
            if found:
                return found[0]
        return None

    def column(self, *names: str) -> int:
        """Return the column as `find` does, but raise `Invalid` if there is none."""
        if (found := self.find(*names)) is None:
            has = ", ".join(filter(None, self.names)) or "no header"
            raise Invalid(str(self.path), f"has no column named {' or '.join(names)}; it has {has}")
        return found

    def columns_of_values(self) -> list[int]:
        """Return the columns that hold numbers or times, and not those that are empty or text."""
        sample = [row for _, row in self._rows[:: len(self._rows) // SAMPLE_ROWS + 1]]
        columns = enumerate(zip(*sample, strict=True))
        return [i for i, texts in columns if any(map(cells.looks_like_a_value, texts))]

    def time_columns(self, named: str | None = None, but: Collection[int] = ()) -> list[int]:
        """Return the column `named`, or else guess which columns outside `but` hold the time.

        There are two if the date and the time of day are apart, and none if nothing looks like
        either.
        """
        if named:
            return [self.column(named)]
        free = [i for i in range(len(self.names)) if i not in but]
        first = self._rows[0][1]
        by_name = [i for i in free if TIME_NAME.fullmatch(self.names[i])]
        spelt = [i for i in by_name + free if cells.looks_like_a_time(first[i])]
        clocks = [i for i in spelt if re.match(r"\d\d?:\d\d", first[i])]
        dates = [i for i in spelt if i not in clocks]
        if dates and clocks and ":" not in first[dates[0]]:
            return [dates[0], clocks[0]]
        return (dates or by_name or clocks)[:1]

    def describe_times(self, columns: Sequence[int], seconds: Array) -> str:
        """Say in words how the times were read, so that a wrong guess cannot pass unseen."""
        if not columns:
            return "no column of times, so the rows are taken in order; --time-column names one"
        names = " and ".join(self.names[i] or f"column {i + 1}" for i in columns)
        step = float(np.median(np.diff(seconds))) if len(seconds) > 1 else 0.0
        every, span = (timedelta(seconds=round(s, 1)) for s in (step, float(np.ptp(seconds))))
        return f"times from {names}, every {every}, over {span}"

    def texts(self, column: int) -> list[str]:
        return [row[column] for _, row in self._rows]

    def numbers(self, column: int) -> Array:
        """Return a column as numbers, with NaN for an empty cell."""
        try:
            return cells.numbers(self.texts(column), self._decimal_mark)
        except cells.BadCell as fault:
            raise self.fault(fault.index, column, str(fault)) from None

    def positions(self, column: int, choices: Sequence[KnobValue]) -> Array:
        """Return a column as positions among `choices`, with NaN for an empty cell."""
        try:
            return cells.positions(self.texts(column), choices, self._decimal_mark)
        except cells.BadCell as fault:
            raise self.fault(fault.index, column, str(fault)) from None

    def seconds(self, columns: Sequence[int]) -> Array:
        """Return the time of each row, in seconds since the earliest."""
        texts = [" ".join(parts) for parts in zip(*map(self.texts, columns), strict=True)]
        try:
            return cells.seconds(texts, self._decimal_mark)
        except cells.BadCell as fault:
            raise self.fault(fault.index, columns[0], str(fault)) from None

    def fault(self, row: int, column: int, why: str) -> Invalid:
        """Make the error for one cell, which names its file, line and column."""
        name = self.names[column] or f"column {column + 1}"
        return Invalid(f"{self.path}, line {self._rows[row][0]}, {name}", why)

    def _read(self, separator: str) -> Iterator[Row]:
        reader = csv.reader(
            io.StringIO(self._text, newline=None), delimiter=separator, skipinitialspace=True
        )
        try:
            for row in reader:
                if any(stripped := [cell.strip() for cell in row]):
                    yield reader.line_num, stripped
        except csv.Error as error:
            raise Invalid(f"{self.path}, line {reader.line_num}", str(error)) from None

    def _splits(self, separator: str) -> bool:
        """Return whether this separator splits at least half of the first rows that have digits."""
        sample = itertools.islice(self._read(separator), SAMPLE_ROWS)
        several = Counter(
            sum(map(bool, row)) > 1 for _, row in sample if re.search(r"\d", str(row))
        )
        return several[True] >= max(several[False], 1)

    def _header_with(self, names: Collection[str]) -> tuple[str, int] | None:
        """Return the separator and the index of the first row that has all these names."""
        wanted = set(map(_without_case_or_punctuation, names))
        for separator in SEPARATORS if len(wanted) > 1 else "":  # one name needs no separator
            for index, (_, row) in enumerate(itertools.islice(self._read(separator), SAMPLE_ROWS)):
                if wanted <= set(map(_without_case_or_punctuation, row)):
                    return separator, index
        return None

    def _table(self, rows: list[Row], top: int) -> tuple[list[str], list[Row]]:
        """Return the header, which is the row `top`, and the rows of data."""
        header = rows[top][1] if top >= 0 else []
        data = [(line, row) for line, row in rows[top + 1 :] if row != header]
        if not data:
            raise Invalid(str(self.path), "has no rows of data")
        if sum(map(bool, header)) < 2:
            header = [""] * len(data[0][1])
        for line, row in data:
            if any(row[len(header) :]):
                raise Invalid(f"{self.path}, line {line}", f"has more than {len(header)} cells")
            row += [""] * (len(header) - len(row))
        return header, data
