"""What another policy would have earned, from a log with probabilities.

Replay is that of Li, Chu, Langford and Wang (2011), with rejection sampling for a log that is not
uniform: the policy lives through the decisions that it would have made too. The inverse-propensity
estimate weights every such decision by 1 / probability, and is self-normalised.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from controllers.arrays import Array, Mask
from controllers.bandits.intervals import ArmInterval, Z, of_unbounded_rewards, of_unit_rewards
from controllers.controller import Controller
from controllers.rewards import to_unit
from simulator.replay.bandit_logs import Logged

# The weights average 1 if the log could have made every choice that the policy makes. If they are
# surely under this, too much of what the policy does was never tried.
LEAST_SUPPORT = 0.9
# Replay thins the log to its lowest probability, leaving out this share of the rarest decisions:
# one freak would otherwise leave the policy nothing to learn from.
RAREST_SHARE = 0.002
FEWEST_LIVED = 10


class OffPolicyEstimates(NamedTuple):
    """Two estimates of a policy's mean reward, and how far the log can support them.

    `replay` is the mean over the decisions that the policy lived through, and `weighted` is the
    inverse-propensity estimate. Neither is to be trusted unless `supported`.
    """

    replay: ArmInterval
    lived: Mask  # the decisions that the policy learned from
    weighted: ArmInterval
    effective: float  # decisions of equal weight that would say as much
    support: float  # the mean weight
    supported: bool
    choices: list[Any]  # what the policy would have done at each decision


def estimate(
    controller: Controller[Any], decisions: Sequence[Logged], seed: int
) -> OffPolicyEstimates:
    """Run the controller through logged decisions, all of which must have a reward."""
    rng = np.random.default_rng([seed, 2])
    chances = [decision.probability for decision in decisions]
    thinned_to = float(np.quantile(chances, RAREST_SHARE, method="lower"))
    weights, lived = np.zeros((2, len(decisions)))
    choices, before = [], copy.deepcopy(controller.policy.state)
    for index, (request, action, probability, reward) in enumerate(decisions):
        answer = controller.decide(request)
        choices.append(answer["action"])
        if answer["action"] == action:
            weights[index], lived[index] = 1 / probability, rng.random() * probability < thinned_to
        if lived[index]:
            controller.reward(request, answer, controller.read_reward({"reward": reward}))
            before = copy.deepcopy(controller.policy.state)
        else:  # that decision never happened, and some policies count theirs
            controller.policy.state = copy.deepcopy(before)

    rewards = np.array([decision.reward for decision in decisions])
    bounds, support = controller.spec.reward_range, float(weights.mean())
    # By chance alone, a rarely tried choice may be missing from a short log.
    doubt = Z * max(weights.std(), np.sqrt(1 / thinned_to - 1)) / np.sqrt(len(weights))
    return OffPolicyEstimates(
        weighted_mean(rewards, lived, bounds),
        lived > 0,
        weighted_mean(rewards, weights, bounds),
        _effective_count(weights),
        support,
        support + doubt >= LEAST_SUPPORT and lived.sum() >= FEWEST_LIVED,
        choices,
    )


def weighted_mean(rewards: Array, weights: Array, bounds: list[float] | None) -> ArmInterval:
    """Return Σ(weight × reward) / Σweight, with a 95% interval."""
    if not weights.any():
        return ArmInterval()
    rewards = np.array([to_unit(reward, bounds) for reward in rewards.tolist()])
    count, mean = _effective_count(weights), float(np.average(rewards, weights=weights))
    squares = float(np.sum((weights * (rewards - mean)) ** 2) * (count / weights.sum()) ** 2)
    if bounds:
        return of_unit_rewards(count, mean, squares).stretched(*bounds)
    return of_unbounded_rewards(count, mean, squares)


def _effective_count(weights: Array) -> float:
    """Return (Σw)² / Σw², the number of equally weighted decisions that would say as much."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0
