"""The interface of every environment."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from controllers.shapes import Json, Shape


class Environment(ABC):
    """A seeded simulation. Its noise does not depend on the actions, so policies can share it.

    `controller` is a spec, and `observation` a decision request, that the service takes as it is.
    """

    kind: ClassVar[str]
    Params: ClassVar[type[Shape]]
    controller: Json
    observation: Json
    regret: float = 0.0

    @abstractmethod
    def __init__(self, seed: int, params: Json) -> None: ...

    @abstractmethod
    def step(self, action: Any) -> float:
        """Take an action, renew `observation` and `regret`, and return the reward."""
