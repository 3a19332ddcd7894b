import time

import pytest
from sqlalchemy import func, select

from service.storage import store, trimming
from service.storage.migrate import open_database
from service.storage.tables import checkpoints, events, metadata
from sidecar.waiting import wait_until
from simulator.replay.log import Line, replay
from tests.support import events_of, service_on

SHOP = "/v1/controllers/shop"
DAY = 86_400


@pytest.fixture
def tidy(api, database, monkeypatch):
    """Moves the clock on by some days, and applies a retention of four."""
    monkeypatch.setattr(trimming, "EVENTS_AT_A_TIME", 3)
    monkeypatch.setattr(trimming, "CONTROLLERS_AT_A_TIME", 1)
    api.put("/v1/controllers/idle", json={"kind": "bandit", "arms": ["a"]})
    api.put(SHOP, json={"kind": "bandit", "arms": ["a", "b"]})

    def after(days):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + days * DAY)
        return trimming.apply_retention(database, 4 * DAY)

    return after


def decide(api, *ids):
    for id in ids:
        api.post(f"{SHOP}/decisions", json={"id": id}).raise_for_status()


def reward(api, id):
    return api.post(f"{SHOP}/decisions/{id}/reward", json={"reward": 1}).status_code


def logged(api):
    return [entry["id"] for entry in api.get(f"{SHOP}/decisions").json()["decisions"]]


def rows(database, table):
    with database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def assert_replays(api):
    run = replay(enumerate(map(Line.model_validate, events_of(api, "shop"))))
    assert run.difference is None
    assert run.controller.policy.learned() == api.get(SHOP).json()["learned"]


def test_the_log_keeps_one_retention_and_a_little_more_and_still_replays(api, database, tidy):
    for day in range(10):
        decide(api, f"{day}a", f"{day}b")
        assert reward(api, f"{max(day - 2, 0)}a") == 200  # late, so some lie across a cut
        list(tidy(1.01))
        assert logged(api) == [
            f"{d}{part}" for d in range(max(day - 3, 0), day + 1) for part in "ab"
        ]
        assert_replays(api)
    assert rows(database, events) == 4 * 3 + 2
    assert rows(database, checkpoints) == 5 + 1
    assert reward(api, "5b") == 404
    assert api.get(SHOP).json()["step"] == 20


def test_a_cut_that_is_interrupted_at_any_point_leaves_a_sound_log(api, database, tidy):
    decide(api, *"abcdefghij")
    list(tidy(0))
    assert reward(api, "a") == 200
    for _ in tidy(5):
        assert_replays(api)
        if not logged(api):  # though its row may still be there
            assert reward(api, "b") == 404
            break
    assert rows(database, events) > 2
    list(tidy(0))
    assert (rows(database, events), reward(api, "a")) == (2, 200)


def test_only_a_service_with_a_retention_cuts_its_log(api, database_url):
    api.put(SHOP, json={"kind": "bandit", "arms": ["a", "b"]})
    decide(api, "a")
    with service_on(open_database(database_url)):
        time.sleep(0.2)
    assert logged(api) == ["a"]
    with service_on(open_database(database_url), retention_seconds=0.1):
        assert wait_until(lambda: not logged(api), 30)


def test_a_deletion_that_a_crash_cut_short_is_finished_at_the_next_start(api, database):
    api.put(SHOP, json={"kind": "bandit", "arms": ["a", "b"]})
    decide(api, *"abc")
    with database.writing() as connection:
        store.retire(connection, "shop")
    assert api.post(f"{SHOP}/decisions", json={}).status_code == 404
    assert api.get("/v1/controllers").json()["controllers"] == []
    assert api.get("/v1/fleet").json()["controllers"] == []
    with service_on(open_database(database.url)):
        assert wait_until(lambda: not any(rows(database, t) for t in metadata.sorted_tables), 30)
