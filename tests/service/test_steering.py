"""Pausing, pinning, recordings, and the view of the fleet."""

import time

import pytest

from tests.choices import CHOICE_SPEC, SPITEFUL, choice_reading
from tests.support import SPEC, bearer, changed, invoke, reading, samples, service_on

WEB = "/v1/controllers/web"
CEILING = changed(SPEC, signals__memory={"ceiling": 0.6})
KNOBS = {"keep_alive": 11, "max_clients": 600}


def decide(api, path=WEB, **request):
    return api.post(f"{path}/decisions", json=reading(0) | request).json()


def test_a_paused_controller_holds_through_a_new_spec_until_it_is_resumed(api):
    api.put(WEB, json=SPEC)
    service = "--service", api.base_url
    assert invoke("pause", "web", *service).returncode == 0
    api.put(WEB, json=changed(SPEC, signals__cpu__target=0.4))
    answers = [decide(api) for _ in range(5)]
    assert all(answer["action"] == KNOBS and answer["paused"] for answer in answers)

    assert invoke("pin", "web", "keep_alive=16", *service).returncode == 0
    assert [decide(api)["action"]["keep_alive"] for _ in range(3)] == [14, 16, 16]
    described = api.get(WEB).json()
    assert (described["condition"], described["paused"]) == (
        "paused",
        {"action": {"keep_alive": 16}},
    )

    assert invoke("pin", "web", "max_clients=100", *service).returncode == 0
    narrower = api.put(WEB, json=changed(SPEC, knobs__max_clients__min=200)).json()
    assert narrower["paused"] == {"action": {"keep_alive": 16, "max_clients": 200}}

    assert invoke("resume", "web", *service).returncode == 0
    assert any(decide(api)["changed"] for _ in range(3))


@pytest.mark.parametrize(
    ("action", "field"),
    [
        ({"keep_alive": 31}, "action.keep_alive"),
        ({"max_clients": 100.5}, "action.max_clients"),
        ({"threads": 1}, "action.threads"),
        ("a", "action"),
    ],
)
def test_a_pin_that_cannot_be_held_is_refused(api, action, field):
    api.put(WEB, json=SPEC)
    assert api.post(f"{WEB}/pause", json={"action": action}).json()["field"] == field
    assert api.get(WEB).json()["paused"] is None


def test_a_choice_is_pinned_as_the_sort_of_value_that_its_knob_has(api):
    api.put(WEB, json=CHOICE_SPEC)
    for knob, typed, meant in [
        *(("cache", name, name) for name in ("1", "true", SPITEFUL)),
        ("cache", '"lru"', "lru"),
        ("gzip", "True", True),
        ("gzip", "false", False),
        ("buffer", "0.0", 0),
    ]:
        assert invoke("pin", "web", f"{knob}={typed}", "--service", api.base_url).returncode == 0
        advised = decide(api, **choice_reading())["action"][knob]
        assert (advised, type(advised)) == (meant, type(meant))
    for wrong in ("cache=lfu", "cache=2", "gzip=1", "buffer=true", "buffer=2"):
        refused = invoke("pin", "web", wrong, "--service", api.base_url)
        assert (refused.returncode, "must be one of: [" in refused.stderr) == (1, True)
    assert api.get(WEB).json()["paused"]["action"] == {"cache": "lru", "gzip": False, "buffer": 0}


def test_a_bandit_is_pinned_to_an_arm_and_learns_nothing_from_it(api):
    api.put(WEB, json={"kind": "bandit", "arms": ["a", "b=1"]})
    assert api.post(f"{WEB}/pause", json={}).status_code == 422
    assert invoke("pin", "web", "b=1", "--service", api.base_url).returncode == 0
    for id in "12345678":
        assert api.post(f"{WEB}/decisions", json={"id": id}).json()["action"] == "b=1"
        api.post(f"{WEB}/decisions/{id}/reward", json={"reward": 1})
    assert api.get(WEB).json()["learned"]["rewards"] == 0
    assert api.post(f"{WEB}/decisions", json={"arms": ["a"]}).json()["action"] == "a"
    assert api.put(WEB, json={"kind": "bandit", "arms": ["a"]}).status_code == 409


def test_a_recording_is_learned_once_or_not_at_all(api):
    api.put(WEB, json=SPEC)
    readings = [reading(step) | {"knobs": KNOBS} for step in range(6)]
    bad = api.post(f"{WEB}/history", json={"readings": [*readings, reading(0)]})
    assert bad.json()["field"] == "readings.6.knobs.keep_alive"
    for _ in range(2):
        taken = api.post(f"{WEB}/history", json={"id": "h", "readings": readings})
        assert taken.json() == {"id": "h", "readings": 6}
    described = api.put(WEB, json=changed(SPEC, signals__cpu__weight=2)).json()
    assert (described["step"], described["learned"]["readings"]) == (0, 6)


@pytest.fixture
def fleet(api, monkeypatch):
    """One controller in each condition, named so that the alphabet would give another order."""
    for name in ("a-fine", "c-blind", "d-gone", "e-stuck", "f-over"):
        api.put(f"/v1/controllers/{name}", json=CEILING)
    decide(api, "/v1/controllers/d-gone")
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 3600)
    api.put("/v1/controllers/e-stuck", json=changed(CEILING, knobs__keep_alive__min=10))
    for _ in range(80):
        decide(api, "/v1/controllers/e-stuck")
    limit = {"min": 1, "max": 9, "initial": 9}
    api.put("/v1/controllers/g-swamped", json={"kind": "pool", "knobs": {"limit": limit}})
    counts = {"arrivals": 90, "answers": 40, "refusals": 50, "in_flight": 9, "waiting": 5}
    api.post("/v1/controllers/g-swamped/decisions", json={"seconds": 5} | counts)
    api.put("/v1/controllers/j-down", json={"kind": "pool", "knobs": {"limit": limit}})
    counts |= {"answers": 0, "refusals": 0, "failures": 90, "in_flight": 0, "waiting": 0}
    api.post("/v1/controllers/j-down/decisions", json={"seconds": 5} | counts)
    api.put("/v1/controllers/h-under", json=CHOICE_SPEC)
    api.post("/v1/controllers/h-under/decisions", json=choice_reading(hits=0.7, cache=SPITEFUL))
    for name in ("b-paused", "i-new"):
        api.put(f"/v1/controllers/{name}", json=CEILING)
    api.post("/v1/controllers/b-paused/pause", json={})
    for name, memory in (("a-fine", 0.5), ("c-blind", None), ("f-over", 0.7)):
        decide(api, f"/v1/controllers/{name}", signals={"cpu": 0.5, "memory": memory})


def listed(api, **query):
    rows = api.get("/v1/fleet", params=query).json()["controllers"]
    return {row["name"]: row["condition"] for row in rows}


def test_the_fleet_is_listed_with_those_in_trouble_first(api, fleet):
    assert list(listed(api).items()) == [
        ("g-swamped", "overloaded"),
        ("j-down", "failing"),
        ("f-over", "over_ceiling"),
        ("h-under", "under_floor"),
        ("e-stuck", "unreachable"),
        ("d-gone", "silent"),
        ("c-blind", "no_reading"),
        ("b-paused", "paused"),
        ("i-new", "waiting"),
        ("a-fine", "fine"),
    ]
    assert set(api.get("/v1/fleet").json()["counts"].values()) == {1}
    assert list(listed(api, offset=4, limit=2)) == ["e-stuck", "d-gone"]
    assert list(listed(api, search="-O")) == ["f-over"]
    assert list(listed(api, search="%")) == []
    assert list(listed(api, condition="silent")) == ["d-gone"]
    assert list(listed(api, condition="under_floor")) == ["h-under"]


def test_a_slow_sidecar_is_not_taken_for_a_silent_one(api, monkeypatch):
    api.put(WEB, json=SPEC)
    clock, conditions = time.time, []
    for period in range(1, 5):
        decide(api)
        monkeypatch.setattr(time, "time", lambda period=period: clock() + 600 * period)
        conditions.append(listed(api)["web"])
    assert conditions[-2:] == ["fine", "fine"]
    monkeypatch.setattr(time, "time", lambda: clock() + 600 * 8)
    assert listed(api)["web"] == "silent"


def test_the_gauges_keep_to_their_limit_and_to_those_in_trouble(api, database, fleet):
    values = samples(api.get("/metrics").text)
    assert values["trimtab_signal", "f-over", "memory"] == 0.7
    assert values["trimtab_signal_ceiling", "f-over", "memory"] == 0.6
    assert values["trimtab_signal_target", "f-over", "cpu"] == 0.5
    assert values["trimtab_knob", "f-over", "max_clients"] == 600
    assert ("trimtab_signal", "c-blind", "memory") not in values
    assert values["trimtab_unreported_controllers",] == 0

    with service_on(database, most_series=30) as limited:
        values = samples(limited.get("/metrics").text)
    reported = {key[1] for key in values if key[0] == "trimtab_knob"}
    assert (reported, values["trimtab_unreported_controllers",]) == (
        {"g-swamped", "j-down", "f-over"},
        7,
    )
    assert values["trimtab_controllers", "fine"] == 1


def test_each_choice_has_one_series_which_counts_towards_the_limit(api, database):
    api.put(WEB, json=CHOICE_SPEC)
    for name, gzip in ((SPITEFUL, True), ("1", False)):
        decide(api, **choice_reading(cache=name, gzip=gzip, buffer=1048577))
        values = samples(api.get("/metrics").text)
        assert {key: value for key, value in values.items() if "knob" in key[0]} == {
            ("trimtab_knob_choice", name, "web", "cache"): 1,
            ("trimtab_knob", "web", "gzip"): int(gzip),
            ("trimtab_knob", "web", "buffer"): 1048577,
        }
    assert values["trimtab_signal_floor", "web", "hits"] == 0.8

    series = sum("web" in key for key in values)
    for most_series, unreported in ((series, 0), (series - 1, 1)):
        with service_on(database, most_series=most_series) as limited:
            values = samples(limited.get("/metrics").text)
        assert values["trimtab_unreported_controllers",] == unreported


def test_a_caller_can_ask_whether_it_may_steer(api, database):
    assert api.get("/v1/access").json() == {"may_steer": True}
    with service_on(database, token="admin", read_token="reader") as guarded:
        for token, may_steer in (("admin", True), ("reader", False)):
            assert guarded.get("/v1/access", headers=bearer(token)).json()["may_steer"] is may_steer


def test_pins_that_are_set_one_by_one_all_stand(api):
    api.put(WEB, json=SPEC)
    for action, pins in [
        ({"keep_alive": 3}, {"keep_alive": 3}),
        ({"max_clients": 90}, {"keep_alive": 3, "max_clients": 90}),
        (None, {"keep_alive": 3, "max_clients": 90}),
        ({"keep_alive": None}, {"max_clients": 90}),
    ]:
        receipt = api.post(f"{WEB}/pause", json={"action": action, "keep_pins": True}).json()
        assert receipt["paused"]["action"] == pins
    typo = api.post(f"{WEB}/pause", json={"action": {"max_client": None}, "keep_pins": True})
    assert typo.json()["field"] == "action.max_client"


def test_a_controller_that_never_reports_is_waiting_and_then_silent(api, monkeypatch):
    assert api.put(WEB, json=SPEC).json()["condition"] == "waiting"
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 61)
    assert listed(api) == {"web": "silent"}
    decide(api)
    assert listed(api) == {"web": "fine"}


def test_the_goal_that_was_given_up_is_marked(api, fleet):
    signals = api.get("/v1/controllers/e-stuck").json()["signals"]
    assert [name for name, signal in signals.items() if signal.get("unreachable")] == ["cpu"]
