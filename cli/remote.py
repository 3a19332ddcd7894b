"""Calls to a running service."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from cli.output import plain_errors

TIMEOUT_SECONDS = 60  # longer than the slowest replan
LARGEST_PAGE = 1000


class ServiceError(Exception):
    pass


class Remote:
    def __init__(self, url: str, token: str | None) -> None:
        import httpx

        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            self.http = httpx.Client(
                base_url=url,
                headers=headers,
                timeout=TIMEOUT_SECONDS,
                verify=ssl.create_default_context(),
                trust_env=False,
            )
        except httpx.InvalidURL as error:
            raise ServiceError(f"--service: {error}") from None

    def call(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        import httpx

        url = self.http.base_url.copy_with(userinfo=b"")
        try:
            response = self.http.request(method, path, json=body, params=query)
            answer = response.json() if response.content else None
        except httpx.HTTPError as error:
            raise ServiceError(f"no answer from {url} ({error})") from None
        except ValueError:
            raise ServiceError(f"{url} is no Trimtab service: it did not answer in JSON") from None
        if not response.is_success:
            detail = answer.get("detail") if isinstance(answer, dict) else None
            raise ServiceError(detail or f"{url} answered {response.status_code}")
        return answer

    def pages(self, path: str) -> Iterator[Any]:
        page = self.call("GET", path, limit=LARGEST_PAGE)
        yield page
        while page["next"] is not None:
            page = self.call("GET", path, limit=LARGEST_PAGE, after=page["next"])
            yield page


@contextmanager
def connected(url: str, token: str | None) -> Iterator[Remote]:
    with plain_errors(ServiceError):
        remote = Remote(url, token)
        with remote.http:
            yield remote


def path_of(name: str) -> str:
    return f"/v1/controllers/{quote(name, safe='')}"
