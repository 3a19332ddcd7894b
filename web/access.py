"""Who may call: anyone on this machine if there is no token, and otherwise only its holders."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from web.errors import error_response

OPEN_PATHS = {"/healthz", "/readyz"}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class AccessGuard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"] not in OPEN_PATHS
        refusal = self._refusal(Headers(scope=scope)) if guarded else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        if self.token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "bearer" and hmac.compare_digest(
                given.encode(), self.token.encode()
            ):
                return None
            detail = "send the token as Authorization: Bearer"
            return error_response(401, detail, headers={"WWW-Authenticate": "Bearer"})
        # A web page can point its own name at 127.0.0.1, but then it sends that name as Host.
        if is_loopback(re.sub(r":\d+$", "", headers.get("host", ""))):
            return None
        return error_response(403, "without a token, Host must be localhost or a loopback address")
