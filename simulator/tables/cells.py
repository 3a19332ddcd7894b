"""Numbers and choices, as people spell them. What could mean two things is refused.

A column is a `Series` of texts that has the column's name, and the cells' lines as its index.
"""

import json
import re
from collections.abc import Callable, Sequence

import numpy as np
from pandas import DataFrame, Series

from controllers.arrays import Mask
from controllers.control.knob_spec import KnobValue
from controllers.shapes import Invalid
from simulator.replay.names import meant_by
from simulator.tables import units

EMPTY = {"", "-", "null", "none", "nan", "na", "n/a", "#n/a", "undefined"}
TRUTHS = {"true": "1", "false": "0"}
NUMBER = re.compile(rf"^([-+−]?[.,]?\d[\d.,'’ ]*(?:[eE][-+]?\d+)?) ?({'|'.join(units.UNITS)})$")
PLAIN = r"-?\d+(?:\.(?:\d\d?|\d{4,}))?|-?0\.\d+|"  # nearly all are, and have one reading

MarksOfFile = Callable[[], str]


def refuse(column: Series, is_bad: Series | Mask, why: str) -> None:
    """Raise `Invalid` for the first bad cell, if there is one."""
    if is_bad.any():
        first = np.argmax(is_bad)
        text = str(column.iloc[first])[:40]
        raise Invalid(f"line {column.index[first]}, {column.name}", f"{text!r} {why}")


def under_each_mark(texts: Series) -> DataFrame:
    """Return each cell's value with a decimal "." and with a ",", or NaN, and its "unit"."""
    codes, distinct = texts.factorize()
    parts = Series([TRUTHS.get(text.lower(), text) for text in distinct]).str.extract(NUMBER)
    digits = parts[0].str.translate(str.maketrans("−", "-", " '’"))
    read = DataFrame({"unit": parts[1]})
    for mark, group in (".,", ",."):
        spelling = rf"[-+]?([1-9]\d?\d?([{group}]\d\d\d)+|\d*)([{mark}]\d*)?([eE].*)?"
        valid = digits.where(digits.str.fullmatch(spelling))
        read[mark] = valid.str.translate(str.maketrans(mark, ".", group)).astype(float)
    return read.take(codes).set_axis(texts.index)


def marks_shown_by(read: DataFrame) -> str:
    """Return the decimal marks of the numbers that allow only one."""
    return "".join(m for m, other in (".,", ",.") if (read[m].notna() & read[other].isna()).any())


def numbers(texts: Series, marks_of_file: MarksOfFile) -> tuple[Series, str]:
    """Return a column as numbers, with NaN for an empty cell, and the unit that they are in."""
    if texts.drop_duplicates().str.fullmatch(PLAIN).all():
        return texts.mask(texts == "").astype(float), ""
    read = under_each_mark(texts)
    values = read["."].fillna(read[","])
    is_bad = values.isna() & ~texts.str.lower().isin(EMPTY)
    has_unit = texts[is_bad].head(1).str.match(r"[\d.,]+ ?[^\W\d]").any()
    refuse(texts, is_bad, "is not a number" + ("; save it without units" if has_unit else ""))
    if (is_unclear := read[","].notna() & (read[","] != values)).any():
        marks = marks_shown_by(read) or marks_of_file()
        if len(marks) != 1:
            either = " or ".join(f"{read[is_unclear][mark].iloc[0]:g}" for mark in ".,")
            refuse(texts, is_unclear, f"could be {either}; save it with no thousands separator")
        values = values.mask(is_unclear, read[marks])
    factors, unit = units.in_commonest(read["unit"])
    refuse(texts, values.notna() & factors.isna(), "is in another sort of unit than the others")
    return values * factors, unit


def positions(texts: Series, choices: Sequence[KnobValue], marks_of_file: MarksOfFile) -> Series:
    """Return a column as positions among `choices`, with NaN for an empty cell."""
    if isinstance(choices[0], str):  # so that "none" may be a choice
        found = texts.map({text: meant_by(text, list(map(str, choices))) for text in set(texts)})
    else:  # to Python true is 1, so the 0 and 1 of a gauge are found among booleans
        readable = texts.where(under_each_mark(texts)["unit"].isin(list(units.MULTIPLES)), "")
        values, _ = numbers(readable, marks_of_file)
        found = values.map(lambda value: [i for i, c in enumerate(choices) if c == value])
    listed, counts = json.dumps(choices, ensure_ascii=False), found.map(len)
    alike = json.dumps([choices[i] for i in max(found, key=len)], ensure_ascii=False)
    refuse(texts, counts == max(counts.max(), 2), f"could be any of {alike}")
    refuse(texts, (counts == 0) & ~texts.str.lower().isin(EMPTY), f"is not one of {listed}")
    return found.str[0].astype(float)
