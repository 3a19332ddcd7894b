"""The sidecar's side of the service's HTTP API."""

import math
import ssl
from collections.abc import Collection
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx

from sidecar.errors import Problem

Json = dict[str, Any]
Knobs = dict[str, float]

TIMEOUT_SECONDS = 5.0


class ServiceAway(Exception):
    """No usable answer this time."""


class ServiceSilent(ServiceAway):
    """No answer at all."""


class Advice(NamedTuple):
    knobs: Knobs
    reason: str
    paused: bool  # the knobs are then the operator's choice


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise Problem(f"--service: {url!r} is not a URL such as http://127.0.0.1:8400")
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise Problem("--token: a token has only printable ASCII characters")
        self.url = base.copy_with(userinfo=b"")
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=TIMEOUT_SECONDS,
            verify=base.scheme == "https" and ssl.create_default_context(),
            trust_env=False,  # a proxy for the internet is no way to the service
        )
        self._registered: dict[str, Json] = {}

    def rehearse(self, name: str, spec: Json) -> None:
        """Learn whether the service would take the spec, and store nothing."""
        self._call("POST", f"{_path(name)}/dry-run", spec)

    def register(self, name: str, spec: Json) -> None:
        if self._registered.get(name) != spec:
            self._call("PUT", _path(name), spec)
            self._registered[name] = spec

    def forget_all_but(self, names: Collection[str]) -> None:
        self._registered = {name: spec for name, spec in self._registered.items() if name in names}

    def decide(self, name: str, spec: Json, request: Json) -> Advice:
        self.register(name, spec)
        del self._registered[name]  # after a failure, register again
        answer = self._call("POST", f"{_path(name)}/decisions", request)
        self._registered[name] = spec
        action = answer.get("action") if isinstance(answer, dict) else None
        if not isinstance(action, dict) or not all(_finite(action.get(k)) for k in spec["knobs"]):
            raise ServiceAway(f"{self.url} answered without a number for each knob")
        reason = " ".join(str(answer.get("reason", "")).split())
        return Advice({knob: action[knob] for knob in spec["knobs"]}, reason, "paused" in answer)

    def _call(self, method: str, path: str, body: Json | None = None) -> Any:
        try:
            response = self._http.request(method, path, json=body)
        except httpx.HTTPError as error:
            raise ServiceSilent(f"no answer from {self.url} ({error})") from None
        try:
            answer = response.json()
        except ValueError:
            raise ServiceAway(f"{self.url} answered {response.status_code}, not in JSON") from None
        detail = answer.get("detail") if isinstance(answer, dict) else None
        if response.status_code in (401, 403, 409, 422):
            raise Problem(f"the service refused: {detail}")
        if not response.is_success:
            raise ServiceAway(f"{self.url} answered {response.status_code}: {detail}")
        return answer


def _path(name: str) -> str:
    return f"/v1/controllers/{quote(name, safe='')}"


def _finite(value: object) -> bool:
    return isinstance(value, int | float) and type(value) is not bool and abs(value) < math.inf
