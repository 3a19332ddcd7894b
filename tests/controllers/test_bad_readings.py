"""No single reading poisons a default policy, whatever it says and whenever it comes."""

import json
import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controllers import registry
from simulator.environments.pool import Pool
from simulator.environments.pool_scenarios import Scenario
from simulator.environments.pool_server import Phase, Traits
from simulator.play import controller_for
from tests.seeds import SEED, generator
from tests.support import DATA

LIMIT = {"min": 1, "max": 1000, "initial": 100, "resolution": 1}
NOISE = 0.02
PERIODS, SHIFT_AT, LAST = 260, 80, 40


class Server(NamedTuple):
    goals: dict
    signals: Callable  # of the knob and the load, without noise
    knob: dict = LIMIT
    # Of the knob. A limit is kept anywhere in a band, and an optimum is flat, so those get more.
    same_within: float = 0.1


# The load changes at SHIFT_AT, so that a policy which has stopped working ends up elsewhere.
SERVERS = {
    "a target": Server({"y": {"target": 0.6}}, lambda u, load: {"y": 80 * load / u}),
    "a target of zero": Server({"y": {"target": 0}}, lambda u, load: {"y": 150 * load / u - 1}),
    "a ceiling": Server(
        {"y": {"ceiling": 200}}, lambda u, load: {"y": 4 * u * load}, LIMIT | {"raises": ["y"]}, 0.2
    ),
    "a floor": Server(
        {"y": {"floor": 200}}, lambda u, load: {"y": u / load}, LIMIT | {"raises": ["y"]}, 0.2
    ),
    "maximize": Server(
        {"y": {"maximize": True}}, lambda u, load: {"y": load / (u / 30 + 30 / u) ** 2}, LIMIT, 0.3
    ),
    "minimize": Server(
        {"y": {"minimize": True}},
        lambda u, load: {"y": load * (u / 300 + 300 / u) ** 2},
        LIMIT,
        0.3,
    ),
    "maximize under a ceiling": Server(
        {"y": {"maximize": True}, "z": {"ceiling": 1}},
        lambda u, load: {"y": u * load, "z": u / 250},
        same_within=0.3,
    ),
}


@cache
def knob_at_the_end(name, at=None, spoil=None, seed=SEED):
    """`spoil` changes the request of period `at`."""
    server, noise = SERVERS[name], generator(seed)
    spec = {"kind": "control", "seed": seed, "signals": server.goals, "knobs": {"u": server.knob}}
    controller, knobs = registry.create(spec), [server.knob["initial"]]
    for period in range(PERIODS):
        load = 1 if period < SHIFT_AT else 0.7
        signals = {
            signal: value + NOISE * noise.normal() * (abs(value) if "zero" not in name else 1)
            for signal, value in server.signals(knobs[-1], load).items()
        }
        request = {"signals": signals, "load": 50 * load * noise.normal(1, NOISE)}
        if period == at:
            spoil(request)
        knobs.append(controller.decide(request)["action"]["u"])
    return np.median(knobs[-LAST:])


def spoiling(field, how):
    def spoil(request):
        place = request if field == "load" else request["signals"]
        name = field if field in place else "y"
        value = min(max(how(place[name]), -1e18), 1e18)
        place[name] = abs(value) if field == "load" else value

    return spoil


def assert_ends_as_without(name, at, spoil):
    apart = math.log(knob_at_the_end(name, at, spoil) / knob_at_the_end(name))
    assert abs(apart) < SERVERS[name].same_within


@pytest.mark.parametrize(
    ("name", "at", "field", "how"),
    [
        ("a target of zero", 0, "y", lambda _: -(2**32) / 15),
        ("a target of zero", 30, "y", lambda _: -(2**32) / 15),
        ("a target of zero", 30, "y", lambda _: -3),
        ("maximize", 0, "y", lambda value: 1e6 * value),
        ("minimize", 6, "y", lambda value: 3 * value),  # in its first trial
        ("maximize under a ceiling", 5, "z", lambda _: 1e9),
        ("minimize", 0, "y", lambda value: 1e-6 * value),
        ("a ceiling", 30, "load", lambda value: 1e6 * value),
        ("maximize", 0, "load", lambda value: 1e6 * value),
    ],
)
def test_readings_that_are_known_to_be_dangerous(name, at, field, how):
    assert_ends_as_without(name, at, spoiling(field, how))


# Whatever number at all, or the true one times anything from a millionth to a million.
wrong_numbers = st.one_of(
    st.floats(-1e18, 1e18).map(lambda number: lambda _: number),
    st.floats(-6, 6).map(lambda power: lambda value: value * 10**power),
    st.floats(-4, 4).map(lambda factor: lambda value: value * factor),
)
times = st.integers(0, 8) | st.integers(0, SHIFT_AT + 20)


@pytest.mark.parametrize("name", SERVERS)
@settings(max_examples=8, phases=["generate"])
@given(times, st.sampled_from(["y", "z", "load"]), wrong_numbers)
def test_with_one_arbitrary_reading_it_ends_up_as_without(name, at, field, how):
    assert_ends_as_without(name, at, spoiling(field, how))


# It can answer 40 a second, and thrashes when it has more than 24 at once.
CALM = Phase(40, rate=16, cores=4)
RUSH = Scenario(Traits(thrashing=24), [CALM, CALM._replace(seconds=90, rate=64)])
POOL_NUMBERS = ["seconds", "arrivals", "answers", "refusals", "failures", "in_flight", "waiting"]


@cache
def answers_at_the_end(at=math.inf, field=None, how=None):
    """A second, in time, over the last half minute of a rush."""
    world = Pool(SEED, {"early": True}, RUSH)
    controller, counts = controller_for(world, None, SEED), []
    while not world.is_over:
        request = dict(world.observation)
        if world.server.now >= at:
            low, high = (0.001, 1e6) if field == "seconds" else (0, 1e18)
            at, request[field] = math.inf, min(max(abs(how(request[field])), low), high)
        world.heed(answer := controller.decide(request))
        world.step(answer["action"])
        counts.append((world.server.now, world.in_time))
    times, in_time = np.transpose(counts)
    return (in_time[-1] - np.interp(times[-1] - 30, times, in_time)) / 30


@pytest.mark.parametrize(
    ("at", "field", "how"),
    [
        (0, "in_flight", lambda _: 139),
        (15, "answers", lambda _: 1000),
        (30, "answers", lambda _: 2**32),
        (30, "seconds", lambda _: 1e6),
        (46, "answers", lambda _: 0),
        (65, "answers", lambda value: value / 8),
    ],
)
def test_a_pool_is_saved_from_a_rush_after_a_bad_period(at, field, how):
    assert answers_at_the_end(at, field, how) > 0.8 * answers_at_the_end()


@settings(max_examples=25, phases=["generate"])
@given(st.floats(0, 70), st.sampled_from(POOL_NUMBERS), wrong_numbers)
def test_with_one_arbitrary_reading_a_pool_ends_up_as_without(at, field, how):
    assert answers_at_the_end(at, field, how) > 0.7 * answers_at_the_end()


@pytest.mark.parametrize(("name", "right"), [("a target of zero", 300), ("maximize", 30)])
def test_a_state_that_one_reading_poisoned_in_0_2_0_recovers(name, right):
    """Release 0.2.0 stored these after 20 periods, one of which had a wild reading."""
    stored = json.loads((DATA / "released/poisoned-0.2.0.json").read_text())[name]
    controller, knobs = registry.create(stored["spec"]), [stored["knob"]]
    controller.restore(stored["state"])
    for _ in range(120):
        request = {"signals": SERVERS[name].signals(knobs[-1], 2)}
        knobs.append(controller.decide(request)["action"]["u"])
    assert np.median(knobs[-20:]) == pytest.approx(right, rel=SERVERS[name].same_within)
