"""Asks Apache itself whether it sees the flags, and what its clock says."""

import calendar
import logging
import math
import re
import time

import httpx

from sidecar.apache.flags.files import CLOCK_FORMAT, FlagFiles
from sidecar.apache.flags.paths import PROBE_PATH
from sidecar.apache.server.local_client import LocalClient
from sidecar.apache.server.running import Server

log = logging.getLogger(__name__)

ZONE_STEP = 15 * 60  # seconds; time zones differ by multiples of this
# Apache's time zone may change its clocks when the sidecar's does not, so it is asked this often.
PROBE_SECONDS = 60


class FlagProber:
    """Checks that Apache sees the flags, after each reload and every PROBE_SECONDS.

    It logs a warning if not, and saves the offset of Apache's time zone in the state file.
    """

    def __init__(self, server: Server, flag_files: FlagFiles) -> None:
        self._server, self._flag_files = server, flag_files
        self._answered_at, self._loaded_at = -math.inf, 0

    def probe_if_due(self) -> None:
        server, flag_files = self._server, self._flag_files
        is_fresh = time.monotonic() - self._answered_at < PROBE_SECONDS
        if is_fresh and self._loaded_at == server.loaded_at:
            return
        if (is_seen := sees_flags(server.client, flag_files)) is None:
            return
        self._answered_at, self._loaded_at = time.monotonic(), server.loaded_at
        if not is_seen:
            log.warning(
                "Apache does not see the flags in %s, so no reflex works", flag_files.folder
            )
        if server.managed.state.clock_skew != flag_files.clock_skew:
            server.managed.state.clock_skew = flag_files.clock_skew
            server.managed.save_state()


def sees_flags(client: LocalClient, flag_files: FlagFiles) -> bool | None:
    """Raise a test flag, and return whether Apache saw it, or None if Apache did not say.

    It also sets `flag_files` to Apache's time zone, as the files are named after Apache's clock.
    """
    for _ in range(2):  # the first time, they may have gone by another time zone
        with flag_files.holding("probe", "probe"):
            answer = _ask(client)
        if not answer:
            return None
        apaches = calendar.timegm(time.strptime(answer[1], CLOCK_FORMAT))
        ahead = apaches - calendar.timegm(time.localtime())
        flag_files.clock_skew = round(ahead / ZONE_STEP) * ZONE_STEP
        if answer[2] == "up":
            return True
    return False


def _ask(client: LocalClient) -> re.Match[str] | None:
    for origin in client.origins:
        try:
            page = client.get(origin.copy_with(path=PROBE_PATH)).text
        except httpx.TimeoutException:
            return None
        except httpx.HTTPError:
            continue
        if answer := re.fullmatch(r"(\d{14}) (up|down)", page):
            return answer
    return None
