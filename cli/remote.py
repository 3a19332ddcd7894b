"""How a command reaches a running service."""

from collections.abc import Iterator
from contextlib import contextmanager

from cli.output import plain_errors
from web.client import Remote, ServiceError, connect


@contextmanager
def connected(url: str, token: str | None) -> Iterator[Remote]:
    with plain_errors(ServiceError), connect(url, token) as http:
        yield Remote(http)
