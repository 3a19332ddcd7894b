"""Radii of the confidence ellipsoid {θ: ‖θ - θ̂‖_V ≤ radius} of a linear bandit."""

import math

from controllers.ridge import Estimate


def self_normalised(estimate: Estimate, norm_bound: float, delta: float, scale: float = 1) -> float:
    """R√(2 ln(det(V)^½ det(λI)^-½ / δ)) + √λ S: Abbasi-Yadkori, Pál and Szepesvári (2011).

    `scale` leaves the second term alone, which is what gets an untried direction tried.
    """
    noise_term = estimate.noise.item() * math.sqrt(estimate.information - 2 * math.log(delta))
    return scale * noise_term + math.sqrt(estimate.ridge) * norm_bound


def dani_hayes_kakade(dimension: int, steps: int, delta: float) -> float:
    """√max(128 d ln t ln(t²/δ), (8/3 ln(t²/δ))²), from their paper of 2008, for noise up to 1."""
    t = max(steps, 2)
    confidence = math.log(t**2 / delta)
    return math.sqrt(max(128 * dimension * math.log(t) * confidence, (8 / 3 * confidence) ** 2))


def online_to_confidence_set(regret_bound: float, noise: float, delta: float) -> float:
    """The bound on Σ(ŷ - θ·x)² in Theorem 1 of Abbasi-Yadkori, Pál and Szepesvári (2012).

    It is 1 + 2B + 32R² ln((R√8 + √(1 + B)) / δ), for a predictor with regret at most B.
    """
    spread = noise * math.sqrt(8) + math.sqrt(1 + regret_bound)
    return 1 + 2 * regret_bound + 32 * noise**2 * math.log(spread / delta)
