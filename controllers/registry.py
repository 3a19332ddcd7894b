"""Every kind and every policy, and the one way to build a controller from a spec."""

from typing import Any

from controllers.control.controller import ControlController
from controllers.control.fixed import Fixed
from controllers.control.knob_ucb import KnobUcb
from controllers.control.lq.certainty import CertaintyEquivalence, ExploreThenExploit
from controllers.control.lq.lazy_psrl import LazyPsrl
from controllers.control.lq.ofulq import Ofulq
from controllers.control.lq.q_learning import QLearning
from controllers.control.lq.smooth_psrl import SmoothPsrl
from controllers.control.pi import Pi
from controllers.control.ratio import Ratio
from controllers.control.tracking.policies import TrackingOfu, TrackingPsrl
from controllers.controller import Controller
from controllers.policy import Policy
from controllers.shapes import Invalid, Json

KINDS: dict[str, type[Controller[Any]]] = {"control": ControlController}

POLICIES: dict[str, dict[str, type[Policy[Any, Any, Any, Any]]]] = {
    "control": {
        "tracking-ofu": TrackingOfu,
        "tracking-psrl": TrackingPsrl,
        "ofulq": Ofulq,
        "lazy-psrl": LazyPsrl,
        "smooth-psrl": SmoothPsrl,
        "fixed": Fixed,
        "pi": Pi,
        "ratio": Ratio,
        "knob-ucb": KnobUcb,
        "certainty-equivalence": CertaintyEquivalence,
        "explore-then-exploit": ExploreThenExploit,
        "q-learning": QLearning,
    },
}


def create(body: object, fallback_seed: int = 0) -> Controller[Any]:
    """A new controller, whose `spec` has its policy, seed and options filled in."""
    if not isinstance(body, dict):
        raise Invalid("", "a spec is a JSON object")
    if body.get("kind") not in list(KINDS):
        raise Invalid("kind", f"must be one of: {', '.join(KINDS)}")
    kind = KINDS[body["kind"]]
    spec = kind.spec_shape.parse(body)

    name = kind.default_policy if spec.policy is None else spec.policy
    of_kind = POLICIES[spec.kind]
    if name not in of_kind:
        raise Invalid("policy", f"must be one of: {', '.join(of_kind)}")
    policy = of_kind[name]
    if objection := policy.objection(spec):
        field, why = objection
        able = ", ".join(key for key, other in of_kind.items() if not other.objection(spec))
        raise Invalid(field, f"{name} {why}; policies that can serve this spec: {able}")

    resolved = spec.model_copy(
        update={
            "policy": name,
            "seed": fallback_seed if spec.seed is None else spec.seed,
            "options": policy.Options.parse(spec.options, within=("options",)).model_dump(),
        }
    )
    return kind(resolved, policy(resolved))


def catalogue() -> list[Json]:
    return [
        {
            "name": name,
            "kind": kind,
            "default": name == KINDS[kind].default_policy,
            "summary": (policy.__doc__ or "").partition("\n")[0],
            "options": policy.Options.model_json_schema()["properties"],
        }
        for kind, policies in POLICIES.items()
        for name, policy in policies.items()
    ]
