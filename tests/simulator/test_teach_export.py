"""`teach` and `fit`, given the output of `export`."""

import json
import os
from datetime import UTC, datetime

import pytest

from controllers import registry
from tests.choices import CHOICE_SPEC, choice_reading
from tests.support import DATA, SPEC, changed, events_of, invoke, reading

RELEASED = DATA / "released/0002-exports"
POOL = {"kind": "pool", "seed": 1, "knobs": {"limit": {"min": 1, "max": 99, "initial": 20}}}
POOL_PERIOD = {
    "seconds": 15,
    "arrivals": 90,
    "answers": 90,
    "refusals": 0,
    "in_flight": 3,
    "waiting": 0,
}
SETTING = {"keep_alive": 5, "max_clients": 100}


def spec(body=SPEC, **answer):
    return {"type": "spec", "request": body, "answer": answer}


def decision(seconds, request=None, action=SETTING):
    time = datetime.fromtimestamp(seconds, UTC).isoformat()
    return {
        "type": "decision",
        "time": time,
        "request": request or reading(0),
        "answer": {"action": action},
    }


@pytest.fixture
def teach(api, tmp_path):
    def teach(events, *options, encoding="utf-8", status=0):
        text = "".join(f"{json.dumps(event)}\n" for event in events)
        (path := tmp_path / "log.csv").write_text(text, encoding)  # the name tells nothing
        taught = invoke("teach", "new", path, "--service", api.base_url, *options)
        assert taught.returncode == status, taught.stderr
        return taught.stdout + taught.stderr

    return teach


def given(api):
    taught = [event for event in events_of(api, "new") if event["type"] == "history"]
    return [reading for event in taught for reading in event["request"]["readings"]]


def gaps(api):
    return "".join(
        "." if r.get("signals", r).get("cpu", r.get("answers")) else "|" for r in given(api)
    )


@pytest.mark.parametrize(
    ("body", "request_at"),
    [
        (SPEC, lambda step: reading(step) | {"visitors": {"seconds": 15}, "load": 7.0}),
        (CHOICE_SPEC, lambda step: choice_reading(hits=0.5 + step / 100)),
        (POOL, lambda step: POOL_PERIOD),
    ],
)
def test_a_real_log_teaches_once_with_the_knobs_as_they_were_advised(api, teach, body, request_at):
    api.put("/v1/controllers/old", json=body)
    advice, expected = {name: knob["initial"] for name, knob in body["knobs"].items()}, []
    for step in range(12):
        request = request_at(step)
        expected.append(changed(request | {"visitors": 0}, visitors=..., knobs=advice))
        advice = api.post("/v1/controllers/old/decisions", json=request).json()["action"]
    log = events_of(api, "old")
    assert "did not exist" in teach(log, encoding="utf-16")
    assert "given 12 periods" in teach(log)
    assert [r for r in given(api) if None not in r.get("signals", r).values()] == expected
    assert api.get("/v1/controllers/new").json()["spec"] == log[0]["request"]


@pytest.mark.parametrize("file", sorted(RELEASED.glob("c*.jsonl")), ids=lambda path: path.stem)
def test_an_export_of_the_release_teaches(api, teach, file):
    log = list(map(json.loads, file.read_text().splitlines()))
    periods = sum(event["type"] == "decision" for event in log)
    assert f"given {periods} periods" in teach(log)


def test_a_log_that_was_cut_goes_on_from_the_advice_in_its_snapshot(api, teach):
    controller = registry.create(SPEC)
    controller.pause({"action": {"keep_alive": 9}})
    controller.decide(reading(0))
    snapshot = {"type": "snapshot", "request": SPEC, "state": controller.snapshot()}
    teach([snapshot, spec(), decision(0, reading(0) | {"knobs": {"max_clients": 70}})])
    assert given(api)[-1]["knobs"] == {"keep_alive": 9, "max_clients": 70}


def test_silences_and_taught_history_are_set_apart_by_gaps(api, teach):
    history = {"type": "history", "request": {"readings": [reading(0) | {"knobs": SETTING}] * 2}}
    before = [0, 15, 31, 45, 75, 90, 105, 120, 135]  # one period is missed
    slower = [4000, 4060, 4120, 4180, 4240, 4300]
    teach([spec(), history, *map(decision, before + slower)])
    assert gaps(api) == "|..|....|.....|......"


def test_a_long_period_of_a_pool_is_no_silence(api, teach):
    lengths = {0: 2, 2: 2, 4: 2, 19: 15, 21: 2, 23: 2, 60: 2}
    log = [decision(t, POOL_PERIOD | {"seconds": s}, {"limit": 9}) for t, s in lengths.items()]
    teach([spec(POOL), *log])
    assert gaps(api) == "|......|."


def test_the_last_spec_counts_and_nothing_from_before_a_fresh_start(api, teach):
    last = changed(SPEC, signals__cpu__target=0.3, knobs__keep_alive__initial=2)
    sent = reading(1) | {"sidecar": {"applies": True}}
    log = [spec(), decision(0), spec(afresh=True), spec(last), decision(15, sent)]
    assert "before line 3 are left out" in teach(
        [*log, spec(last | {"server": {"type": "apache"}})]
    )
    assert given(api)[1:] == [reading(1) | {"knobs": {"keep_alive": 2, "max_clients": 600}}]
    stored = api.get("/v1/controllers/new").json()["spec"]
    assert (stored["signals"]["cpu"]["target"], "server" in stored) == (0.3, False)


def test_a_controller_may_have_fewer_names_than_the_log(api, teach):
    api.put("/v1/controllers/new", json=changed(SPEC, signals__cpu=..., knobs__keep_alive=...))
    teach([spec(), decision(0)])
    assert given(api)[1] == {"signals": {"memory": 0.5}, "knobs": {"max_clients": 600}}


CHOSEN = {"choices": [1, 2], "initial": 1}


@pytest.mark.parametrize(
    ("wanted", "log", "message"),
    [
        (POOL, [spec(), decision(0)], "a control controller cannot teach one of the pool kind"),
        (
            CHOICE_SPEC,
            [spec(), decision(0)],
            "no buffer or cache or gzip; its knobs are keep_alive",
        ),
        (
            changed(SPEC, signals__io={"ceiling": 1}),
            [spec(), decision(0)],
            "no io; its signals are",
        ),
        (changed(SPEC, knobs__keep_alive=CHOSEN), [spec(), decision(0)], "keep_alive: is 11.0 in"),
        (SPEC, [spec({"kind": "bandit", "arms": ["a", "b"]})], "the log of a bandit"),
        (SPEC, [spec(), decision(0), spec(afresh=True)], "cut it before line 3"),
        (SPEC, [spec(), decision(0), spec(POOL)], "line 3: cannot be read: it begins the log of"),
        (SPEC, [decision(0)], "line 1: cannot be read: a log begins with a spec"),
        (
            SPEC,
            [spec(), decision(0, {"signals": {"cpu": 1}})],
            "line 2: cannot be read: signals.mem",
        ),
    ],
)
def test_what_does_not_fit_is_named_and_creates_nothing(api, teach, tmp_path, wanted, log, message):
    (path := tmp_path / "spec.json").write_text(json.dumps(wanted))
    assert message in teach(log, "--spec", path, status=1)
    assert api.get("/v1/controllers/new").status_code == 404


def test_only_an_export_creates_a_controller_with_no_spec(teach):
    assert "named new, and the file is no export; --spec" in teach([], status=1)


def test_a_pipe_is_read_only_once(api):
    reader, writer = os.pipe()
    with open(reader), open(writer, "w") as pipe:  # noqa: PTH123
        print(json.dumps(spec()), json.dumps(decision(0)), sep="\n", file=pipe)
        pipe.close()
        taught = invoke("teach", "new", f"/dev/fd/{reader}", "--service", api.base_url)
    assert "given 1 periods" in taught.stdout


def test_an_export_is_fitted_as_the_same_rows_in_a_csv_are(tmp_path, monkeypatch):
    monkeypatch.setattr("simulator.replay.fitted_server.SEEDS", 1)
    monkeypatch.setattr("simulator.replay.fitted_server.POLICIES", ("fixed",))
    file = RELEASED / "ceiling-knob-thompson.jsonl"
    _, *requests = (json.loads(line)["request"] for line in file.read_text().splitlines())
    rows = [[r["knobs"]["limit"], r["signals"]["memory"], r["load"]] for r in requests]
    text = "\n".join(",".join(map(str, row)) for row in [["limit", "memory", "load"], *rows])
    (path := tmp_path / "same.csv").write_text(text)
    from_log = invoke("fit", file, "--signals", "memory").stdout
    from_csv = invoke(
        "fit", path, "--knobs", "limit", "--signals", "memory", "--load", "load"
    ).stdout
    assert "Lasting effects" in from_log
    assert from_log.splitlines()[1:] == from_csv.splitlines()[1:]
