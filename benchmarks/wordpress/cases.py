"""Who visits the site, and when. Rates follow its capacity, in pages a second."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.apache.crowd import Stream
from benchmarks.wordpress.site import PAGES

CALM_LOAD, RUSH_LOAD = 0.4, 1.6
CALM_SECONDS, RUSH_SECONDS = 20, 50
PATIENT = 60  # seconds
SLOW_RATE, SLOW_SECONDS = 8, 80
HOMEWARD_SECONDS = 70  # long enough for a raised limit to go back
LOW_CEILING = 200  # MiB: about what a large raise takes


class Case(NamedTuple):
    title: str
    streams: Callable[[float], list[Stream]]
    # Seconds after the first visitor. With 0 it is ready by then, and with None there is none.
    sidecar_starts: float | None = 0
    follows_advice: bool = False
    memory_ceiling: int | None = None  # MiB


def rush(capacity: float, start: float = 0, seconds: float = RUSH_SECONDS) -> list[Stream]:
    begins, ends = start + CALM_SECONDS, start + CALM_SECONDS + seconds
    return [
        Stream("before", start, CALM_SECONDS, CALM_LOAD * capacity, PAGES),
        Stream("rush", begins, seconds, RUSH_LOAD * capacity, PAGES),
        Stream("after", ends, CALM_SECONDS, CALM_LOAD * capacity, PAGES),
    ]


def second_rush(capacity: float) -> list[Stream]:
    """After a reload, as the sidecar's first, prefork starts its next ten workers slowly."""
    first = Stream("first rush", 0, 25, RUSH_LOAD * capacity, PAGES)
    between = Stream("between", 25, 20, CALM_LOAD * capacity, PAGES)
    return [first, between, *rush(capacity, start=45)]


def slow_service(capacity: float) -> list[Stream]:
    waiting, ends = [f"{page}?wait=1.5" for page in PAGES], CALM_SECONDS + SLOW_SECONDS
    return [
        Stream("before", 0, CALM_SECONDS, CALM_LOAD * capacity, PAGES),
        Stream("slow", CALM_SECONDS, SLOW_SECONDS, SLOW_RATE, waiting),
        Stream("after", ends, HOMEWARD_SECONDS, CALM_LOAD * capacity, PAGES),
    ]


def harmless(capacity: float) -> list[Stream]:
    """Each burst brings ten seconds of work, and health checks go on throughout."""
    return [
        Stream("patient burst", 2, 2, 5 * capacity, PAGES, PATIENT),
        Stream("half-closed burst", 20, 2, 5 * capacity, PAGES, PATIENT, "half-closes"),
        Stream("slow outside service", 40, 20, 1, ["/?wait=1.5"]),
        Stream("pages beside it", 40, 20, CALM_LOAD * capacity, PAGES),
        Stream("TCP checks", 0, 60, 5, habit="only connects"),
        Stream("impatient checks", 0, 60, 0.5, ["/"], patience=1),
    ]


CASES = {
    "stock": Case("Debian's settings", rush, sidecar_starts=None),
    "advice": Case("The usual advice", rush, sidecar_starts=None, follows_advice=True),
    "trimtab": Case("Trimtab", rush),
    "long": Case("Trimtab, in a rush of 150 s", partial(rush, seconds=150)),
    "again": Case("Trimtab, in a second rush", second_rush),
    "late": Case("Trimtab, started 15 s into the rush", rush, CALM_SECONDS + 15),
    "advised": Case("Trimtab, after the usual advice", rush, follows_advice=True),
    "slow-stock": Case("Debian's settings", slow_service, sidecar_starts=None),
    "slow-advice": Case("The usual advice", slow_service, None, follows_advice=True),
    "slow": Case("Trimtab", slow_service),
    "slow-ceiling": Case(
        f"Trimtab, under {LOW_CEILING} MiB", slow_service, memory_ceiling=LOW_CEILING
    ),
    "harmless": Case("Trimtab, with no overload", harmless),
}
