"""What the policies for plain arms share: a count, a mean and a spread for each arm."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from controllers.arrays import Array, greedy
from controllers.bandits.actions import Choice, Menu
from controllers.bandits.policy import BanditPolicy, PerSlot
from controllers.bandits.spec import BanditSpec
from controllers.rewards import to_unit
from controllers.shapes import Json


@dataclass
class Tally(PerSlot):
    """Of rewards moved into [0, 1], if they have a range."""

    counts: Array
    means: Array
    squares: Array  # Σ(reward - mean)²


@dataclass
class FiniteState:
    slots: Any
    rewards: int = 0
    decisions: int = 0


class FinitePolicy(BanditPolicy):
    needs_range: ClassVar[bool] = False
    Slots: ClassVar[type[Tally]] = Tally
    state: FiniteState

    def __init__(self, spec: BanditSpec) -> None:
        super().__init__(spec)
        self.options: Any = self.Options.parse(spec.options)
        blank = np.zeros((len(self.Slots.__dataclass_fields__), spec.slot_count))
        self.state = FiniteState(self.Slots(*blank))

    @classmethod
    def objection(cls, spec: BanditSpec) -> tuple[str, str] | None:
        for field in ("graph", "box", "dimension", "context_dimension"):
            if getattr(spec, field):
                return field, "takes only plain arms"
        if cls.needs_range and not spec.reward_range:
            return "reward_range", "needs bounded rewards"
        return None

    def learn(self, observation: Menu, action: Choice, outcome: float) -> None:
        tally, slot = self.state.slots, observation.slot_of(action)
        reward = to_unit(outcome, self.reward_range)
        count, before = tally.counts.item(slot) + 1, tally.means.item(slot)
        after = before + (reward - before) / count
        tally.counts[slot], tally.means[slot] = count, after
        tally.squares[slot] += (reward - before) * (reward - after)
        self.state.rewards += 1

    def deviation(self) -> float:
        """Of one reward, pooled over the arms. The spread between arms counts as one more."""
        tally = self.state.slots
        tried = tally.counts > 0
        between = float(np.ptp(tally.means[tried])) if tried.any() else 0.0
        freedom = np.maximum(tally.counts - 1, 0).sum()
        return math.sqrt((tally.squares.sum() + between**2) / (freedom + 1))

    def learned(self) -> Json:
        tally, (low, high) = self.state.slots, self.reward_range or (0, 1)

        def describe(count: float, mean: float, squares: float) -> Json:
            return {
                "rewards": count,
                "mean": low + (high - low) * mean if count else None,
                "deviation": (high - low) * math.sqrt(max(squares, 0) / (count - 1))
                if count > 1
                else None,
            }

        arms = map(describe, tally.counts.tolist(), tally.means.tolist(), tally.squares.tolist())
        return {"rewards": self.state.rewards, "arms": dict(zip(self.arm_names, arms, strict=True))}


class IndexPolicy(FinitePolicy):
    """Tries every arm once, and then takes the highest index."""

    @abstractmethod
    def index(self, menu: Menu, counts: Array, means: Array, rng: Generator) -> Array: ...

    def act(self, observation: Menu, rng: Generator) -> Choice:
        tally = self.state.slots
        counts = observation.of(tally.counts)
        self.state.decisions += 1
        if np.count_nonzero(counts) < len(counts):
            return Choice(*greedy(counts == 0, rng))
        return Choice(
            *greedy(self.index(observation, counts, observation.of(tally.means), rng), rng)
        )
