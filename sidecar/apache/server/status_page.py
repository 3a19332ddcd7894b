"""Reads mod_status, which stands in where the scoreboard itself cannot be read.

It needs a free worker, so it is silent just when the server is in trouble.
"""

import re
from collections.abc import Callable, Collection, Sequence

import httpx

from sidecar.apache.server.local_client import LocalClient
from sidecar.apache.server.status import Status
from sidecar.errors import Problem

REMEDY = (
    "let the sidecar read Apache's scoreboard (as root, with the capability SYS_PTRACE), or enable "
    "mod_status for this machine (<Location /server-status> with SetHandler server-status and "
    "Require local, and no rewrite rule or proxy for that path), or give its --status-url"
)


class StatusPage:
    """Finds and reads the status page, and makes sure that it is this Apache's.

    It uses the URL that the operator gave, or else tries each one that the config suggests.
    """

    def __init__(
        self, client: LocalClient, url: str | None, worker_pids: Callable[[], Collection[int]]
    ) -> None:
        self._client, self._worker_pids = client, worker_pids
        try:
            self._given = [httpx.URL(url)] if url else []
        except httpx.InvalidURL:  # its message may quote the password
            raise Problem("--status-url is not a URL; percent-encode any password in it") from None
        self._urls, self._is_ours = self._given, False

    def aim_at(self, status_paths: Sequence[str]) -> None:
        paths = [path for path in status_paths if path.startswith("/")]
        found = [origin.copy_with(path=path) for origin in self._client.origins for path in paths]
        self._urls, self._is_ours = self._given or found, False

    @property
    def address(self) -> str:
        return _without_password(self._urls[0])

    def read(self) -> Status | None:
        """Return the status, or None if Apache is too busy. Raise `Problem` at a wrong answer."""
        faults = []
        for url in self._urls:
            try:
                status = self._read(url)
            except httpx.TimeoutException:
                return None
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                faults.append(f"{_without_password(url)} failed ({type(error).__name__})")
            except Problem as fault:
                faults.append(f"{_without_password(url)} {fault}")
            else:
                self._urls, self._is_ours = [url], True
                # Less the worker that was serving the sidecar.
                scoreboard = status.scoreboard.replace("W", "_", 1)
                return status._replace(busy=status.busy - 1, scoreboard=scoreboard)
        raise Problem(f"{faults[0] if faults else 'the config has no status page'}: {REMEDY}")

    def pids(self) -> dict[int, int]:
        """Return the pid in each slot that has served. Only the HTML page lists them."""
        try:
            page = self._client.get(self._urls[0].copy_with(query=None)).text
        except (httpx.HTTPError, IndexError):
            return {}
        rows = re.findall(r"<tr><td><b>(\d+)-\d+</b></td><td>(\d+)</td>", page)
        return {int(slot): int(pid) for slot, pid in rows}

    def _read(self, url: httpx.URL) -> Status:
        page_for_people = "" if self._is_ours else self._client.get(url.copy_with(query=None)).text
        response = self._client.get(url.copy_with(query=b"auto"))
        if not response.is_success:
            raise Problem(f"answered {response.status_code}")
        try:
            status = Status.parse(response.text)
        except ValueError:
            raise Problem("gave another page than Apache's status, such as HTML") from None
        listed = set(map(int, re.findall(r"(?:<td>|   )(\d+)(?:</td>| in state)", page_for_people)))
        if not self._is_ours and listed.isdisjoint(self._worker_pids()):
            raise Problem("is the status of another Apache, as happens behind ProxyPass /")
        return status


def _without_password(url: httpx.URL) -> str:
    """Drop everything before an @, as an unescaped password may parse as a port and a path."""
    return re.sub(r"^(\w+://)?.*@", r"\1", str(url))
