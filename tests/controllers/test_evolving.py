"""What a later release may change without failing the controllers that are stored."""

import json
from dataclasses import dataclass, field

import numpy as np
import pytest
from pydantic import Field

from controllers import registry
from controllers.control.fixed import Fixed
from controllers.control.ratio import Ratio, RatioOptions
from controllers.controller import NewerState
from controllers.shapes import Conflict
from tests.support import SPEC, changed, reading


@dataclass
class FirstState:
    total: float = 0.0


@dataclass
class SecondState:
    halves: float = 0.0
    gained: np.ndarray = field(default_factory=lambda: np.ones(2))


class FirstCounter(Fixed):
    def __init__(self, spec):
        super().__init__(spec)
        self.state = FirstState()

    def learn(self, observation, action, outcome):
        self.state.total += 1


class SecondCounter(Fixed):
    version = 2

    def __init__(self, spec):
        super().__init__(spec)
        self.state = SecondState()

    def upgrade(self, stored, version):
        return {"halves": 2 * stored["total"]}


def released_with(monkeypatch, **policies):
    monkeypatch.setitem(
        registry.POLICIES, "control", policies | registry.POLICIES["control"] | policies
    )


def reopened(controller):
    again = registry.create(json.loads(json.dumps(controller.spec.as_json())))
    again.restore(controller.snapshot())
    return again


def test_a_state_is_upgraded_once_and_may_gain_a_field_but_is_not_downgraded(monkeypatch):
    released_with(monkeypatch, counter=FirstCounter)
    old = registry.create(changed(SPEC, policy="counter"))
    for step in range(3):
        old.decide(reading(step))

    released_with(monkeypatch, counter=SecondCounter)
    new = reopened(reopened(old))
    assert (new.policy.state.halves, new.policy.state.gained.tolist()) == (6, [1, 1])

    released_with(monkeypatch, counter=FirstCounter)
    with pytest.raises(NewerState):
        reopened(new)


def test_a_repeated_spec_keeps_an_option_whose_default_has_changed(monkeypatch):
    class LaterOptions(RatioOptions):
        tolerance: float = Field(0.3)
        gained: int = 7

    spec = changed(SPEC, policy="ratio")
    old = registry.create(spec)
    monkeypatch.setattr(Ratio, "Options", LaterOptions)
    monkeypatch.setattr("controllers.control.ratio.RatioOptions", LaterOptions)
    assert registry.create(spec).spec.options == {"tolerance": 0.3, "gained": 7}
    assert registry.revise(reopened(old), spec).spec.options == {"tolerance": 0.1, "gained": 7}
    with pytest.raises(Conflict, match=r"options\.tolerance"):
        registry.revise(reopened(old), changed(spec, options__tolerance=0.3))


def test_a_repeated_spec_keeps_its_policy_when_the_default_has_changed(monkeypatch):
    old = registry.create(SPEC)
    released_with(monkeypatch, counter=FirstCounter)
    assert registry.create(SPEC).spec.policy == "counter"
    assert registry.revise(old, SPEC).spec == old.spec
    with pytest.raises(Conflict, match="policy"):  # null asks for the default
        registry.revise(old, changed(SPEC, policy=None))


def test_a_stored_policy_that_cannot_serve_the_new_spec_is_not_assumed():
    old = registry.create(changed(SPEC, policy="ofulq"))
    with pytest.raises(Conflict, match='from "ofulq" to "tracking-ofu"'):
        registry.revise(old, changed(SPEC, signals__cpu={"ceiling": 1}))


@pytest.mark.parametrize(
    "spec", [{"kind": "bandit", "arms": ["a", "b"]}, {"kind": "mdp", "states": 2, "actions": 2}]
)
def test_a_range_of_rewards_that_is_left_out_is_as_stored(spec):
    old = registry.create(spec | {"reward_range": [0, 5]})
    assert registry.revise(old, spec).spec == old.spec


def test_what_can_be_revised_is_removed_by_leaving_it_out():
    spec = changed(SPEC, knobs__keep_alive__max_change=..., signals__cpu__weight=...)
    assert registry.revise(registry.create(SPEC), spec).spec == registry.create(spec).spec
