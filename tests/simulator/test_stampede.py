"""The simulated Apache has the real one's bad habits, and the sidecar's cure for them."""

import pytest

from simulator.environments.apache_prefork import ApachePrefork
from simulator.environments.prefork import WORDPRESS, Prefork, Totals
from simulator.environments.traffic import PERIOD
from simulator.play import controller_for, play
from tests.seeds import SEED, generator

CAPACITY = 1 / WORDPRESS.page_cpu
SITE = {"site": "wordpress", "max_clients": 150, "memory_ceiling": 2000}


def through_a_rush(reflexes):
    """The totals of 20 s before it, its 50 s and 20 s after it, and each period's condition."""

    def traffic(time):
        return CAPACITY * (1.6 if 3 * PERIOD <= time < 8 * PERIOD else 0.4)

    server = ApachePrefork(SEED, SITE | {"reflexes": reflexes}, traffic)
    controller, phases, conditions = controller_for(server, None, SEED), [], []
    for periods in (2, 5, 2):
        server.totals = Totals()
        for _ in play(controller, server, periods):
            conditions.append(controller.status()["condition"])
        phases.append(server.totals)
    return *phases, conditions


def test_left_alone_it_works_for_those_who_have_left_and_stays_down():
    before, rush, after, conditions = through_a_rush(reflexes=False)
    assert before.timeouts == 0
    assert rush.cpu_seconds > 48
    assert rush.answers < 0.25 * CAPACITY * 50
    assert after.answers == 0
    assert set(conditions[4:]) == {"overloaded"}


def test_with_the_reflexes_it_stays_up_and_is_not_reloaded():
    before, rush, after, conditions = through_a_rush(reflexes=True)
    assert (before.timeouts, before.shed, after.timeouts) == (0, 0, 0)
    assert rush.answers > 0.7 * CAPACITY * 50
    assert (conditions[0], conditions[-2]) == ("fine", "overloaded")


@pytest.mark.parametrize(("load", "fewest", "most"), [(0.01, 0.2, 0.3), (1.6, 3, 15)])
def test_a_reload_takes_longest_just_when_it_hurts_most(load, fewest, most):
    server = Prefork(generator(), 5, 150, 3, pinned=False, site=WORDPRESS)
    server.run(40, load * CAPACITY)
    server.configure(4, 150)
    began = server.now
    while not server.run(0.05, 40).connections:
        pass
    assert fewest <= round(server.now - began, 2) <= most + 0.2
