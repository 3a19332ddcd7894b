"""The answer to a request that is shed. Apache opens its file once for each, which counts them."""

import logging

from sidecar.apache.flags.files import Leases
from sidecar.apache.flags.paths import BUSY_FILE
from sidecar.files import write_atomically
from sidecar.openings import Openings

log = logging.getLogger(__name__)

ANSWER = b"""\
Status: 503 Service Unavailable
Retry-After: 5
Cache-Control: no-store
Content-Type: text/html; charset=utf-8

<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>Busy</title>
<h1>This site is very busy</h1>
<p>Please try again in a few seconds.
"""


class BusyPage:
    def __init__(self, leases: Leases) -> None:
        self._leases, self._file = leases, leases.folder / BUSY_FILE
        self._openings: Openings | None = None

    def put_in_place(self) -> None:
        if self._file.exists():
            return
        self.close()
        self._leases.make_folder()
        write_atomically(self._file, ANSWER)
        self._file.chmod(0o644)
        try:
            self._openings = Openings(self._file)
        except OSError as error:
            log.warning("shed requests will be counted as answers: %s", error)

    def take_count(self) -> int:
        """How many were sent since the last call."""
        return self._openings.take() if self._openings else 0

    def close(self) -> None:
        if self._openings:
            self._openings.close()
        self._openings = None
