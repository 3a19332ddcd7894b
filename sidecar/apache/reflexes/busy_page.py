"""The answer to a request that is shed. Apache opens its file once for each, which counts them."""

import logging

from sidecar.apache.flags.files import FlagFiles
from sidecar.apache.flags.paths import BUSY_FILE
from sidecar.files import write_atomically
from sidecar.open_counter import OpenCounter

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
    """Writes the file of the 503 page, and counts how often Apache sends it."""

    def __init__(self, flag_files: FlagFiles) -> None:
        self._flag_files, self._file = flag_files, flag_files.folder / BUSY_FILE
        self._open_counter: OpenCounter | None = None

    def put_in_place(self) -> None:
        if self._file.exists():
            return
        self.close()
        self._flag_files.make_folder()
        write_atomically(self._file, ANSWER)
        self._file.chmod(0o644)
        try:
            self._open_counter = OpenCounter(self._file)
        except OSError as error:
            log.warning("shed requests will be counted as answers: %s", error)

    def take_count(self) -> int:
        """Return how many times the page was sent since the last call."""
        return self._open_counter.take() if self._open_counter else 0

    def close(self) -> None:
        if self._open_counter:
            self._open_counter.close()
        self._open_counter = None
