"""Adds up what the guard and shedding have really done."""

from contextlib import suppress

from sidecar.apache.flags import flag_directives
from sidecar.apache.flags.files import FlagFiles
from sidecar.apache.server.config import Config
from sidecar.apache.server.running import Server


class ReflexTally:
    """Counts from one request to the next, through reloads, which a period's readings leave out.

    A flag does nothing until Apache has loaded the directives that heed it.
    """

    def __init__(self, server: Server, flag_files: FlagFiles | None) -> None:
        self._server, self._flag_files = server, flag_files
        self._config: Config | None = None
        self._can_guard = self._can_shed = False
        self._guard_seconds = self._shedding_seconds = 0.0
        self._shed = 0

    def add_time(self, seconds: float, is_guarding: bool, is_shedding: bool) -> None:
        if self._flag_files and self._config is not self._server.config:
            with suppress(OSError):
                config, text = self._server.config, self._server.managed_text
                self._can_guard = flag_directives.folder_in(text) == self._flag_files.folder
                self._can_shed = self._can_guard and flag_directives.sheds_in(text)
                self._config = config
        self._guard_seconds += seconds * (is_guarding and self._can_guard)
        self._shedding_seconds += seconds * (is_shedding and self._can_shed)

    def add_shed(self, count: int) -> None:
        self._shed += count

    def take(self) -> dict[str, float]:
        done = {
            "guard_seconds": self._guard_seconds,
            "shedding_seconds": self._shedding_seconds,
            "shed": self._shed,
        }
        self._guard_seconds = self._shedding_seconds = self._shed = 0
        return done
