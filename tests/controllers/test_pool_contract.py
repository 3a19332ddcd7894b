"""What every registered policy of the `pool` kind must do."""

import json
import math

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from controllers import registry
from controllers.shapes import Conflict, Invalid
from simulator.environments.pool import Pool
from simulator.play import play
from tests.seeds import SEED
from tests.support import Restarting, changed

SPEC = {"kind": "pool", "knobs": {"limit": {"min": 2, "max": 150, "initial": 150}}}
CALM = {"seconds": 5, "arrivals": 50, "answers": 50, "refusals": 0, "in_flight": 2, "waiting": 0}


@pytest.fixture(params=list(registry.POLICIES["pool"]), scope="module")
def spec(request):
    return SPEC | {"policy": request.param, "seed": SEED}


def rush():
    return Pool(SEED, {"scenario": "small-site", "machine": True, "early": True})


def test_a_restart_at_every_step_changes_no_answer_and_the_state_does_not_grow(spec):
    restarting = Restarting(spec)
    assert list(play(restarting, rush(), 60)) == list(play(registry.create(spec), rush(), 60))
    assert max(restarting.sizes) < 2 * min(restarting.sizes)  # zeros become long decimals


def test_a_recording_teaches_what_the_same_periods_would(spec):
    live, taught, world, periods = registry.create(spec), registry.create(spec), rush(), []
    live.pause({})
    for _ in range(30):
        periods.append(world.observation)
        world.step(live.decide(world.observation)["action"])
    assert (taught.study({"readings": periods}), taught.step) == (30, 0)
    assert taught.policy.learned() == live.policy.learned()


def test_a_missing_reading_holds_the_limit_and_teaches_nothing(spec):
    controller = registry.create(spec)
    controller.decide(CALM)
    learned = controller.policy.learned()
    answer = controller.decide(CALM | {"answers": None, "knobs": {"limit": 9}})
    assert (answer["action"], "answers" in answer["reason"]) == ({"limit": 9}, True)
    assert (controller.policy.learned(), controller.status()["condition"]) == (
        learned,
        "no_reading",
    )


def test_the_status_has_rates_and_times(spec):
    controller = registry.create(spec)
    controller.decide(CALM | {"arrivals": 100, "refusals": 50, "waiting": 6})
    values = {name: signal["value"] for name, signal in controller.status()["signals"].items()}
    assert values == {
        **{"arrivals_per_second": 20, "answers_per_second": 10, "refusals_per_second": 10},
        **{"in_flight": 2, "waiting": 6, "answer_seconds": 0.2},
        "in_time": pytest.approx((1 - math.exp(-1 / 0.5)) / 2),
    }


def test_a_pin_holds_through_a_rush_which_is_still_called_one(spec):
    controller = registry.create(spec)
    controller.pause({"action": {"limit": 30}})
    assert {answer["action"]["limit"] for answer in play(controller, rush(), 30)} == {30}
    assert controller.status()["condition"] == "overloaded"


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"seconds": 0}, "seconds"),
        ({"waiting": ...}, "waiting"),
        ({"answers": -1}, "answers"),
        ({"knobs": {"limit": 0}}, "knobs.limit"),
        ({"idle_cpu": 50}, "idle_cpu"),
        ({"knobs": {"threads": 4}}, "knobs.threads"),
    ],
)
def test_a_refused_request_changes_nothing(spec, changes, field):
    controller = registry.create(spec)
    before = controller.snapshot()
    with pytest.raises(Invalid) as refusal:
        controller.decide(changed(CALM, **changes))
    assert (refusal.value.field, controller.snapshot()) == (field, before)


def test_new_bounds_and_a_new_deadline_keep_what_was_learned_and_another_knob_does_not(spec):
    controller = registry.create(spec)
    controller.decide(CALM)
    limit = {"min": 2, "max": 9, "initial": 9}
    revised = registry.revise(controller, changed(spec, deadline=3, knobs__limit=limit))
    assert revised.policy.learned() == controller.policy.learned()
    assert revised.decide(CALM | {"knobs": {"limit": 150}})["action"] == {"limit": 9}
    with pytest.raises(Conflict, match="knobs"):
        registry.revise(controller, spec | {"knobs": {"workers": limit}})


counts = st.floats(0, 1e18) | st.integers(0, 300) | st.sampled_from([0, 5e-324, 1e-9])
periods = st.fixed_dictionaries(
    {"seconds": st.floats(0.001, 1e6) | st.sampled_from([1, 5, 60])}
    | dict.fromkeys(("arrivals", "answers", "refusals", "in_flight", "waiting"), counts),
    optional={
        "failures": counts,
        "idle_cpu": st.floats(0, 1),
        "free_memory": st.floats(0, 1),
        "knobs": st.fixed_dictionaries({"limit": counts.map(lambda count: max(count, 1))}),
    },
)


@settings(max_examples=30, phases=[Phase.generate])
@given(st.lists(st.tuples(periods, st.integers(1, 3)), min_size=3, max_size=8))
def test_no_action_leaves_its_bounds_whatever_is_reported(spec, history):
    controller = registry.create(spec)
    for period, times in history:
        for _ in range(times):
            answer = controller.decide(period)
            assert answer["action"]["limit"] in range(2, 151)
            json.dumps([answer, controller.status()], allow_nan=False)
    json.dumps(controller.describe(), allow_nan=False)


def test_a_limit_that_would_admit_nobody_is_refused():
    with pytest.raises(Invalid, match=r"knobs\.limit\.min"):
        registry.create(changed(SPEC, knobs__limit__min=0))
