"""Numbers, choices and times, as people spell them. What could mean two things is refused."""

import json
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from dateutil import parser

from controllers.arrays import Array
from controllers.control.knob_spec import KnobValue
from controllers.shapes import LARGEST_NUMBER

DAY = 86_400
EMPTY = {"", "-", "null", "none", "nan", "na", "n/a", "#n/a", "undefined"}
TRUTHS = {"true": "1", "false": "0"}
# Times that are plain numbers: above this they are parts of a second since 1970, and between
# these, if several rows fall within one unit, a spreadsheet's days since 1900.
FRACTIONS_FROM = 1e11
SPREADSHEET_DAYS = (36_526, 73_051)  # the years 2000 to 2099

_SPACES = str.maketrans("−", "-", " \u00a0\u202f\u2009'’")
_SPELLINGS = {
    point: re.compile(
        rf"[+-]?(?=[{point}]?\d)([1-9]\d{{0,2}}([{group}]\d{{3}})+|\d*)([{point}]\d*)?(e[+-]?\d+)?%?",
        re.IGNORECASE,
    )
    for point, group in (".,", ",.")
}
_DAY_AND_MONTH = re.compile(r"(?<![\d:/.-])(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}\b")
_TIME = re.compile(r"^\d{1,4}([/.-])\w{1,9}\1\d{1,4}(?![\d.])|(?<![\w.])\d\d?:\d\d\b")
_DATE_IN_DIGITS = re.compile(r"20[0-3]\d[01]\d[0-3]\d(\d\d){0,3}")
_PLAIN_NUMBER = re.compile(r"-?\d+(\.(\d\d?|\d{4,}))?")  # nearly all are, and have one reading
_NO_DATE = datetime(1904, 1, 1)


class BadCell(ValueError):
    """A cell cannot be read, or could mean two things. `index` is its place in the column."""

    def __init__(self, index: int, why: str) -> None:
        super().__init__(why)
        self.index = index


def looks_like_a_value(text: str) -> bool:
    return bool(_possible_values(text)) or looks_like_a_time(text)


def looks_like_a_time(text: str) -> bool:
    """Return whether the text is a date or a time of day. A plain number does not count."""
    return bool(_TIME.search(text)) and not _possible_values(text)


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark of the first number that allows only one, or None if none does."""
    return next(
        (next(iter(found)) for found in map(_possible_values, texts) if len(found) == 1), None
    )


def numbers(texts: Sequence[str], mark: str | None) -> Array:
    """Parse a column of numbers, with NaN for an empty cell, or raise `BadCell`.

    `mark` is the file's decimal mark, for a column that does not show its own. With None, 1.234 is
    taken as a decimal. With "", even that is refused as ambiguous.
    """
    mark = decimal_mark(texts) or mark
    values = np.full(len(texts), np.nan)
    for index, text in enumerate(texts):
        if text.casefold() in EMPTY:
            continue
        found = _possible_values(TRUTHS.get(text.casefold(), text))
        if not found:
            unit = "; export it without units" if re.match(r"[\d.,]+ ?[^\W\d]+$", text) else ""
            raise BadCell(index, f"{text[:40]!r} is not a number{unit}")
        if len(set(found.values())) == 1:
            values[index] = next(iter(found.values()))
        elif mark or (mark is None and "." in text):
            values[index] = found[mark or "."]
        else:
            either = " or ".join(f"{value:g}" for value in found.values())
            raise BadCell(index, f"{text} could be {either}; save it with no thousands separator")
        if abs(values[index]) > LARGEST_NUMBER:
            raise BadCell(index, f"{text[:40]} is too large")
    return values


def positions(texts: Sequence[str], choices: Sequence[KnobValue], mark: str | None) -> Array:
    """Parse a column into positions among `choices`, with NaN for an empty cell.

    A name may be in any case, unless only its case tells it from another. A choice such as "none"
    is that choice, and not an empty cell. A cell that is no choice raises `BadCell`.
    """
    if isinstance(choices[0], str):
        by_text = {text: _positions_named(text, choices) for text in set(texts)}
        found = [by_text[text] for text in texts]
    else:
        # To Python true is 1, so the 0 and 1 of a gauge are found among booleans.
        by_value = {float(choice): [position] for position, choice in enumerate(choices)}
        readable = {t for t in set(texts) if t.casefold() in TRUTHS or _possible_values(t)}
        numeric = [text if text in readable else "" for text in texts]
        found = [by_value.get(value, []) for value in numbers(numeric, mark).tolist()]
    for index, (text, matches) in enumerate(zip(texts, found, strict=True)):
        if len(matches) > 1 or not (matches or text.casefold() in EMPTY):
            listed = json.dumps([choices[i] for i in matches] or choices, ensure_ascii=False)
            verdict = "could be any of" if matches else "is not one of"
            raise BadCell(index, f"{text[:40]!r} {verdict} {listed}")
    return np.array([matches[0] if matches else np.nan for matches in found], dtype=float)


def _positions_named(text: str, choices: Sequence[KnobValue]) -> list[int]:
    names = [str(choice).strip() for choice in choices]  # as cells are
    exact = [i for i, name in enumerate(names) if name == text]
    return exact or [i for i, name in enumerate(names) if name.casefold() == text.casefold()]


def seconds(texts: Sequence[str], mark: str | None) -> Array:
    """Parse a column of times into seconds since the earliest, or raise `BadCell`.

    Only differences are used, so a time with no zone is taken as UTC.
    """
    if _possible_values(texts[0]) and not _DATE_IN_DIGITS.fullmatch(texts[0]):
        times = numbers(texts, mark)
        if np.isnan(times).any():
            raise BadCell(int(np.isnan(times).argmax()), "has no time")
        step = np.median(np.diff(np.unique(times))) if np.ptp(times) else 0
        if SPREADSHEET_DAYS[0] < times[0] < SPREADSHEET_DAYS[1] and step <= 1:
            if step == 1:
                raise BadCell(0, f"is {texts[0]} in seconds or days? Write dates as 2026-01-31")
            return np.round((times - times.min()) * DAY)
        return (times - times.min()) / 1000.0 ** sum(
            times[0] > FRACTIONS_FROM * 1000**n for n in range(2)
        )

    readings = [_dates(texts, day_first) for day_first in _possible_date_orders(texts)]
    if len(readings) > 1 and (differ := np.flatnonzero(readings[0] != readings[1])).size:
        index = int(differ[0])
        raise BadCell(index, f"is {texts[index]!r} day or month first? Write dates as 2026-01-31")
    return readings[0] - readings[0].min()


def _possible_values(text: str) -> dict[str, float]:
    """Return the text's value under each decimal mark with which it is a valid number."""
    if _PLAIN_NUMBER.fullmatch(text):
        return dict.fromkeys("." if "." in text else ".,", float(text))
    text, found = text.translate(_SPACES), {}
    for point, spelling in _SPELLINGS.items():
        if spelling.fullmatch(text):
            digits = text.replace("," if point == "." else ".", "").replace(",", ".")
            found[point] = float(digits.rstrip("%")) / (100 if text.endswith("%") else 1)
    return found


def _possible_date_orders(texts: Sequence[str]) -> list[bool]:
    """Return [True] if the day comes first, [False] if not, and both if the dates do not tell."""
    dates = [(i, found) for i, text in enumerate(texts) if (found := _DAY_AND_MONTH.search(text))]
    if unclear := [i for i, date in dates if date[2] == "-" and len(date[0].split("-")[2]) < 4]:
        raise BadCell(unclear[0], "does not show which part is the year; write it as 2026-01-31")
    day_first = [i for i, date in dates if int(date[1]) > 12 or date[2] == "."]
    month_first = [i for i, date in dates if int(date[3]) > 12]
    if day_first and month_first:
        raise BadCell(
            max(day_first[0], month_first[0]), "has its day and month the other way round"
        )
    return [bool(day_first)] if day_first or month_first or not dates else [True, False]


def _dates(texts: Sequence[str], day_first: bool) -> Array:
    times = np.empty(len(texts))
    for index, text in enumerate(texts):
        if not (time := _date(text, day_first)):
            raise BadCell(index, f"{text[:40]!r} is not a time, such as 2026-01-31 09:00")
        times[index] = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        if time.year == _NO_DATE.year and index and times[index] < times[index - 1]:
            raise BadCell(index, f"{text!r} needs its full date, as the times go back here")
    return times - times[0]


def _date(text: str, day_first: bool) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if text.isdigit() and len(text) < len("20260131"):
        return None
    text = re.sub(r"(/\d{4}):", r"\1 ", text)  # as in Apache's logs
    text = re.sub(r"^(\d{8})(\d\d)$", r"\1T\2", text)
    day_first = day_first and bool(_DAY_AND_MONTH.search(text))
    with suppress(ValueError, OverflowError), warnings.catch_warnings():
        warnings.simplefilter("ignore", parser.UnknownTimezoneWarning)
        return parser.parse(text, default=_NO_DATE, dayfirst=day_first)
    return None
