"""Joins an environment to a controller, in this process or behind a live service."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Protocol
from urllib.parse import quote

import httpx
import numpy as np

from controllers import registry
from controllers.arrays import Array
from controllers.controller import Controller
from controllers.shapes import Json
from simulator.environments.base import Environment

TIMEOUT_SECONDS = 60  # longer than the slowest replan


class Player(Protocol):
    def decide(self, body: Any) -> Json: ...

    def reward(self, request: Json, answer: Json, reward: float) -> None: ...


class ServiceError(Exception):
    pass


class RemoteController:
    """A new controller in a live service."""

    def __init__(self, service: httpx.Client, name: str, spec: Json) -> None:
        self.service, self.path = service, f"/v1/controllers/{quote(name, safe='')}"
        # A PUT would revise it, and it may be someone's real one.
        if self._call("GET", "", may_be_missing=True).is_success:
            raise ServiceError(f"there is a controller named {name} already; choose another name")
        self._call("PUT", "", spec)

    def decide(self, body: Any) -> Json:
        return self._call("POST", "/decisions", body).json()

    def reward(self, request: Json, answer: Json, reward: float) -> None:
        self._call("POST", f"/decisions/{answer['id']}/reward", {"reward": reward})

    def _call(
        self, method: str, path: str, body: Json | None = None, may_be_missing: bool = False
    ) -> httpx.Response:
        try:
            response = self.service.request(method, self.path + path, json=body)
        except httpx.HTTPError as error:
            raise ServiceError(f"no answer from the service: {error}") from None
        if not response.is_success and not (may_be_missing and response.status_code == 404):
            raise ServiceError(
                f"the service answered {response.status_code}: {response.text[:500]}"
            )
        return response


def connect(url: str, token: str | None = None) -> httpx.Client:
    headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
    return httpx.Client(base_url=url, headers=headers, timeout=TIMEOUT_SECONDS, trust_env=False)


def spec_for(environment: Environment, policy: str | None, seed: int, **options: Any) -> Json:
    chosen = {"policy": policy} if policy else {}
    return environment.controller | chosen | {"seed": seed, "options": options}


def controller_for(
    environment: Environment, policy: str | None, seed: int, **options: Any
) -> Controller[Any]:
    """The very object that the service would run."""
    return registry.create(spec_for(environment, policy, seed, **options))


def play(player: Player, environment: Environment, steps: int) -> Iterator[Json]:
    """Yields each answer once the environment has taken it."""
    due: defaultdict[int, list[tuple[Json, Json, float]]] = defaultdict(list)
    for step in range(steps):
        request = environment.observation
        answer = player.decide(request)
        reward = environment.step(answer["action"])
        if environment.kind == "bandit" and environment.delay is not None:
            due[step + environment.delay].append((request, answer, reward))
        for late in due.pop(step, []):
            player.reward(*late)
        yield answer


def regret_curve(player: Player, environment: Environment, steps: int) -> Array:
    return np.array([environment.regret for _ in play(player, environment, steps)])
