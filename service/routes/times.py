"""The parameters `since` and `until`."""

import math
import re
import time
from datetime import datetime
from typing import Annotated, NamedTuple

from fastapi import Query

from controllers.shapes import Invalid

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
LATEST = 2.5e11  # in the year 9892: a later time could not be written in every zone
SPELLING = "an ISO time such as 2027-01-31T03:00:00Z, or a span back from now such as 90m or 7d"

Since = Annotated[str | None, Query(max_length=64, description=f"Included: {SPELLING}.")]
Until = Annotated[str | None, Query(max_length=64, description="Not included; as `since`.")]


class TimeRange(NamedTuple):
    """In seconds since 1970: since <= time < until."""

    since: float = -math.inf
    until: float = math.inf


def time_range(since: str | None, until: str | None) -> TimeRange | None:
    """Return the range that two parameters give, or None if there are neither."""
    now, texts = time.time(), {"since": since, "until": until}
    ends = {name: _moment(text, name, now) for name, text in texts.items() if text is not None}
    if (wanted := TimeRange(**ends)).since >= wanted.until:
        raise Invalid("since", "must be before until")
    return wanted if ends else None


def closed_range(since: str | None, until: str | None, usual_span: str) -> TimeRange:
    """As `time_range`, but it ends now and is `usual_span` long, unless the parameters say."""
    wanted, now = time_range(since, until) or TimeRange(), time.time()
    end = now if until is None else wanted.until
    start = _moment(usual_span, "since", end) if since is None else wanted.since
    if start >= end:
        raise Invalid("since", "must be before until, which is now unless it is given")
    return TimeRange(start, end)


def _moment(text: str, name: str, now: float) -> float:
    if span := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhdw])", text):
        return max(now - float(span[1]) * UNITS[span[2]], 0)
    try:
        # An offset's + that was not escaped arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d)", r"\1+", text))
    except ValueError:
        raise Invalid(name, f"must be {SPELLING}") from None
    if moment.tzinfo is None:
        raise Invalid(name, "has no time zone; add Z for UTC, or an offset such as +01:00")
    return min(max(moment.timestamp(), 0), LATEST)
