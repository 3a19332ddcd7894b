"""mod_status. It needs a free worker, so it is silent just when the server is in trouble."""

import re
from typing import NamedTuple

import httpx

from sidecar.apache.config import Config
from sidecar.errors import Problem
from sidecar.sockets import Listener

TIMEOUT_SECONDS = 1.0
LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "127.0.0.1"}
REMEDY = (
    "enable mod_status for this machine (<Location /server-status> with SetHandler server-status "
    "and Require local; on Debian, a2enmod status), or give its address with --status-url"
)


class Status(NamedTuple):
    generation: int | None
    accesses: int | None
    busy: int
    scoreboard: str

    @classmethod
    def parse(cls, page: str) -> "Status":
        def number(name: str) -> int | None:
            found = re.search(rf"^{name}: *(\d+)\s*$", page, re.MULTILINE)
            return int(found[1]) if found else None

        scoreboard = re.search(r"^Scoreboard: *(\S+)", page, re.MULTILINE)
        busy = number("BusyWorkers")
        if busy is None or not scoreboard:
            raise ValueError("not the machine-readable status page")
        return cls(
            number("ParentServerConfigGeneration"),
            number("Total Accesses"),
            busy,
            scoreboard[1],
        )


class StatusPage:
    def __init__(self, urls: list[str]) -> None:
        self.urls = urls
        # No idle connection, which would hold a worker. No certificate names a loopback address.
        self._http = httpx.Client(
            timeout=TIMEOUT_SECONDS,
            limits=httpx.Limits(max_keepalive_connections=0),
            headers={"User-Agent": "trimtab-sidecar"},
            verify=False,
            trust_env=False,
        )

    @staticmethod
    def candidates(config: Config, listeners: list[Listener]) -> list[str]:
        hosts = [(LOOPBACK_FOR.get(each.address, each.address), each.port) for each in listeners]
        return [
            str(httpx.URL(scheme=scheme, host=host, port=port, path=path))
            for scheme in (["http", "https"] if "ssl" in config.modules else ["http"])
            for host, port in hosts
            for path in config.status_paths
            if path.startswith("/")
        ]

    def read(self) -> Status | None:
        """None if the server is too busy to answer. A wrong answer is a `Problem`."""
        faults = []
        for url in self.urls:
            try:
                response = self._get(url)
                status = Status.parse(response.text) if response.is_success else None
            except httpx.TimeoutException:
                return None
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                faults.append(f"{url} failed ({error})")
            except ValueError:
                faults.append(f"{url} gave another page than Apache's status, such as HTML")
            else:
                if status:
                    self.urls = [url]
                    return status
                faults.append(f"{url} answered {response.status_code}")
        raise Problem(f"{faults[0] if faults else 'the config has no status page'}: {REMEDY}")

    def try_read(self) -> Status | None:
        try:
            return self.read()
        except Problem:
            return None

    def offers_keep_alive(self) -> bool:
        """False also if it does not answer."""
        try:
            return "close" not in self._get(self.urls[0]).headers.get("connection", "").lower()
        except (httpx.HTTPError, IndexError):
            return False

    def pids(self) -> dict[int, int]:
        """By slot, for those that have served. Only the page for people has them."""
        try:
            page = self._get(self.urls[0], query=None).text
        except (httpx.HTTPError, IndexError):
            return {}
        rows = re.findall(r"<tr><td><b>(\d+)-\d+</b></td><td>(\d+)</td>", page)
        return {int(slot): int(pid) for slot, pid in rows}

    def _get(self, url: str, query: bytes | None = b"auto") -> httpx.Response:
        return self._http.get(httpx.URL(url).copy_with(query=query))
