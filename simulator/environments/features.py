"""Bandits whose rewards follow from features. Regret is in expected reward."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit

from controllers.arrays import Array
from controllers.shapes import Invalid, Json, Shape
from simulator.environments.arms import ArmsEnvironment

LOGISTIC_STEEPNESS = 3.0  # ‖θ‖ in log odds, so that chances run from about 0.05 to 0.95


def on_sphere(rng: np.random.Generator, count: int, dimension: int) -> Array:
    points = rng.standard_normal((count, dimension))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


class FeatureParams(Shape):
    dimension: int = Field(10, ge=1, le=200)
    arms: int = Field(20, ge=1, le=200)
    actions: Literal["fixed", "fresh"] = Field("fixed", description="fresh: new arms at each step.")


class LinearParams(FeatureParams):
    noise: float = Field(0.5, ge=0, le=1e6, description="σ.")


class Linear(ArmsEnvironment):
    """Rewards are θ·x plus noise, with θ and each arm's x on the unit sphere."""

    Params: ClassVar[type[Shape]] = LinearParams

    def __init__(self, seed: int, params: Json) -> None:
        super().__init__(seed, params)
        self.theta = self.draw_theta()
        self.name_arms(self.params.arms)
        self.controller = {"kind": "bandit", "dimension": len(self.theta), "reward_range": None}
        arms = self._draw_arms()
        (self.observation if self.params.actions == "fresh" else self.controller)["arms"] = arms

    def draw_theta(self) -> Array:
        return on_sphere(self.rng, 1, self.params.dimension)[0]

    def expected(self, features: Array) -> Array:
        return features @ self.theta

    def pay(self, mean: float) -> float:
        return self.rng.normal(mean, self.params.noise)

    def step(self, action: str) -> float:
        mean = self.means.item(self.numbers[action])
        self.regret += float(self.means.max()) - mean
        if self.params.actions == "fresh":
            self.observation = {"arms": self._draw_arms()}
        return self.pay(mean)

    def _draw_arms(self) -> Json:
        features = on_sphere(self.rng, len(self.names), len(self.theta))
        self.means = self.expected(features)
        return dict(zip(self.names, features.tolist(), strict=True))


class SparseParams(LinearParams):
    dimension: int = Field(100, ge=1, le=200)
    arms: int = Field(100, ge=1, le=200)
    noise: float = Field(0.1, ge=0, le=1e6, description="σ.")
    non_zeros: int = Field(10, ge=1)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.non_zeros > self.dimension:
            raise Invalid("non_zeros", "is more than the dimension")
        return self


class Sparse(Linear):
    """A linear bandit in which few of many features matter."""

    Params = SparseParams

    def draw_theta(self) -> Array:
        values = on_sphere(self.rng, 1, self.params.non_zeros)[0]
        return self.rng.permutation(np.pad(values, (0, self.params.dimension - len(values))))


class Logistic(Linear):
    """Rewards are 1 or 0, with log odds that are linear in the arm's features."""

    Params = FeatureParams

    def __init__(self, seed: int, params: Json) -> None:
        super().__init__(seed, params)
        self.controller |= {"reward_range": [0, 1], "policy": "glm-ucb"}

    def expected(self, features: Array) -> Array:
        return expit(LOGISTIC_STEEPNESS * features @ self.theta)

    def pay(self, mean: float) -> float:
        return float(self.rng.random() < mean)


class ContextualParams(Shape):
    dimension: int = Field(5, ge=1, le=50, description="Of the context.")
    arms: int = Field(4, ge=1, le=50)


class Contextual(ArmsEnvironment):
    """Plain arms that pay 1 or 0, each with a chance that is linear in a shared context."""

    Params = ContextualParams

    def __init__(self, seed: int, params: Json) -> None:
        super().__init__(seed, params)
        self.thetas = on_sphere(self.rng, self.params.arms, self.params.dimension)
        self.name_arms(self.params.arms)
        self.controller["context_dimension"] = self.params.dimension
        self._draw_context()

    def step(self, action: str) -> float:
        means = (1 + self.thetas @ self.observation["context"]) / 2
        mean = means.item(self.numbers[action])
        self.regret += float(means.max()) - mean
        self._draw_context()
        return float(self.rng.random() < mean)

    def _draw_context(self) -> None:
        self.observation = {"context": on_sphere(self.rng, 1, self.params.dimension)[0].tolist()}
