"""Solves a known MDP. Rewards are states × actions, transitions states × actions × states."""

from collections.abc import Callable

import numpy as np

from controllers.arrays import Array

# So near 1 that the best policy is the best on average too, unless mixing takes 10⁵ steps. Unlike
# the average reward itself, it can be solved for exactly even where states are cut off.
PATIENT_DISCOUNT = 1 - 1e-6
MOST_IMPROVEMENTS = 1000  # a chain can need one for each of its states
REAL_IMPROVEMENT = 1e-8  # above the rounding in values of up to 10⁶


def backward_induction(backup: Callable[[Array], Array], states: int, horizon: int) -> Array:
    """Return action values by time and state, working back from the end of the episode.

    `backup` gives one step's action values from the state values of the step after it.
    """
    values, following = [], np.zeros(states)
    for _ in range(horizon):
        values.append(backup(following))
        following = values[-1].max(1)
    return np.array(values[::-1])


def policy_iteration(rewards: Array, transitions: Array) -> Array:
    """Solve Q(s, a) = r(s, a) + γ Σ P(s' | s, a) max Q(s', ·), for γ = `PATIENT_DISCOUNT`.

    (1 - γ)Q is then close to the best average reward.
    """
    states = np.arange(len(rewards))
    policy, values = rewards.argmax(1), rewards
    for _ in range(MOST_IMPROVEMENTS):
        system = np.eye(len(states)) - PATIENT_DISCOUNT * transitions[states, policy]
        values = rewards + PATIENT_DISCOUNT * transitions @ np.linalg.solve(
            system, rewards[states, policy]
        )
        better = values.max(1) > values[states, policy] + REAL_IMPROVEMENT
        if not better.any():
            break
        policy = np.where(better, values.argmax(1), policy)
    return values


def solve(rewards: Array, transitions: Array, horizon: int | None) -> Array:
    """Return action values by time and state, with a single time if there is no horizon."""
    if horizon is None:
        return policy_iteration(rewards, transitions)[None]
    return backward_induction(lambda values: rewards + transitions @ values, len(rewards), horizon)
