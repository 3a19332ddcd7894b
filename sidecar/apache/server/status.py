"""mod_status, for where the scoreboard itself cannot be read.

It needs a free worker, so it is silent just when the server is in trouble.
"""

import re
from typing import NamedTuple


class Status(NamedTuple):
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
