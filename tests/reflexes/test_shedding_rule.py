import pytest

from reflexes.shedding import (
    CALM_SECONDS,
    LONGEST_EPISODE,
    LOOK_SECONDS,
    Abandoned,
    Pressure,
    Shedder,
)

RATE = 20  # answers a second
GONE = [Abandoned(age=5.5, patience=5)] * 10


def watch(shedder, seconds, answer_time=1.0, **pressure):
    """Whether it shed at any look."""
    answers, states = [answer_time] * round(RATE * LOOK_SECONDS), []
    for _ in range(round(seconds / LOOK_SECONDS)):
        shedder.look(Pressure(**{"answer_times": answers} | pressure), LOOK_SECONDS)
        states.append(shedder.on)
    return any(states)


@pytest.fixture
def shedder():
    """Beside a queue that has stood for ten seconds, which nobody has left."""
    shedder = Shedder(cores=1)
    watch(shedder, 1)
    assert not watch(shedder, 10, queue=100)
    return shedder


def test_once_visitors_leave_it_keeps_the_queue_to_a_second_of_answers(shedder):
    assert watch(shedder, 1, queue=100, abandoned=GONE)
    assert not watch(shedder, 1, queue=RATE - 1)
    assert watch(shedder, 1, queue=RATE + 2)


def test_less_patience_gets_a_shorter_queue(shedder):
    watch(shedder, 1, queue=100, abandoned=[Abandoned(age=2, patience=1)] * 10)
    assert shedder.bound == pytest.approx(RATE / 5, rel=0.1)


def test_static_files_do_not_make_the_queue_look_quick(shedder):
    watch(shedder, 10, queue=100, abandoned=GONE, answer_times=[1.0, 1.0, *[0.001] * 50])
    assert shedder.bound == pytest.approx(RATE, rel=0.1)


def test_less_demand_is_not_taken_for_less_capacity(shedder):
    watch(shedder, 1, queue=100, abandoned=GONE)
    watch(shedder, CALM_SECONDS / 2, answer_times=[])
    assert not watch(shedder, LOOK_SECONDS, queue=RATE // 2)


def test_an_episode_ends_when_nothing_has_had_to_be_shed(shedder):
    watch(shedder, 1, queue=100, abandoned=GONE)
    watch(shedder, CALM_SECONDS + 1)
    assert not watch(shedder, 10, queue=100)


def test_patient_clients_cannot_be_shed_for_ever_on_account_of_others(shedder):
    watch(shedder, 1, queue=100, abandoned=GONE)
    assert watch(shedder, LONGEST_EPISODE, queue=100)
    assert not watch(shedder, 1, queue=100)


@pytest.mark.parametrize(
    "pressure",
    [
        {"queue": 0, "abandoned": GONE, "ages_in_service": [3] * 100},  # an outside service hangs
        {"queue": 100, "abandoned": GONE[:2]},
        {"queue": 100, "abandoned": GONE[:5], "silences": [6] * 90},  # the others wait on
        {"queue": 24, "abandoned": GONE[:4], "silences": [6] * 16},  # on a small site too
        {"queue": 100, "abandoned": [Abandoned(age=50, patience=30)] * 50},  # long polls
    ],
)
def test_leaving_that_shedding_would_not_cure_starts_nothing(shedder, pressure):
    assert not watch(shedder, 5, **pressure)


def test_a_few_checks_at_the_end_of_a_patient_burst_start_nothing(shedder):
    watch(shedder, 1, queue=100, abandoned=GONE[:4], silences=[6] * 90)
    assert not watch(shedder, 1, queue=30, abandoned=GONE[:6], silences=[6] * 5)


def test_idle_connections_do_not_hide_a_queue_that_is_being_left(shedder):
    assert watch(shedder, 1, queue=100, abandoned=GONE * 5, silences=[6] * 5000)


@pytest.mark.parametrize(("queue", "sheds"), [(2 * RATE, False), (4 * RATE, True)])
def test_a_deadline_is_missed_by_a_queue_that_takes_longer_to_clear(queue, sheds):
    shedder = Shedder(cores=1, deadline=3)
    watch(shedder, 10, queue=1)
    assert not watch(shedder, 2.5, queue=queue)
    assert watch(shedder, 5, queue=queue) == sheds


@pytest.mark.parametrize(("answer_time", "is_limited"), [(3, False), (8, True)])
def test_those_in_service_are_limited_only_if_they_too_are_answered_late(
    shedder, answer_time, is_limited
):
    watch(shedder, 10, answer_time, queue=100, abandoned=GONE, is_full=True)
    assert watch(shedder, 1, answer_time, ages_in_service=[1] * 3 * RATE) == is_limited
    assert not watch(shedder, 1, ages_in_service=[1] * RATE + [600] * 100)  # WebSockets


@pytest.mark.parametrize(
    ("answer_times", "is_a_queue"),
    [([2.5, 2.5], True), ([12, 12], False), ([2.5], False)],
    ids=["quick", "long polls", "fewer"],
)
def test_admitting_fewer_goes_on_only_if_it_works(shedder, answer_times, is_a_queue):
    watch(shedder, 10, answer_time=8, queue=100, abandoned=GONE, is_full=True)
    in_service = {"answer_times": answer_times, "ages_in_service": [1] * 3 * RATE}
    watch(shedder, 21, **in_service)
    assert watch(shedder, 1, **in_service) == is_a_queue


def test_an_outside_service_that_hangs_is_no_hidden_queue(shedder):
    watch(shedder, 20, answer_times=[], queue=100)
    watch(shedder, 1, answer_times=[], queue=100, abandoned=GONE, is_full=True)
    assert not watch(shedder, 5, ages_in_service=[1] * 100)


def test_a_busy_server_is_not_judged_before_its_pace_is_known():
    shedder = Shedder(cores=1, deadline=1)
    assert not watch(shedder, LOOK_SECONDS, queue=RATE // 2, answer_times=[])
    assert not watch(shedder, 5, queue=RATE // 2)
