"""What the policies with features share: a ridge estimate for each slot."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.arrays import Array, greedy
from controllers.bandits.actions import Choice, Menu, Offer, slot_and_features
from controllers.bandits.intervals import ArmInterval, Z
from controllers.bandits.policy import BanditPolicy, PerSlotStatistics
from controllers.bandits.spec import BanditSpec
from controllers.ridge import Estimate, Regression
from controllers.shapes import SMALLEST_NUMBER, Invalid, Json, Positive, Shape

# The limit on arms × features². The state is written whole at each commit.
MOST_NUMBERS = 2**19


class LinearOptions(Shape):
    """The options that `oful`, `linear-thompson` and `kernel-ucb` share."""

    noise: Positive | None = Field(
        None, description="R, a reward's deviation. Left out: estimated."
    )
    norm_bound: Positive | None = Field(
        None, description="S ≥ ‖θ‖. Left out: the largest reward, which suits features of about 1."
    )
    ridge: Positive | None = Field(None, description="λ. Left out: R² / S².")


@dataclass
class RewardModel:
    """The regression of one slot's rewards on their features.

    `surprises` is Σ(reward - θ̂·x)² / (1 + x'V⁻¹x), with θ̂ and V as they were before each reward.
    It is what the noise is estimated from.
    """

    regression: Regression
    surprises: float = 0.0


@dataclass
class ModelsPerSlot(PerSlotStatistics):
    """Holds one model for each slot, of the type that the policy's `new_model` returns."""

    models: list[Any]


@dataclass
class LinearState:
    """The models, the size of the largest reward, and the number of rewards so far."""

    slots: ModelsPerSlot
    size: float  # of the largest reward that is possible or, with no range, that was seen
    rewards: int = 0


class LinearPolicy(BanditPolicy):
    """The base of policies that model a reward as θ·x plus noise, for features x.

    Arms with features share one model. Arms that have only names get a model each, of the context.
    A subclass writes `score`, and the arm with the highest score is chosen.
    """

    Options: ClassVar[type[Shape]] = LinearOptions
    also_chooses_from: ClassVar[str | None] = None  # "graph" or "box", as well as from arms
    state: LinearState

    def __init__(self, spec: BanditSpec) -> None:
        super().__init__(spec)
        self.options: Any = self.Options.parse(spec.options)
        self.separate = spec.has_slot_per_arm
        width = self.model_width(spec)
        if spec.slot_count * width**2 > MOST_NUMBERS:
            most = MOST_NUMBERS // width**2
            raise Invalid(
                "arms", f"with {width} numbers in each arm's model, the limit is {most} arms"
            )
        models = ModelsPerSlot([self.new_model(width) for _ in range(spec.slot_count)])
        self.state = LinearState(models, max(map(abs, spec.reward_range or [0.0])))
        # Each cached estimate names its model and count, so a restored state is solved again.
        self._estimates: dict[int, tuple[object, tuple[int, float], Estimate]] = {}

    @classmethod
    def objection(cls, spec: BanditSpec) -> tuple[str, str] | None:
        for field in ("graph", "box"):
            if getattr(spec, field) and field != cls.also_chooses_from:
                return field, f"cannot choose from a {field}"
        return None

    def model_width(self, spec: BanditSpec) -> int:
        return spec.feature_count

    def new_model(self, width: int) -> Any:
        return RewardModel(Regression.empty(1, width))

    @abstractmethod
    def score(self, slot: int, features: Array, rng: Generator) -> Array:
        """Return a score for each row of `features`, under the model of this slot."""

    def act(self, observation: Offer, rng: Generator) -> Choice:
        assert isinstance(observation, Menu)
        slots, features, _ = observation
        if not self.state.rewards:
            scores = np.zeros(len(slots))
        elif self.separate:
            rows = zip(slots.tolist(), features[:, None], strict=True)
            scores = np.concatenate([self.score(slot, row, rng) for slot, row in rows])
        else:
            scores = self.score(0, features, rng)
        return Choice(*greedy(scores, rng))

    def learn(self, observation: Offer, action: Choice, outcome: float) -> None:
        self.state.size = max(self.state.size, abs(outcome))
        self.update(*slot_and_features(observation, action), outcome)
        self.state.rewards += 1

    def update(self, slot: int, x: Array, reward: float) -> None:
        """Add one reward, with its features `x`, to the model of this slot."""
        model, estimate = self.state.slots.models[slot], self.estimate(slot)
        if not self.options.noise:
            whitened = estimate.whitener.dot(x)
            model.surprises += float(
                (reward - estimate.theta[0].dot(x)) ** 2 / (1 + whitened.dot(whitened))
            )
        model.regression.add(x, np.array([reward]))

    @property
    def reward_size(self) -> float:
        return self.state.size if self.state.size > SMALLEST_NUMBER else 1.0

    @property
    def norm_bound(self) -> float:
        return self.options.norm_bound or self.reward_size

    def noise(self, model: RewardModel) -> float:
        """Return R: the option if it is set, or else √((g² + surprises) / (1 + count)).

        The first guess g is half of the largest reward, and counts as one observation.
        """
        guess = (self.reward_size / 2) ** 2
        return self.options.noise or math.sqrt(
            (guess + model.surprises) / (1 + model.regression.count)
        )

    def solve(self, model: Any) -> Estimate:
        noise = self.noise(model)
        ridge = self.options.ridge or (noise / self.norm_bound) ** 2
        return model.regression.estimate(np.array([noise]), ridge)

    def estimate(self, slot: int, model: Any = None) -> Estimate:
        """Return the estimate of the slot's model, or of `model` if that is given.

        The result is cached until the model changes. Each slot has room for one of each sort.
        """
        key = slot if model is None else ~slot
        model = model or self.state.slots.models[slot]
        version, cached = (model.regression.count, self.state.size), self._estimates.get(key)
        if not cached or cached[0] is not model or cached[1] != version:
            cached = self._estimates[key] = model, version, self.solve(model)
        return cached[2]

    def intervals(self, menu: Menu) -> list[ArmInterval]:
        return list(map(self.interval, menu.slots.tolist(), menu.features))

    def interval(self, slot: int, x: Array) -> ArmInterval:
        if not self.state.slots.models[slot].regression.count:
            return ArmInterval()
        estimate = self.estimate(slot)
        mean = float(estimate.theta[0] @ x)
        half = Z * float(estimate.noise[0] * np.linalg.norm(estimate.whitener @ x))
        return ArmInterval(mean, mean - half, mean + half)

    def learned(self) -> Json:
        def describe(slot: int) -> Json:
            count = self.state.slots.models[slot].regression.count
            return {"rewards": count, "coefficients": self.estimate(slot).theta[0].tolist()}

        if not self.separate:
            return describe(0)
        arms = {name: describe(slot) for slot, name in enumerate(self.arm_names)}
        return {"rewards": self.state.rewards, "arms": arms}
