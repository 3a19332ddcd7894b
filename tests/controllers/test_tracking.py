"""The default policy's promises, on seeds that it was not tuned on."""

import numpy as np
import pytest

from controllers import registry
from controllers.control.tracking.search import minimise
from simulator.environments import random_server
from simulator.environments.apache_linear import ApacheLinear
from simulator.environments.apache_prefork import ApachePrefork
from simulator.environments.random_server import RandomServer
from simulator.environments.traffic import SHAPES
from simulator.experiments import ceilings, targets, unseen_servers
from simulator.play import controller_for
from tests.seeds import SEED, generator, sample_sizes
from tests.support import SPEC, changed, drive

both_policies = pytest.mark.parametrize("policy", ["tracking-ofu", "tracking-psrl"])


def prefork_controller():
    return registry.create(ApachePrefork(SEED, {}).controller)


def report(controller, memory, saturation, **rest):
    return controller.decide({"signals": {"memory": memory, "saturation": saturation}, **rest})


@both_policies
@sample_sizes(2, 6, 40)
def test_it_follows_load_steps_with_few_changes(policy, sample):
    runs = [targets.run(1440, ("load-steps", policy), seed) for seed in sample]
    assert np.mean([run.excess for run in runs]) < 3
    assert np.mean([run.changes for run in runs]) < 5
    assert np.median([run.from_cold for run in runs]) <= 30
    assert np.median([run.after_steps for run in runs]) <= 10


@both_policies
def test_it_recovers_from_a_flipped_sign(policy):
    server = ApacheLinear(SEED, {"disturbance": "flipped-sign"})
    drive(controller_for(server, policy, SEED), server, 1440 + 200)
    assert server.steady(server.setting) == pytest.approx([0.5, 0.6], abs=0.06)


@sample_sizes(2, 12)
def test_it_finds_its_way_back_from_a_signal_that_has_fallen_to_zero(sample):
    # When the foreign load goes, the knobs that fought it leave the cpu at about zero.
    runs = [targets.run(2880, ("foreign-cpu", "tracking-ofu"), seed) for seed in sample]
    assert np.mean([run.excess for run in runs]) < 15


def test_an_idle_night_does_not_run_the_knobs_to_their_bounds():
    server = ApacheLinear(SEED, {"disturbance": "idle-night"})
    answers = drive(controller_for(server, "tracking-ofu", SEED), server, 1100)
    assert "idle" in answers[-1]["reason"]
    assert answers[-1]["action"] == pytest.approx(answers[955]["action"], rel=0.25)


@both_policies
@sample_sizes(3, 30)
def test_it_meets_a_rush_within_its_ceilings_and_then_goes_home(policy, sample):
    runs, stock = (
        [ceilings.run(SHAPES, 108, ("rush", name), seed) for seed in sample]
        for name in (policy, ceilings.STOCK)
    )
    assert sum(run.timeouts for run in runs) <= 0.05 * sum(run.timeouts for run in stock)
    assert np.mean([run.memory_kept for run in runs]) >= 95
    assert np.median([run.last_keep_alive / run.history[:, 2].min() for run in runs]) >= 1.4


def test_while_no_ceiling_is_broken_the_operators_setting_stands():
    controller = prefork_controller()
    for level in np.linspace(0.1, 1, 12):  # a steep ramp that stops just under both
        answer = report(controller, 229 * level, 0.69 * level, load=100 * level)
        assert not answer["changed"]


def test_a_ceiling_that_is_barely_broken_brings_a_modest_move():
    controller = prefork_controller()
    for memory in (60, 90, 130, 180, 235):
        answer = report(controller, memory, 0.3)
    assert 75 <= answer["action"]["max_clients"] < 100
    assert answer["reason"] == "memory is 5 over its ceiling"


def test_one_outlier_moves_nothing_and_two_in_a_row_do():
    controller = prefork_controller()
    for _ in range(30):
        report(controller, 100, 0.3)
    assert not report(controller, 100, 3)["changed"]
    for _ in range(5):
        assert not report(controller, 100, 0.3)["changed"]
    assert [report(controller, 100, 3)["changed"] for _ in range(2)] == [False, True]


def test_the_reading_that_holds_a_reload_has_no_effect():
    def answers(first_reading):
        controller, knobs = prefork_controller(), {"keep_alive": 2, "max_clients": 100}
        for _ in range(5):
            report(controller, 100, 0.5)
        assert not report(controller, 100, first_reading, knobs=knobs)["changed"]
        return [report(controller, 100, 0.9, knobs=knobs)["action"] for _ in range(5)]

    assert answers(0.01) == answers(5)


def test_a_rise_in_load_is_not_blamed_on_the_knobs():
    def learned_gain(with_load):
        controller = prefork_controller()
        for workers in np.repeat([100, 110, 120, 130, 140, 150], 4).tolist():
            load = workers**2 / 100  # it happens to rise whenever the knob does
            told = {"load": load} if with_load else {}
            report(
                controller,
                100,
                0.2 * load / workers,
                knobs={"keep_alive": 5, "max_clients": workers},
                **told,
            )
        return controller.policy.learned()["signals"]["saturation"]["gains"]["max_clients"]["mean"]

    assert learned_gain(with_load=True) < 1.5 * learned_gain(with_load=False) < 0


@both_policies
@sample_sizes(2, 15)
def test_an_unreachable_target_is_reported_and_the_knobs_come_to_rest(policy, sample):
    runs = [unseen_servers.run(1200, ("unreachable", policy), seed) for seed in sample]
    assert np.median([run.late_unreachable for run in runs]) == 100
    assert np.mean([run.late_changes for run in runs]) <= 2


def test_advice_that_is_ignored_never_makes_a_target_unreachable():
    controller = registry.create(SPEC)
    request = {
        "signals": {"cpu": 0.9, "memory": 0.6},
        "knobs": {"keep_alive": 11, "max_clients": 600},
    }
    answers = [controller.decide(request) for _ in range(200)]
    assert answers[-1]["changed"]
    assert not any("unreachable" in answer["reason"] for answer in answers)


def test_slow_progress_is_not_taken_for_an_unreachable_target():
    knobs = {"u": {"min": 1, "max": 1000, "initial": 100, "max_change": 2, "raises": ["y"]}}
    controller = registry.create(changed(SPEC, signals={"y": {"target": 1}}, knobs=knobs))
    u = 100
    for _ in range(300):
        answer = controller.decide({"signals": {"y": u / 300}})
        assert "unreachable" not in answer["reason"]
        u = answer["action"]["u"]
    assert u == pytest.approx(300, rel=0.05)


def test_units_change_no_decision(monkeypatch):
    # Powers of two scale exactly. Other units round otherwise, which can break a tie between moves.
    monkeypatch.setattr(random_server, "UNITS", (2.0**30, 128.0, 256.0, 2.0**-8))

    def relative_actions(units):
        server = RandomServer(SEED, {"units": units, "ceilings": 1})
        answers = drive(controller_for(server, "tracking-ofu", SEED), server, 30)
        return np.array([list(answer["action"].values()) for answer in answers]) / server.knob_units

    assert relative_actions("mixed") == pytest.approx(relative_actions("plain"), rel=1e-3)


@sample_sizes(3, 30)
def test_a_target_of_zero_in_large_units(sample):
    knobs = {"u": {"min": -10, "max": 10, "initial": 0}}
    spec, misses = changed(SPEC, signals={"y": {"target": 0}}, knobs=knobs), []
    for seed in sample:
        controller, noise, u = registry.create(spec), generator(seed), 0
        for _ in range(60):
            request = {"signals": {"y": 4000 - 1000 * u + noise.normal(0, 100)}}
            u = controller.decide(request)["action"]["u"]
        misses.append(abs(u - 4))
    assert np.mean(misses) < 0.3


@pytest.mark.parametrize("server", list(unseen_servers.SERVERS)[2:])
@sample_sizes(2, 20)
def test_it_does_far_better_than_nothing_on_servers_of_other_shapes(server, sample):
    ours, nothing = (
        np.mean([unseen_servers.run(400, (server, policy), seed).cost for seed in sample])
        for policy in ("tracking-ofu", "fixed")
    )
    assert ours < nothing / 5


def test_a_knob_of_three_notches_still_moves():
    knobs = {"u": {"min": 1, "max": 3, "initial": 1, "resolution": 1}}
    controller, u = registry.create(changed(SPEC, signals={"y": {"ceiling": 1}}, knobs=knobs)), 1
    for _ in range(30):
        u = controller.decide({"signals": {"y": 2.4 / u}})["action"]["u"]
    assert u == 3


def test_doubt_stays_bounded_however_long_it_is_quiet():
    controller = registry.create(SPEC)
    controller.decide({"signals": {"cpu": 0.5, "memory": 0.6}})
    policy = controller.policy
    model, prior = policy.state.known.filters[0], policy.model.priors[0]
    for _ in range(20_000):
        model.update(0.0, 0.0, policy.tuning)
    assert (model.covariance.diagonal() <= prior.variance * 1.001).all()
    assert np.linalg.eigvalsh(model.covariance).min() > 0


def test_the_search_follows_a_valley_in_six_dimensions():
    best = np.array([0.3, -0.5, 0.1, 0.6, -0.2, 0.0])

    def cost(moves):
        return 20 * (moves - best).sum(1) ** 2 + ((moves - best) ** 2).sum(1)

    found = minimise(cost, np.full(6, -0.7), np.full(6, 0.7))
    assert cost(found[None]) < 0.01 * cost(np.zeros((1, 6)))


def settle(controller, signals_at, periods, u, load=None):
    """Run a one-knob server with 2% noise. Returns each period's knob."""
    noise, knobs = generator(SEED + controller.step), []
    for period in range(periods):
        signals = {name: value * noise.normal(1, 0.02) for name, value in signals_at(u).items()}
        told = {"load": load(period) if callable(load) else load}
        knobs.append(
            u := controller.decide({"signals": signals, "knobs": {"u": u}} | told)["action"]["u"]
        )
    return np.array(knobs)


def one_knob(signals, **knob):
    return registry.create(
        changed(SPEC, signals=signals, knobs={"u": {"min": 1, "max": 1000} | knob})
    )


def test_a_wide_range_from_zero_brings_no_wild_move():
    controller = one_knob({"y": {"target": 0.6}}, min=0, max=10_000, initial=20, resolution=1)
    knobs = settle(controller, lambda u: {"y": u / 50}, 100, 20)
    assert knobs.max() < 60
    assert knobs[-1] == pytest.approx(30, abs=2)


def test_a_server_that_got_faster_under_the_same_load_is_not_idle():
    controller = one_knob({"y": {"target": 0.6}}, initial=30)
    settle(controller, lambda u: {"y": u / 50}, 50, 30, load=50)
    assert settle(controller, lambda u: {"y": u / 150}, 60, 30, load=50)[-1] == pytest.approx(
        90, rel=0.1
    )


def test_a_new_weight_during_an_idle_night_moves_nothing():
    old = one_knob({"y": {"target": 0.6}}, initial=30)
    settle(old, lambda u: {"y": u / 50}, 50, 30)
    resting = settle(old, lambda u: {"y": 0.05}, 20, 30)[-1]
    new = one_knob({"y": {"target": 0.6, "weight": 2}}, initial=30)
    new.inherit(old)
    assert set(settle(new, lambda u: {"y": 0.05}, 100, resting)) == {resting}


def test_a_relative_signal_may_start_far_over_its_target():
    controller = one_knob({"y": {"target": 0}}, initial=5)
    assert settle(controller, lambda u: {"y": 20 / u - 1}, 100, 5)[-1] == pytest.approx(
        20, rel=0.05
    )


def test_a_ceiling_outranks_a_target():
    controller = one_knob({"cpu": {"target": 0.6}, "memory": {"ceiling": 100}}, initial=20)
    knobs = settle(controller, lambda u: {"cpu": u / 100, "memory": 2.5 * u}, 400, 20)
    assert np.mean(knobs <= 42) > 0.95
    assert np.median(knobs) > 34


def test_a_load_that_tells_nothing_brings_few_changes():
    controller, draws = one_knob({"y": {"target": 0.6}}, initial=30), generator()
    knobs = settle(controller, lambda u: {"y": u / 50}, 400, 30, lambda _: int(draws.poisson(0.5)))
    assert np.count_nonzero(np.diff(knobs)) <= 8


def test_a_knob_that_was_pinned_at_zero_can_be_given_a_range():
    old = one_knob({"y": {"target": 0.6}}, min=0, max=0, initial=0)
    settle(old, lambda u: {"y": 0.4}, 5, 0)
    new = one_knob({"y": {"target": 0.6}}, min=0, initial=0)
    new.inherit(old)
    assert settle(new, lambda u: {"y": 0.4 + u / 2000}, 60, 0)[-1] == pytest.approx(400, rel=0.15)


def test_a_small_max_change_does_not_price_out_the_only_cure():
    controller = one_knob({"y": {"ceiling": 1}}, initial=100, max_change=2)
    assert settle(controller, lambda u: {"y": u / 40}, 200, 100)[-1] <= 41


@pytest.mark.parametrize("target", [0, -5])
def test_a_signal_far_under_a_target_that_is_no_amount_is_not_idle(target):
    controller = one_knob({"y": {"target": target}}, initial=20, raises=["y"])
    knobs = settle(controller, lambda u: {"y": u - 60}, 150, 20)
    assert knobs[-1] == pytest.approx(60 + target, abs=2)
