"""Baselines that explore by acting at random."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from controllers.arrays import Array, boltzmann, epsilon_greedy
from controllers.mdp.policy import MdpPolicy, Outcome, Situation, VisitCounts
from controllers.mdp.spec import MdpSpec
from controllers.shapes import Json, Positive, Shape

# The step size is visits^-this. With 1, convergence is exponentially slow in 1 / (1 - γ).
STEP_DECAY = 0.6


@dataclass
class RandomState:
    """Holds only the counts, which are shown to the user and affect no action."""

    counts: VisitCounts


class Random(MdpPolicy):
    """A baseline: every action with the same chance."""

    def __init__(self, spec: MdpSpec) -> None:
        super().__init__(spec)
        self.actions = spec.actions
        self.state = RandomState(VisitCounts.empty(spec.states, spec.actions))

    def act(self, observation: Situation, rng: Generator) -> int:
        return int(rng.integers(self.actions))


class DitheringOptions(Shape):
    """The options of the MDP policy `q-learning`."""

    dithering: Literal["epsilon-greedy", "boltzmann"] = Field(
        "epsilon-greedy", description="How it strays from the best action."
    )
    epsilon: float = Field(0.1, ge=0, le=1, description="The share of actions taken at random.")
    temperature: Positive = Field(0.1, description="For boltzmann, as a share of reward_range.")
    discount: float = Field(0.95, ge=0, lt=1, description="γ.")


@dataclass
class QState:
    """The counts, and the value Q(s, a) of each action in each state."""

    counts: VisitCounts
    values: Array


class DitheredQLearning(MdpPolicy):
    """A baseline: Watkins's Q-learning, which explores by dithering.

    After action a in state s gives the reward r and the state s', with N the visits of (s, a):

        Q(s, a) += (r + γ max Q(s', ·) - Q(s, a)) / N^STEP_DECAY

    At the end of an episode there is no s', and its term is 0.
    """

    Options = DitheringOptions
    state: QState

    def __init__(self, spec: MdpSpec) -> None:
        super().__init__(spec)
        self.state = QState(
            VisitCounts.empty(spec.states, spec.actions), np.zeros((spec.states, spec.actions))
        )

    def act(self, observation: Situation, rng: Generator) -> int:
        values = self.state.values[observation.state]
        if self.options.dithering == "boltzmann":
            return boltzmann(values, self.options.temperature, rng)[0]
        return epsilon_greedy(values, self.options.epsilon, rng)[0]

    def learn(self, observation: Situation, action: int, outcome: Outcome) -> None:
        super().learn(observation, action, outcome)
        values, pair = self.state.values, (observation.state, action)
        later = 0 if outcome.state is None else values[outcome.state].max()
        target = outcome.reward + self.options.discount * later
        values[pair] += (target - values[pair]) / self.state.counts.visits[pair] ** STEP_DECAY

    def learned(self) -> Json:
        return super().learned() | {"policy": self.state.values.argmax(1).tolist()}
