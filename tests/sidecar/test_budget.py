from contextlib import suppress

import pytest

from sidecar.budget import Budget, Spending
from sidecar.errors import Hold

BUDGET = Budget(burst=12, per_hour=4)


def changes_within(seconds, relieves, spending=None):
    """Ask for a change every ten seconds."""
    spending, made = spending or Spending(), []
    for now in range(1000, 1000 + seconds, 10):
        with suppress(Hold):
            BUDGET.check(spending, now, relieves)
            spending = BUDGET.spend(spending, now, cool_down=15)
            made.append(now)
    return made


def test_a_burst_and_then_the_refill():
    assert len(changes_within(400, relieves=True)) == 12
    assert len(changes_within(10 * 3600, relieves=True)) in range(12 + 40 - 1, 12 + 40 + 3)


def test_a_quarter_is_kept_for_broken_ceilings():
    assert len(changes_within(400, relieves=False)) == 9


def test_hosts_that_start_together_drift_apart():
    assert len({tuple(changes_within(7200, relieves=True)) for _ in range(5)}) == 5


def test_the_cool_down_holds_even_for_a_broken_ceiling():
    spending = BUDGET.spend(Spending(), now=100, cool_down=15)
    with pytest.raises(Hold, match="cooling down"):
        BUDGET.check(spending, 114, relieves=True)


def test_a_clock_set_back_costs_one_cool_down():
    spending = BUDGET.spend(Spending(), now=1e9, cool_down=15)
    assert changes_within(100, relieves=True, spending=spending)[0] <= 1030
