"""Times, as people spell them. What could mean two things is refused."""

import re
from functools import reduce

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from simulator.tables import cells
from simulator.tables.cells import refuse

NAME = re.compile(r"_?(time|time.?stamp|date.?time|date|ts)( *\((s|ms|utc|gmt)\))?", re.IGNORECASE)
CLOCK = re.compile(r"(?<![\w.])\d\d?:\d\d\b")
DATE = re.compile(
    r"^\d{1,4}([/.-])\w{1,9}\1\d{1,4}(?![\d.])|^\d{8}T\d|^(\d\d? \w{3,9}|\w{3,9} \d\d?,) \d{4}"
)
DATE_IN_DIGITS = re.compile(r"20[0-3]\d[01]\d[0-3]\d(\d\d){0,3}")
DAY_AND_MONTH = r"(?<![\d:/.-])(\d\d?[/.-]\d\d?[/.-]\d{2,4})(?!\d)"
ORDERS = {  # pandas' own `dayfirst` is only a hint, which it drops for any cell that does not fit
    "the day first": ["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y", "%d.%m.%Y", "%d.%m.%y"],
    "the month first": ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y"],
    "the year first": ["%y-%m-%d"],
}
RESPELT = {  # what pandas does not take, or would guess
    r"(/\d{4}):": r"\1 ",  # Apache's colon
    r"(?<=:\d\d| [AP]M) [A-Z]{3,5}(?=$|[-+]| \d{4})": "",  # a zone's letters
    r"^(\d\d?\.) (\d\d?\.) ": r"\1\2",  # spaces after the dots
    r"^(\d{8})(\d\d)$": r"\1T\2",  # an hour with no minutes
    r"^(\d\d?([/.-])\d\d?)\.? (?=\d\d?:)": r"\1\g<2>0001 ",  # no year
    r"^(?=\d\d?:[\d:.,]+ ?([AaPp][Mm])?$)": "0001-01-01 ",  # no date
}
EPOCH = pd.Timestamp("1970-01-01")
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
    """A date such as 01/02/2026 is read apart, under each order, and added to its time of day."""
    needed = {old: new for old, new in RESPELT.items() if re.search(old, texts.iloc[0])}
    spelt = texts.replace(needed, regex=True)
    dates = spelt.str.extract(DAY_AND_MONTH, expand=False)
    rest = _parsed(spelt.str.replace(DAY_AND_MONTH, str(EPOCH.date()), regex=True))
    readings = DataFrame({order: rest + _since_1970(dates, ORDERS[order]) for order in ORDERS})
    elapsed = cells.agreed(texts, readings - readings.min(), "a time", CURE).dt.total_seconds()
    has_no_year = readings.min(axis=1).dt.year == 1
    refuse(texts, has_no_year & (elapsed.diff() < 0), "needs its full date, as times go back here")
    return elapsed


def _since_1970(dates: Series, formats: list[str]) -> Series:
    """Return how long after 1970 each date is: zero if there is none, NaT if no format fits."""
    tries = [pd.to_datetime(dates, format=f, errors="coerce").dt.as_unit("us") for f in formats]
    return reduce(Series.fillna, tries).mask(dates.isna(), EPOCH) - EPOCH


def _parsed(texts: Series) -> Series:
    # pandas would take "now" and "2026", and read past a NUL.
    texts = texts.where(texts.str.contains(r"\d\D+\d|\d{8}") & ~texts.str.contains("\0"))
    times = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        times = pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")  # much slower
    return times.dt.tz_localize(None).dt.as_unit("us")
