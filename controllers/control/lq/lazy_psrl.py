"""Lazy PSRL: Abbasi-Yadkori and Szepesvári, "Bayesian optimal control of smoothly parameterized
systems", UAI 2015."""

from numpy.random import Generator

from controllers.arrays import Array
from controllers.control.lq import riccati
from controllers.control.lq.lazy import LazyPolicy
from controllers.ridge import Estimate

# Almost every draw can be stabilised; this many failures mean that the posterior has none.
MOST_DRAWS = 50


class LazyPsrl(LazyPolicy):
    """Plays the best linear controller of a model drawn from the posterior.

    At each replan it draws each row of Θ from N(its estimate, σ²V⁻¹), until the model can be
    stabilised. It then plays u = -Kx with that model's optimal gain.
    """

    def plan(self, estimate: Estimate, q: Array, r: Array, rng: Generator) -> Array | None:
        for _ in range(MOST_DRAWS):
            theta = estimate.perturbed(rng.standard_normal(estimate.theta.shape))
            if solution := riccati.solve_model(theta, q, r):
                return solution.gain
        return None
