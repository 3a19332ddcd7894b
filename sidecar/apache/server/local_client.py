"""The sidecar's own requests to Apache. Each needs a free worker."""

from collections.abc import Sequence

import httpx

from sidecar.sockets import Listener

TIMEOUT_SECONDS = 1.0
LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "127.0.0.1"}
USER_AGENT = "trimtab-sidecar"


class LocalClient:
    """Sends requests to Apache's own listeners, and keeps no connection open.

    It counts those that were answered, so that they can be left out of the measured load.
    """

    def __init__(self) -> None:
        self.origins: list[httpx.URL] = []
        self.answered = 0  # Apache counts these among its accesses
        # No idle connection, which would hold a worker. No certificate names a loopback address.
        self._http = httpx.Client(
            timeout=TIMEOUT_SECONDS,
            limits=httpx.Limits(max_keepalive_connections=0),
            headers={"User-Agent": USER_AGENT},
            verify=False,
            trust_env=False,
        )

    def aim_at(self, listeners: Sequence[Listener], has_tls: bool) -> None:
        self.origins = [
            httpx.URL(
                scheme=scheme, host=LOOPBACK_FOR.get(each.address, each.address), port=each.port
            )
            for scheme in (["http", "https"] if has_tls else ["http"])
            for each in listeners
        ]

    def get(self, url: httpx.URL) -> httpx.Response:
        response = self._http.get(url)
        self.answered += 1
        return response

    def is_answered(self) -> bool:
        """Return whether Apache answers `OPTIONS *`, which runs none of a site's code or rules."""
        for origin in self.origins:
            try:
                self._http.options(origin, extensions={"target": b"*"})
            except httpx.TimeoutException:
                return False
            except httpx.HTTPError:
                continue
            self.answered += 1
            return True
        return False
