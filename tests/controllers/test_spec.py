import pytest

from controllers import registry
from controllers.control.knob_spec import Knob
from controllers.control.limits import nearest_allowed
from controllers.shapes import Conflict, Invalid
from tests.support import SPEC, changed, reading


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"kind": "oracle"}, "kind"),
        ({"kind": []}, "kind"),
        ({"policy": "magic"}, "policy"),
        ({"seed": -1}, "seed"),
        ({"seed": True}, "seed"),
        ({"colour": "red"}, "colour"),
        ({"options": {"radius": 3}}, "options.radius"),
        ({"policy": "ofulq", "options": {"switching_factor": 0.5}}, "options.switching_factor"),
        ({"signals": {}}, "signals"),
        ({"signals": {str(i): {"target": 1} for i in range(33)}}, "signals"),
        ({"signals__cpu": {}}, "signals.cpu"),
        ({"signals__cpu": {"targt": 1}}, "signals.cpu.targt"),
        ({"signals__cpu__ceiling": 1}, "signals.cpu"),
        ({"signals__cpu__weight": 0}, "signals.cpu.weight"),
        ({"signals__cpu__target": "0.5"}, "signals.cpu.target"),
        ({"knobs__keep_alive__min": 31}, "knobs.keep_alive.min"),
        ({"knobs__keep_alive__max": ...}, "knobs.keep_alive.max"),
        ({"knobs__keep_alive__initial": 31}, "knobs.keep_alive.initial"),
        ({"knobs__keep_alive__resolution": 50}, "knobs.keep_alive.resolution"),
        ({"knobs__keep_alive__max_change": 0.01}, "knobs.keep_alive.max_change"),
        ({"knobs__keep_alive__raises": ["disk"]}, "knobs.keep_alive.raises"),
        (
            {"knobs__keep_alive__raises": ["cpu"], "knobs__keep_alive__lowers": ["cpu"]},
            "knobs.keep_alive.lowers",
        ),
    ],
)
def test_a_bad_spec_is_refused_by_field(changes, field):
    with pytest.raises(Invalid) as refusal:
        registry.create(changed(SPEC, **changes))
    assert refusal.value.field == field


@pytest.mark.parametrize("policy", ["ofulq", "lazy-psrl"])
def test_a_ceiling_names_the_policies_that_can_keep_it(policy):
    with pytest.raises(Invalid, match=r"signals\.memory\.ceiling.*tracking-ofu, tracking-psrl"):
        registry.create(changed(SPEC, policy=policy, signals__memory={"ceiling": 0.8}))


def test_the_default_policy_is_filled_in():
    assert registry.create(SPEC).spec.policy == "tracking-ofu"


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"policy": "fixed"}, "policy"),
        ({"seed": 2}, "seed"),
        ({"options": {"radius": 3}}, "options.radius"),
        ({"signals__disk": {"target": 1}}, "signals"),
        ({"knobs__keep_alive": ...}, "knobs"),
        ({"knobs__keep_alive__lowers": ["cpu"]}, "knobs.keep_alive.lowers"),
    ],
)
def test_a_change_that_would_spoil_learning_is_a_conflict(changes, field):
    spec = changed(SPEC, policy="ofulq")
    with pytest.raises(Conflict) as conflict:
        registry.create(changed(spec, **changes)).inherit(registry.create(spec))
    assert conflict.value.field == field


@pytest.mark.parametrize(("policy", "model"), [("ofulq", "B"), ("tracking-ofu", "signals")])
def test_new_targets_weights_and_bounds_leave_the_model_as_it_was(policy, model):
    old = registry.create(changed(SPEC, policy=policy))
    for step in range(30):
        old.decide(reading(step))
    revision = {
        "signals__cpu": {"target": 0.3, "weight": 1},
        "knobs__max_clients": {"min": 0, "max": 5000, "initial": 100},
    }
    new = registry.create(changed(SPEC, policy=policy, **revision))
    new.inherit(old)
    assert new.policy.learned()[model] == old.policy.learned()[model]


@pytest.mark.parametrize(
    ("wanted", "in_force", "allowed"),
    [
        (0.31, 0.2, 0.3),  # and not 0.30000000000000004
        (9, 0.7, 1.0),  # 0.7 + 0.3 is just under 1 in floating point
        (9, 0.75, 1.0),
        (-9, 0.75, 0.5),
        (-9, 0.3, 0.2),  # 0.1 is under min
        (9, 1.9, 2.0),
        (50, 50, 2.0),  # bounds outrank max_change
    ],
)
def test_limits(wanted, in_force, allowed):
    knob = Knob(min=0.15, max=2.05, initial=1, resolution=0.1, max_change=0.3)
    assert nearest_allowed(knob, wanted, in_force) == allowed


def test_a_new_initial_value_before_any_decision_is_where_it_starts():
    new = registry.create(changed(SPEC, knobs__max_clients__initial=100))
    new.inherit(registry.create(SPEC))
    assert new.decide(reading(0))["action"]["max_clients"] == 100
