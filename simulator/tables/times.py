"""Times, as people spell them. What could mean two things is refused."""

import re

import numpy as np
import pandas as pd
from pandas import Series

from simulator.tables import cells
from simulator.tables.cells import refuse

NAME = re.compile(r"_?(time|time.?stamp|date.?time|date|ts)( *\((s|ms|utc|gmt)\))?", re.IGNORECASE)
CLOCK = re.compile(r"(?<![\w.])\d\d?:\d\d\b")
DATE = re.compile(
    r"^\d{1,4}([/.-])\w{1,9}\1\d{1,4}(?![\d.])|^\d{8}T\d|^(\d\d? \w{3,9}|\w{3,9} \d\d?,) \d{4}"
)
DATE_IN_DIGITS = re.compile(r"20[0-3]\d[01]\d[0-3]\d(\d\d){0,3}")
DAY_AND_MONTH = r"(?<![\d:/.-])(\d\d?)([/.-])(\d\d?)\2(\d{2,4})\b"
# What pandas does not take: Apache's colon, a zone's letters, a bare hour, and no date at all.
RESPELT = {
    r"(/\d{4}):": r"\1 ",
    r"(?<=:\d\d| [AP]M) [A-Z]{3,5}(?=$|[-+]| \d{4})": "",
    r"^(\d{8})(\d\d)$": r"\1T\2",
    r"^(?=\d\d?:[\d:.,]+ ?([AaPp][Mm])?$)": "0001-01-01 ",
}
FRACTIONS_FROM = 1e11  # a larger number counts parts of a second since 1970
SPREADSHEET_DAYS = (36_526, 73_051)  # the years 2000 to 2099
CURE = "write dates as 2026-01-31 09:00"


def looks_like_one(text: str) -> bool:
    """Return whether the text is a date or a time of day. A plain number does not count."""
    return bool(DATE.search(text) or CLOCK.search(text))


def seconds(texts: Series, marks_of_file: cells.MarksOfFile) -> Series:
    """Return seconds since the earliest. Only differences are used, so no zone is taken as UTC."""
    first = texts.iloc[0]
    if looks_like_one(first) or DATE_IN_DIGITS.fullmatch(first) or not cells.NUMBER.match(first):
        return _from_dates(texts)
    numbers, unit = cells.numbers(texts, marks_of_file)
    refuse(texts, numbers.isna() | (unit not in ("", "s")), "is not a time")
    elapsed, step = numbers - numbers.min(), Series(np.unique(numbers)).diff().median()
    if numbers.between(*SPREADSHEET_DAYS).all() and step <= 1:
        refuse(texts, numbers.notna() & (step == 1), f"could be seconds or days; {CURE}")
        return (elapsed * 86_400).round()
    parts = 1000 ** sum(numbers.max() > FRACTIONS_FROM * 1000**n for n in range(3))
    return (elapsed / parts).round(6)


def _from_dates(texts: Series) -> Series:
    first, mark, second, year = (part for _, part in texts.str.extract(DAY_AND_MONTH).items())
    refuse(texts, (mark == "-") & (year.str.len() < 4), f"hides which part is the year; {CURE}")
    is_day_first = (first.astype(float) > 12) | (mark == ".")
    is_month_first = second.astype(float) > 12
    is_mixed = is_day_first.cummax() & is_month_first.cummax()
    refuse(texts, is_mixed, "has its day and month the other way round")

    seconds = _parsed(texts, day_first=bool(is_day_first.any()))
    if mark.notna().any() and not (is_day_first | is_month_first).any():
        differs = seconds != _parsed(texts, day_first=True)
        refuse(texts, differs, f"could have the day or month first; {CURE}")
    return seconds - seconds.min()


def _parsed(texts: Series, day_first: bool) -> Series:
    def as_iso(date: re.Match[str]) -> str:
        day, month = date.group(1, 3) if day_first else date.group(3, 1)
        return f"{date[4] if len(date[4]) > 2 else '20' + date[4]}-{month}-{day}"

    needed = {old: new for old, new in RESPELT.items() if re.search(old, texts.iloc[0])}
    spelt = texts.replace(needed, regex=True).str.replace(DAY_AND_MONTH, as_iso, regex=True)
    spelt = spelt.where(spelt.str.contains(r"\d\D+\d|\d{8}"))  # pandas would take "now" and "2026"
    times = pd.to_datetime(spelt, format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        times = pd.to_datetime(spelt, format="mixed", utc=True, errors="coerce")  # much slower
    refuse(texts, times.isna(), "is not a time, such as 2026-01-31 09:00")
    seconds = (times - times.iloc[0]).dt.total_seconds()
    goes_back = (times.dt.year == 1) & (seconds.diff() < 0)
    refuse(texts, goes_back, "needs its full date, as the times go back here")
    return seconds
