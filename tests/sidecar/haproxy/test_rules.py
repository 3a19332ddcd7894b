import math

import pytest

from sidecar.client import Advice
from sidecar.haproxy import config
from sidecar.haproxy.rules import RETRY_AFTER, Rules
from sidecar.haproxy.sensor import Server


def permitted(rules, wanted, limit=100, in_time=0.5, in_flight=100, answer_time=0.05, answered=1):
    server = Server("app", "one", limit, own=100, lowest=4, highest=100, obstacle=None)
    server.in_time = server.backend_in_time = in_time
    server.in_flight = server.running = in_flight
    server.answer_time, server.answered, server.load = answer_time, answered, 50
    return rules.permit(server, Advice({"maxconn": wanted}, "", paused=False))[0]


def through(rules, periods, limit=100):
    """Each period is a function of the limit. The advice is always a cut."""
    limits = [limit]
    for period in periods:
        limits.append(permitted(rules, 0.8 * limits[-1], limits[-1], **period(limits[-1])))
    return limits[1:]


def hung(limit):
    return {"in_time": 0, "in_flight": limit, "answer_time": math.inf, "answered": 0}


def well(limit):
    """It needs 20 in flight."""
    return {"in_time": min(limit / 20, 1), "in_flight": min(limit, 20), "answer_time": 0.2}


@pytest.fixture
def rules():
    return Rules(deadline=1)


def test_while_all_is_well_nothing_is_tried(rules):
    assert permitted(rules, 80, in_time=0.99) == 100


def test_a_limit_that_is_reached_follows_the_advice_but_is_never_more_than_halved(rules):
    assert [permitted(rules, wanted) for wanted in (80, 1, 500)] == [80, 50, 100]


def test_errors_from_a_server_that_is_not_busy_bring_no_cut(rules):
    assert permitted(rules, 80, in_time=0.02, in_flight=6) == 100


def test_a_server_that_was_always_slowish_is_not_cut_and_one_that_has_slowed_is(rules):
    assert permitted(rules, 80, in_time=0.86, in_flight=20, answer_time=0.5) == 100
    assert permitted(rules, 80, in_time=0.6, in_flight=50, answer_time=1.1) == 40


def test_a_burst_of_quick_errors_does_not_make_the_usual_speed_look_slow(rules):
    def failing(limit):
        return {"in_time": 0, "in_flight": 1, "answer_time": 0.002, "answered": 0}

    def usual(limit):
        return {"in_time": 0.9, "in_flight": 30, "answer_time": 0.45}

    assert set(through(rules, [usual] * 3 + [failing] * 5 + [usual] * 5)) == {100}


def test_a_server_that_is_slow_and_answers_everything_is_never_halved(rules):
    slow = {"in_time": 0.05, "in_flight": 60, "answer_time": 12}
    assert {permitted(rules, 100, **slow) for _ in range(100)} == {100}


def test_an_outage_that_ends_on_the_way_down_is_soon_made_good(rules):
    limits = through(rules, [well] * 3 + [hung] * 5 + [well] * 5)
    assert limits[3:] == [100, 50, 25, 12, 6, 12, 24, 100, 100, 100]


def test_a_server_that_was_really_overloaded_keeps_its_lower_limit(rules):
    def crowded(limit):
        if limit > 24:
            return hung(limit)
        return {"in_time": 0.5, "in_flight": limit, "answer_time": 0.2 * (limit / 12) ** 2}

    assert through(rules, [crowded] * 7) == [100, 50, 25, 12, 24, 12, 10]


def test_clients_who_wait_their_turn_get_a_low_limit_raised(rules):
    def patient(limit):
        return {"in_time": 1, "in_flight": min(limit, 24)}

    assert through(rules, [patient] * 6, limit=14)[-1] >= 24


def test_a_cut_that_proved_needless_is_taken_back_whole_and_not_tried_again(rules):
    slow = {"in_flight": 20, "answer_time": 2}
    assert permitted(rules, 80, **slow) == 16
    assert permitted(rules, 33, limit=25, **slow) == 100
    assert permitted(rules, 80, **slow) == 100


def test_an_outage_that_no_limit_cures_leaves_the_limit_as_it_was(rules):
    limits = through(rules, [hung] * (RETRY_AFTER + 8))
    assert limits[:7] == [100, 50, 25, 12, 6, 4, 100]
    assert set(limits[6 : RETRY_AFTER + 6]) == {100}
    assert limits[-1] < 100


def test_timeout_queue_is_inherited_as_haproxy_does():
    text = """
    defaults patient
        timeout queue 5s
    backend inherits
    defaults
        # timeout queue 5s
    backend 'lacks'
    backend named from patient
    listen own
        timeout   queue 1s
    backend before_a_frontend
    frontend front
        timeout queue 1s
    """
    assert config._obstacles_in(text).keys() == {"lacks", "before_a_frontend"}
