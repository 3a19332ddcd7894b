"""The state of Apache's workers, in the form that mod_status reports."""

import re
from typing import NamedTuple


class Status(NamedTuple):
    """The number of requests so far, the number of busy workers, and a letter for each slot.

    `accesses` and `seconds` are None where Apache does not count them.
    """

    accesses: int | None
    busy: int
    scoreboard: str
    seconds: float | None = None  # that all the accesses took

    @classmethod
    def parse(cls, page: str) -> "Status":
        def number(name: str) -> int | None:
            found = re.search(rf"^{name}: *(\d+)\s*$", page, re.MULTILINE)
            return int(found[1]) if found else None

        scoreboard = re.search(r"^Scoreboard: *(\S+)", page, re.MULTILINE)
        busy, milliseconds = number("BusyWorkers"), number("Total Duration")
        if busy is None or not scoreboard:
            raise ValueError("not the machine-readable status page")
        return cls(
            number("Total Accesses"),
            busy,
            scoreboard[1],
            None if milliseconds is None else milliseconds / 1000,
        )
