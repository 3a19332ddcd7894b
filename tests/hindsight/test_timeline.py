"""What a chart is given: thinned, with every peak and change, and what became of each advice."""

import numpy as np
import pytest

from hindsight import thinning, timeline
from hindsight.digest import Digest
from tests.choices import CHOICE_SPEC, SPITEFUL, choice_reading
from tests.logs import APACHE, OWN, START, Log, hold, period
from tests.seeds import generator
from tests.support import changed

SHORT = OWN | {"keep_alive": 2}


def series(drawn, name):
    (found,) = [each for each in drawn["series"] if each["name"] == name]
    return found


def points(line):
    return [(round(t - START), v) for t, v in zip(line["times"], line["values"], strict=True)]


def fates(log, **times):
    return [(c["result"], c["to"], c["why"]) for c in log.timeline(**times)["changes"]]


def told(step, result, **more):
    return {"outcome": {"step": step, "result": result} | more}


def test_thinning_keeps_the_highest_and_the_lowest_of_every_span():
    rng = generator()
    time, values = np.cumsum(rng.uniform(0.5, 15, 40_000)), rng.standard_cauchy(40_000)
    values[rng.random(40_000) < 0.1] = np.nan
    kept = thinning.extremes(time, values, 100)
    assert kept.sum() <= 4 * 101
    for rows in np.split(
        np.arange(40_000), np.searchsorted(time, np.linspace(time[0], time[-1], 101)[1:-1])
    ):
        shown = values[rows[kept[rows]]]
        assert {np.nanmin(values[rows]), np.nanmax(values[rows])} <= set(shown)


def test_a_peak_of_one_period_and_every_change_survive_a_long_range():
    log = Log(APACHE)
    for step in range(1, 2001):
        knobs = OWN | {"max_clients": 150 - step % 7 * (1000 < step < 1700)}
        hold(log, 1, period(memory=1234 if step == 777 else 400 + step % 5, knobs=knobs))
    drawn = log.timeline(points=10)
    memory, limit = series(drawn, "memory"), series(drawn, "max_clients")
    assert len(memory["times"]) <= 44
    assert (777 * 15, 1234) in points(memory)
    assert sum(np.diff(limit["values"]) != 0) == drawn["change_count"] == 699
    assert len(drawn["changes"]) == timeline.MOST_CHANGES
    assert [(i["signal"], i["start"] - START, i["end"] - START) for i in drawn["incidents"]] == [
        ("memory", 776 * 15, 777 * 15)
    ]


def test_advice_that_came_to_nothing_does_not_crowd_out_a_real_change(monkeypatch):
    monkeypatch.setattr(timeline, "MOST_CHANGES", 3)
    log = Log(APACHE)
    hold(log, 1, action=SHORT)
    for seconds in (1, 3, 1, 3, 1):
        hold(log, 1, period(knobs=SHORT), action=OWN | {"keep_alive": seconds})
    assert [result for result, _, _ in fates(log)] == ["applied", "not_applied", "pending"]


def test_a_silence_is_a_gap_in_every_series_however_much_is_thinned():
    log = Log(APACHE)
    hold(log, 200)
    log.now += 300
    hold(log, 200)
    for line in log.timeline(points=10)["series"]:
        at = line["values"].index(None)
        assert [time for time, _ in points(line)[at - 1 : at + 2]] == [3000, 3000, 3315]
        assert (np.diff(line["times"]) > 0).all()


def test_each_time_has_its_own_goal():
    log = Log(APACHE)
    hold(log, 4, period(memory=900))
    log.revise(changed(APACHE, signals__memory__ceiling=800))
    hold(log, 4, period(memory=900))
    drawn = log.timeline()
    goals = [(goal["from"] - START, goal["value"]) for goal in series(drawn, "memory")["goals"]]
    assert goals == [(15, 1000), (75, 800)]
    assert [incident["start"] - START for incident in drawn["incidents"]] == [60]
    assert [goal["value"] for goal in series(log.timeline(until=50), "memory")["goals"]] == [1000]


def test_each_advice_has_the_outcome_that_its_sidecar_reported():
    log = Log(APACHE)
    hold(log, 1, period(sidecar={}), action=SHORT)
    hold(log, 1, period(sidecar=told(1, "held", why="cooling down")), action=SHORT)
    hold(log, 1, period(sidecar=told(2, "held", why="still cooling down")), action=SHORT)
    hold(log, 1, period(sidecar=told(3, "rolled_back", why="no answer")), action=SHORT)
    cut = OWN | {"keep_alive": 3}
    hold(log, 1, period(knobs=cut, sidecar=told(4, "applied", why="bounds", knobs=cut)))
    hold(log, 1, period(sidecar={"notes": ["no advice came"]}), action=SHORT)
    assert fates(log) == [
        ("held", {"keep_alive": 2}, "cooling down"),
        ("rolled_back", {"keep_alive": 2}, "no answer"),
        ("applied", {"keep_alive": 3}, "bounds"),
        ("outside", {"keep_alive": 5}, "no advice came"),
        ("pending", {"keep_alive": 2}, ""),
    ]
    assert [change["repeats"] for change in log.timeline()["changes"]] == [2, 1, 1, 1, 1]
    # The outcome of a range's last advice comes after the range.
    assert fates(log, since=40, until=50) == [("rolled_back", {"keep_alive": 2}, "no answer")]


def test_the_newest_advice_of_a_sidecar_that_only_recommends_is_never_the_knobs_value():
    log = Log(APACHE)
    hold(log, 3, period(sidecar={"applies": False}), action=SHORT)
    keep_alive = series(log.timeline(), "keep_alive")
    assert (set(keep_alive["values"]), keep_alive["advice"]["values"]) == ({5}, [2, 2, 2])
    assert fates(log) == [("recommended", {"keep_alive": 2}, "")]


@pytest.mark.parametrize(
    ("then", "results"),
    [
        ({"keep_alive": 3}, ["applied"]),
        ({"keep_alive": 5}, ["not_applied"]),
        ({"keep_alive": 9}, ["not_applied", "outside"]),
        ({"max_clients": 150}, ["applied"]),  # left out, it is as advised
    ],
)
def test_with_no_outcomes_the_knobs_tell_what_became_of_advice(then, results):
    log = Log(APACHE)
    hold(log, 1, action=SHORT)
    hold(log, 1, period(knobs=then), action=SHORT | then)
    assert [result for result, _, _ in fates(log)] == results


def test_an_outcome_of_no_earlier_advice_is_passed_over():
    log = Log(APACHE)
    for step in (1, 99, 3):
        hold(log, 1, period(sidecar=told(step, "rolled_back")))
    assert fates(log) == []


def test_choices_keep_their_values_and_types():
    log = Log(CHOICE_SPEC)
    hold(log, 1, choice_reading(cache="1", gzip=False))
    hold(log, 1, choice_reading(cache=SPITEFUL, gzip=True))
    drawn = log.timeline()
    cache, (change,) = series(drawn, "cache"), drawn["changes"]
    assert [cache["choices"][int(position)] for position in cache["values"]] == ["1", SPITEFUL]
    assert change["from"] == {"cache": "1", "gzip": False}
    assert change["to"]["gzip"] is True


def test_last_night_is_still_there_after_a_start_afresh():
    log = Log(APACHE)
    hold(log, 3, period(memory=2000))
    log.revise(
        changed(APACHE, signals={"cpu": {"target": 0.5}}, knobs__keep_alive=...), afresh=True
    )
    hold(log, 3, {"signals": {"cpu": 0.4}, "knobs": {"max_clients": 150}})
    drawn = log.timeline()
    assert series(drawn, "memory")["values"] == [2000] * 3 + [None] * 3
    assert series(drawn, "keep_alive")["values"] == [5, 5, None, None]
    assert [incident["signal"] for incident in drawn["incidents"]] == ["memory"]


def test_a_digest_keeps_fields_of_any_name_apart_and_survives_storage():
    signals = {"id": 1, "reason": 2.5, "='a'": 3, "a.b": None}
    decision = {"request": {"signals": signals, "knobs": {"id": "a"}}, "answer": {"id": "x"}}
    digest = Digest.joined(
        [Digest.unpacked(*Digest.of(each).packed()) for each in ([], [decision])]
    )
    found = {name: digest.numbers("request", "signals", name)[0] for name in signals}
    assert found == pytest.approx(signals | {"a.b": np.nan}, nan_ok=True)
    assert digest.has("a", "request", "knobs", "id").all()
    assert len(digest.paths) == 4
