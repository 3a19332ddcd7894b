import math

import pytest

from sidecar.client import Advice
from sidecar.haproxy import config
from sidecar.haproxy.rules import RETRY_AFTER, Rules
from sidecar.haproxy.sensor import Server


def permitted(rules, wanted, limit=100, in_time=0.5, in_flight=100, answer_time=0.05):
    server = Server("app", "one", limit, own=100, lowest=4, highest=100, obstacle=None)
    server.in_time = server.backend_in_time = in_time
    server.in_flight, server.answer_time, server.load = in_flight, answer_time, 50
    return rules.permit(server, Advice({"maxconn": wanted}, "", paused=False))[0]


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


def test_a_cut_that_proved_needless_is_taken_back_whole_and_not_tried_again(rules):
    slow = {"in_flight": 20, "answer_time": 2}
    assert permitted(rules, 80, **slow) == 16
    assert permitted(rules, 33, limit=25, **slow) == 100
    assert permitted(rules, 80, **slow) == 100


def test_an_outage_that_no_limit_cures_leaves_the_limit_as_it_was(rules):
    limits = [100]
    for _ in range(RETRY_AFTER + 1):
        hung = {"in_time": 0, "in_flight": limits[-1], "answer_time": math.inf}
        limits.append(permitted(rules, 0.8 * limits[-1], limit=limits[-1], **hung))
    assert limits[:7] == [100, 50, 25, 12, 6, 4, 100]
    assert set(limits[6:RETRY_AFTER]) == {100}
    assert limits[-1] < 100


def test_timeout_queue_is_inherited_as_haproxy_does():
    text = """
    defaults patient
        timeout queue 5s
    backend inherits
    defaults
        # timeout queue 5s
    backend lacks
    backend named from patient
    listen own
        timeout   queue 1s
    backend before_a_frontend
    frontend front
        timeout queue 1s
    """
    assert config._obstacles_in(text).keys() == {"lacks", "before_a_frontend"}
