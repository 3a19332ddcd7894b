"""Calls to a running service, for the commands and the simulator."""

import ssl
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx

TIMEOUT_SECONDS = 60  # longer than the slowest replan
LARGEST_PAGE = 1000


class ServiceError(Exception):
    """A call to the service failed. `status` is its HTTP status, if the service refused it."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def connect(url: str, token: str | None = None) -> httpx.Client:
    try:
        return httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=TIMEOUT_SECONDS,
            verify=httpx.URL(url).scheme == "https" and ssl.create_default_context(),
            trust_env=False,  # a proxy for the internet is no way to the service
        )
    except httpx.InvalidURL as error:
        raise ServiceError(f"--service: {error}") from None


class Remote:
    """A client of a running service. It returns parsed JSON, or raises `ServiceError`."""

    def __init__(self, http: httpx.Client) -> None:
        self.http = http

    def call(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        url = self.http.base_url.copy_with(userinfo=b"")
        try:
            response = self.http.request(method, path, json=body, params=query)
        except httpx.HTTPError as error:
            raise ServiceError(f"no answer from {url} ({error})") from None
        except ValueError:
            raise ServiceError("a number must be finite") from None
        try:
            answer = response.json() if response.content else None
        except ValueError:
            raise ServiceError(f"{url} answered {response.status_code}, not in JSON") from None
        if not response.is_success:
            detail = answer.get("detail") if isinstance(answer, dict) else None
            status = response.status_code
            raise ServiceError(detail or f"{url} answered {status}", status)
        return answer

    def call_about(
        self, name: str, method: str, rest: str = "", body: object = None, **query: Any
    ) -> Any:
        """Call the path `rest` under the controller of this name."""
        return self.call(method, f"{_path_of(name)}{rest}", body, **query)

    def events(self, name: str) -> Iterator[Any]:
        """Yield the pages of a controller's log, oldest first."""
        return self.pages(f"{_path_of(name)}/events")

    def pages(self, path: str) -> Iterator[Any]:
        """Yield every page of a list, following `next`."""
        page = self.call("GET", path, limit=LARGEST_PAGE)
        yield page
        while page["next"] is not None:
            page = self.call("GET", path, limit=LARGEST_PAGE, after=page["next"])
            yield page


def _path_of(name: str) -> str:
    return f"/v1/controllers/{quote(name, safe='')}"
