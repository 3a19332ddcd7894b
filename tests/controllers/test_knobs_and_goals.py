"""Switches, a few whole numbers and named choices as knobs, and floors as goals."""

import json

import numpy as np
import pytest

from controllers import registry
from controllers.shapes import Conflict, Invalid
from tests.seeds import SEED, generator, sample_sizes

SWITCH = {"min": 0, "max": 1, "initial": 0, "resolution": 1}
CACHES = {"choices": ["lru", "lfu", "arc", "fifo", "clock"], "initial": "lru"}
LIMIT = {"min": 1, "max": 1000, "initial": 100, "resolution": 1}


def spec_of(goal, knob, **more):
    return {"kind": "control", "seed": SEED, "signals": {"y": goal}, "knobs": {"u": knob}} | more


def settings_tried(spec, signal_at, periods, noise=0.1, **told):
    controller, rng = registry.create(spec), generator(spec["seed"])
    tried = [spec["knobs"]["u"]["initial"]]
    for _ in range(periods):
        signals = {"y": signal_at(tried[-1]) * rng.normal(1, noise)}
        request = {"signals": signals, "knobs": {"u": tried[-1]}} | told
        tried.append(controller.decide(request)["action"]["u"])
    return tried


@pytest.mark.parametrize(
    ("knob", "latencies"),
    [
        (SWITCH, {0: 1, 1: 0.5}),
        (SWITCH, {0: 1, 1: 2}),
        (SWITCH | {"initial": 1}, {0: 0.5, 1: 1}),
        ({"choices": [False, True], "initial": False}, {False: 1, True: 0.5}),
        (SWITCH | {"min": 1, "max": 4, "initial": 1}, {1: 1, 2: 0.8, 3: 0.5, 4: 0.9}),
        ({"choices": [1, 2, 4, 64], "initial": 64}, {1: 1, 2: 0.5, 4: 0.8, 64: 1}),
        (CACHES, {"lru": 1, "lfu": 1.3, "arc": 1.1, "fifo": 0.6, "clock": 1.5}),
    ],
)
@sample_sizes(2, 20)
def test_the_best_of_a_few_values_is_found_and_kept(knob, latencies, sample):
    best = min(latencies, key=latencies.get)
    specs = [spec_of({"minimize": True}, knob, seed=seed) for seed in sample]
    runs = [settings_tried(spec, latencies.get, 300) for spec in specs]
    assert np.mean([[value == best for value in run[-50:]] for run in runs]) >= 0.85
    assert {type(value) for run in runs for value in run} == {type(best)}


@pytest.mark.parametrize(
    ("knob", "signals", "policy"),
    [
        (SWITCH, {0: 1, 1: 0.5}, "tracking-ofu"),
        ({"choices": ["on", "off"], "initial": "on"}, {"on": 1, "off": 0.5}, "tracking-ofu"),
        (CACHES, {"lru": 1, "lfu": 1.3, "arc": 1.1, "fifo": 0.5, "clock": 1.5}, "knob-thompson"),
    ],
)
@sample_sizes(2, 20)
def test_a_choice_is_made_to_keep_a_ceiling(knob, signals, policy, sample):
    specs = [spec_of({"ceiling": 0.7}, knob, seed=seed) for seed in sample]
    assert registry.create(specs[0]).spec.policy == policy
    ends = [settings_tried(spec, signals.get, 200, noise=0.05)[-1] for spec in specs]
    assert np.mean([signals[end] < 0.7 for end in ends]) >= 0.85


def test_knob_ucb_tries_every_choice():
    spec = spec_of({"minimize": True}, CACHES, policy="knob-ucb", options={"points": 2})
    assert set(settings_tried(spec, len, 30)) == set(CACHES["choices"])


@pytest.mark.parametrize("policy", ["tracking-ofu", "tracking-psrl"])
@sample_sizes(3, 20)
def test_a_knob_that_does_nothing_where_it_starts_is_tried_further_out(policy, sample):
    knob = {"min": 1, "max": 10_000, "initial": 1, "resolution": 1}
    specs = [spec_of({"target": 50}, knob, seed=seed, policy=policy) for seed in sample]
    ends = [settings_tried(spec, lambda n: 5 + 0.05 * n, 150)[-1] for spec in specs]
    assert ends == pytest.approx([900] * len(ends), rel=0.25)


@sample_sizes(3, 20)
def test_a_knob_that_does_nothing_anywhere_is_put_back(sample):
    specs = [spec_of({"target": 50}, LIMIT, seed=seed) for seed in sample]
    ends = [settings_tried(spec, lambda _: 80, 200, noise=0.03)[-1] for spec in specs]
    assert np.mean(np.equal(ends, 100)) >= 0.85


@pytest.mark.parametrize("policy", ["tracking-ofu", "tracking-psrl", "knob-thompson"])
@pytest.mark.parametrize("power", [1, -1])
@sample_sizes(2, 20)
def test_a_floor_is_restored_by_a_modest_move(policy, power, sample):
    def served(limit):
        return 300 * (limit / 100) ** power

    specs = [spec_of({"floor": 500}, LIMIT, seed=seed, policy=policy) for seed in sample]
    ends = [served(settings_tried(spec, served, 80, noise=0.02)[-1]) for spec in specs]
    assert 500 <= np.median(ends) <= 800


@pytest.mark.parametrize(("signal", "told"), [(600, {}), (0, {"load": 0})])
def test_a_floor_that_is_kept_or_has_no_visitors_moves_nothing(signal, told):
    spec = spec_of({"floor": 500}, LIMIT)
    assert set(settings_tried(spec, lambda _: signal, 60, noise=0.02, **told)) == {100}


@sample_sizes(2, 20)
def test_a_floor_bounds_an_objective(sample):
    ends = []
    for seed in sample:
        signals = {"memory": {"minimize": True}, "served": {"floor": 40}}
        controller = registry.create(spec_of(None, LIMIT, seed=seed) | {"signals": signals})
        rng, limit = generator(seed), 100
        for _ in range(150):
            readings = {name: limit * rng.normal(1, 0.01) for name in signals}
            limit = controller.decide({"signals": readings})["action"]["u"]
        ends.append(limit)
    assert 40 <= np.median(ends) <= 48


def test_a_broken_floor_is_named_in_the_reason_and_the_condition():
    controller = registry.create(spec_of({"floor": 500}, LIMIT))
    answers = [controller.decide({"signals": {"y": 400}}) for _ in range(2)]
    assert answers[-1]["reason"] == "y is 100 under its floor"
    assert controller.status()["condition"] == "under_floor"


@pytest.mark.parametrize(
    ("goal", "knob", "policy", "error"),
    [
        ({"floor": 1, "ceiling": 2}, LIMIT, None, "signals.y: needs exactly one"),
        ({"floor": 1}, LIMIT, "ofulq", "signals.y.floor: ofulq .* no floors.*tracking-ofu"),
        ({"target": 1}, CACHES, "tracking-ofu", "knobs.u.choices: .*two names.*knob-thompson"),
        ({"target": 1}, CACHES, "pi", "knobs.u.choices: pi needs a range"),
        ({"target": 1}, CACHES | {"initial": "LRU"}, None, "knobs.u.initial: must be one of"),
        ({"target": 1}, CACHES | {"min": 0}, None, "knobs.u.min: unknown field"),
        ({"target": 1}, CACHES | {"raises": ["y"]}, None, "knobs.u.raises: names have no order"),
        ({"target": 1}, {"choices": [1, True], "initial": 1}, None, "knobs.u.choices: must be all"),
        ({"target": 1}, {"choices": [1, 1.0], "initial": 1}, None, "knobs.u.choices: .* twice"),
        ({"target": 1}, {"choices": [0, 1], "initial": True}, None, "knobs.u.initial: must be one"),
        ({"target": 1}, {"choices": ["", "a"], "initial": "a"}, None, "choices.0: .* printable"),
    ],
)
def test_a_spec_that_cannot_be_served_is_refused_by_field(goal, knob, policy, error):
    with pytest.raises(Invalid, match=error):
        registry.create(spec_of(goal, knob, policy=policy))


@pytest.mark.parametrize(
    ("knob", "value"), [(CACHES, "mru"), (CACHES, 1), (LIMIT, "7"), (LIMIT, True)]
)
def test_a_value_that_the_knob_cannot_have_is_refused(knob, value):
    controller = registry.create(spec_of({"minimize": True}, knob))
    with pytest.raises(Invalid, match=r"^knobs\.u: "):
        controller.decide({"signals": {"y": 1}, "knobs": {"u": value}})
    with pytest.raises(Invalid, match=r"^action\.u: "):
        controller.pause({"action": {"u": value}})


def test_choices_may_come_in_any_order_but_others_are_another_problem():
    controller = registry.create(spec_of({"minimize": True}, {"choices": [0, 1], "initial": 0}))
    controller.pause({"action": {"u": 1}})
    reordered = spec_of({"minimize": True}, {"choices": [1, 0], "initial": 0})
    assert registry.revise(controller, reordered).paused == {"action": {"u": 1}}

    booleans = spec_of({"minimize": True}, {"choices": [False, True], "initial": False})
    with pytest.raises(Conflict, match=r"knobs\.u\.choices"):
        registry.revise(controller, booleans)
    fresh = registry.start_afresh(controller, booleans)
    assert json.dumps(fresh.decide({"signals": {"y": 1}})["action"]) == '{"u": false}'


@pytest.mark.parametrize("whole", [1, 100])
def test_a_floor_on_a_share_does_just_what_a_ceiling_on_the_rest_does(whole):
    def limits(goal, hint, shown):
        controller, rng = registry.create(spec_of(goal, LIMIT | {hint: ["y"]})), generator()
        tried = [100]
        for period in range(160):
            failed = 0.02 * (100 / tried[-1]) ** 3 if 20 < period < 60 else 0.001
            signals = {"y": whole * shown(failed * rng.normal(1, 0.1))}
            tried.append(controller.decide({"signals": signals})["action"]["u"])
        return tried

    by_floor = limits({"floor": 0.99 * whole}, "raises", lambda failed: 1 - failed)
    by_ceiling = limits({"ceiling": 0.01 * whole}, "lowers", lambda failed: failed)
    assert max(by_floor) > 125
    assert by_floor[-1] == by_ceiling[-1] == 100
    assert np.mean(by_floor) == pytest.approx(np.mean(by_ceiling), rel=0.1)


@pytest.mark.parametrize("policy", ["tracking-ofu", "knob-thompson"])
@sample_sizes(2, 20)
def test_a_floor_of_95_need_not_be_on_a_share(policy, sample):
    ends = []
    for seed in sample:
        spec = spec_of({"floor": 95}, LIMIT, seed=seed, policy=policy)
        per_worker = iter([3] * 30 + [0.5] * 100)
        ends.append(settings_tried(spec, lambda n, each=per_worker: n * next(each), 130, 0.02)[-1])
    assert 190 <= np.median(ends) <= 300
