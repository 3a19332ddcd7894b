"""Asks Apache itself whether it sees the flags, and what its clock says."""

import calendar
import re
import time

import httpx

from sidecar.apache.flag_directives import PROBE_PATH
from sidecar.apache.leases import CLOCK_FORMAT, Leases
from sidecar.apache.local_client import LocalClient

ZONE_STEP = 15 * 60  # seconds; time zones differ by multiples of this


def sees_flags(client: LocalClient, leases: Leases) -> bool | None:
    """None if Apache gave no answer of the probe's. It also sets the leases by Apache's clock."""
    for _ in range(2):  # the first time, they may have gone by another time zone
        with leases.holding("probe", "probe"):
            answer = _ask(client)
        if not answer:
            return None
        apaches = calendar.timegm(time.strptime(answer[1], CLOCK_FORMAT))
        ahead = apaches - calendar.timegm(time.localtime())
        leases.clock_skew = round(ahead / ZONE_STEP) * ZONE_STEP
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
