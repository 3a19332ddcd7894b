"""What happened between two rows of `show stat`."""

import math
from typing import NamedTuple

from sidecar.haproxy.runtime import Row

# HAProxy's times are a plain mean of a server's first requests, up to this many, and from then on
# a moving average in which each request has the weight of one in this many (TIME_STATS_SAMPLES).
WINDOW = 512
ANSWERS = ("hrsp_1xx", "hrsp_2xx", "hrsp_3xx", "hrsp_4xx", "hrsp_5xx", "hrsp_other")


class Served(NamedTuple):
    sent: int
    good: int  # answers that were no 5xx
    in_time: float  # how many of those; an estimate
    answer_time: float  # the mean in seconds, without the queue; infinite if none came
    running: int  # at the server, at the end of the period
    in_flight: float  # the most of that, of the same at its start, and of its mean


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
    sent, running = _rise(before, after, "stot"), number(after, "scur")
    at_ends = max(number(before, "scur"), running)
    if not answers:
        return Served(sent, 0, 0, math.inf, running, at_ends)
    queued, connecting, responding = (
        _mean_of_latest(number(before, column), earlier, number(after, column), answers) / 1000
        for column in ("qtime", "ctime", "rtime")
    )
    good = max(answers - _rise(before, after, "hrsp_5xx"), 0)
    # Only the mean is known, so the times are taken to be exponential.
    latency = queued + connecting + responding
    share = -math.expm1(-deadline / latency) if latency else 1.0
    at_server = connecting + responding
    in_flight = max(at_ends, answers / seconds * at_server)
    return Served(sent, good, good * share, at_server, running, in_flight)


def _mean_of_latest(before: float, earlier: int, after: float, latest: int) -> float:
    """Undoes the averaging, which on a quiet server would lag by many periods."""
    kept = (1 - 1 / WINDOW) ** min(latest, max(earlier + latest - WINDOW, 0))
    old_weight = kept * min(earlier, WINDOW) / min(earlier + latest, WINDOW)
    return max((after - old_weight * before) / (1 - old_weight), 0)


def _answers(row: Row) -> int:
    return sum(number(row, column) for column in ANSWERS)


def _rise(before: Row, after: Row, column: str) -> int:
    return number(after, column) - number(before, column)
