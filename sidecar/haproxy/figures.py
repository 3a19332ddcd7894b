"""What happened between two rows of `show stat`."""

import math
from typing import NamedTuple

from sidecar.haproxy.runtime import Row

# HAProxy's times are a plain mean of a server's first requests, up to this many, and from then on
# a moving average in which each request has the weight of one in this many (TIME_STATS_SAMPLES).
WINDOW = 512
ANSWERS = ("hrsp_1xx", "hrsp_2xx", "hrsp_3xx", "hrsp_4xx", "hrsp_5xx", "hrsp_other")


class Served(NamedTuple):
    in_time: float  # requests; an estimate
    in_flight: float  # at the server, at the busier end of the period or on average
    answer_time: float  # the mean in seconds, without the queue; infinite if none came


def number(row: Row, column: str) -> int:
    return int(row.get(column) or 0)


def finished(before: Row, after: Row) -> int:
    """A backend's requests that came to any end."""
    return _rise(before, after, "stot") - _rise(before, after, "scur")


def went_back(before: Row, after: Row) -> bool:
    """As after `clear counters all`."""
    return any(_rise(before, after, column) < 0 for column in ("stot", *ANSWERS))


def served(before: Row, after: Row, seconds: float, deadline: float) -> Served:
    earlier, answers = _answers(before), _answers(after) - _answers(before)
    at_ends = max(number(before, "scur"), number(after, "scur"))
    if not answers:
        return Served(0, at_ends, math.inf)
    queued, connecting, responding = (
        _mean_of_latest(number(before, column), earlier, number(after, column), answers) / 1000
        for column in ("qtime", "ctime", "rtime")
    )
    good = max(answers - _rise(before, after, "hrsp_5xx"), 0)
    # Only the mean is known, so the times are taken to be exponential.
    latency = queued + connecting + responding
    share = -math.expm1(-deadline / latency) if latency else 1.0
    at_server = connecting + responding
    return Served(good * share, max(at_ends, answers / seconds * at_server), at_server)


def _mean_of_latest(before: float, earlier: int, after: float, latest: int) -> float:
    """Undoes the averaging, which on a quiet server would lag by many periods."""
    kept = (1 - 1 / WINDOW) ** min(latest, max(earlier + latest - WINDOW, 0))
    old_weight = kept * min(earlier, WINDOW) / min(earlier + latest, WINDOW)
    return max((after - old_weight * before) / (1 - old_weight), 0)


def _answers(row: Row) -> int:
    return sum(number(row, column) for column in ANSWERS)


def _rise(before: Row, after: Row, column: str) -> int:
    return number(after, column) - number(before, column)
