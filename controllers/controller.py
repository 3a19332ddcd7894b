"""A controller: a spec and what has been learned under it."""

import json
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic

import numpy as np

from controllers import codec
from controllers.policy import Policy, SpecT
from controllers.shapes import Conflict, Invalid, Json, Request, Spec

STATE_FORMAT = 1


class Controller(ABC, Generic[SpecT]):
    """The one object that the service and the simulator drive.

    Each kind has a subclass, which turns JSON into what its policies understand, and keeps what
    it must remember between requests in the dataclass `memory`.
    """

    spec_shape: ClassVar[type[Spec]]
    request_shape: ClassVar[type[Request]]
    memory: Any

    def __init__(self, spec: SpecT, policy: Policy[SpecT, Any, Any, Any]) -> None:
        self.spec = spec
        self.policy = policy
        self.rng = np.random.default_rng(spec.seed)
        self.step = 0

    def decide(self, body: object) -> Json:
        """Learn from a request and answer it. Raises `Invalid` before it changes anything."""
        answer = self._answer(self.request_shape.parse(body))
        self.step += 1
        return {"step": self.step, **answer}

    @abstractmethod
    def _answer(self, request: Any) -> Json: ...

    def read_reward(self, body: object) -> float:
        """The number in a reward's body. Raises `Invalid`."""
        raise Invalid(
            "reward", f"a controller of the {self.spec.kind} kind takes no separate rewards"
        )

    def reward(self, request: Json, answer: Json, reward: float) -> None:
        """Learn what an earlier decision earned, from its request and its answer."""
        raise TypeError(f"{self.spec.kind} takes no separate rewards")

    def inherit(self, earlier: "Controller[Any]") -> None:
        """Take over all that `earlier` learned, or raise `Conflict` if the specs do not allow."""
        self.check_compatible(earlier)
        if earlier.step:  # otherwise nothing is learned, and the new spec makes a better start
            self.restore(earlier.snapshot())
            if self.spec != earlier.spec:
                self.policy.spec_changed()

    def check_compatible(self, earlier: "Controller[Any]") -> None:
        old, new = earlier.spec.fixed_parts(), self.spec.fixed_parts()
        for field in old | new:
            if old.get(field) != new.get(field):
                raise Conflict(
                    field,
                    f"changing this from {json.dumps(old.get(field))} to "
                    f"{json.dumps(new.get(field))} would spoil what was learned; "
                    "use another name, or delete the controller first",
                )

    def snapshot(self) -> str:
        return json.dumps(
            {
                "format": STATE_FORMAT,
                "step": self.step,
                "rng": self.rng.bit_generator.state,
                "memory": codec.encode(self.memory),
                "policy": codec.encode(self.policy.state),
            }
        )

    def restore(self, snapshot: str) -> None:
        stored = json.loads(snapshot)
        if stored["format"] != STATE_FORMAT:
            raise ValueError(f"state format {stored['format']} is not known to this release")
        self.step = stored["step"]
        self.rng.bit_generator.state = stored["rng"]
        self.memory = codec.decode(stored["memory"], self.memory)
        self.policy.state = codec.decode(stored["policy"], self.policy.state)
