import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from controllers import registry
from controllers.control.lq.lazy_psrl import LazyPsrl
from service import fleet as fleet_module
from service import store
from service.batch import PolicyFailed
from service.fleet import Fleet
from service.metrics import Metrics
from tests.support import SPEC, changed, fitted, reading, servable, serving

SAMPLING = changed(SPEC, policy="lazy-psrl")
WEB = "/v1/controllers/web"
DECISIONS = f"{WEB}/decisions"


def in_process(requests, spec=SAMPLING):
    controller = registry.create(spec)
    return [controller.decide(request)["action"] for request in requests]


def with_fleet(database, scenario):
    async def run():
        fleet = Fleet(database, Metrics())
        await fleet.put("web", SAMPLING)
        try:
            return await scenario(fleet)
        finally:
            await fleet.close()

    return asyncio.run(run())


def assert_log_is_one_history(api, steps):
    log = api.get(DECISIONS, params={"limit": 1000}).json()["decisions"]
    assert [entry["step"] for entry in log] == list(range(1, steps + 1))
    assert [entry["action"] for entry in log] == in_process(entry["request"] for entry in log)
    return {entry["id"]: entry["action"] for entry in log}


def test_eight_clients_make_exactly_four_hundred_decisions(api):
    api.put(WEB, json=SAMPLING)
    with ThreadPoolExecutor(8) as clients:
        answers = list(
            clients.map(lambda i: api.post(DECISIONS, json=reading(i)).json(), range(400))
        )
    assert assert_log_is_one_history(api, 400) == {a["id"]: a["action"] for a in answers}


def test_requests_that_wait_together_are_committed_together(database):
    commits = []

    async def scenario(fleet):
        event.listen(database.engine, "commit", commits.append)
        await asyncio.gather(*(fleet.decide("web", reading(i)) for i in range(50)))

    with_fleet(database, scenario)
    assert len(commits) == 1


def test_the_same_request_twice_at_once_is_one_decision(database):
    async def scenario(fleet):
        twice = [fleet.decide("web", reading(0) | {"id": "a"}) for _ in range(2)]
        return [*await asyncio.gather(*twice), await fleet.decide("web", reading(1))]

    first, second, third = with_fleet(database, scenario)
    assert (first, third["step"]) == (second, 2)


def test_a_policy_that_fails_half_way_fails_that_request_alone(database, monkeypatch):
    act = LazyPsrl.act

    def fragile(policy, observation, rng):
        if observation.signals[0] == 666:
            rng.random()
            raise FloatingPointError
        return act(policy, observation, rng)

    monkeypatch.setattr(LazyPsrl, "act", fragile)
    sound = [reading(i) for i in range(8)]
    requests = [*sound[:4], {"signals": {"cpu": 666, "memory": 1}}, *sound[4:]]

    async def scenario(fleet):
        return await asyncio.gather(
            *(fleet.decide("web", r) for r in requests), return_exceptions=True
        )

    outcomes = with_fleet(database, scenario)
    assert isinstance(outcomes.pop(4), PolicyFailed)
    assert [outcome["action"] for outcome in outcomes] == in_process(sound)


def test_a_failed_commit_is_a_503_and_is_forgotten(api, monkeypatch):
    api.put(WEB, json=SAMPLING)
    api.post(DECISIONS, json=reading(0))
    save = store.save

    def disk_full(connection, writes):
        save(connection, writes)
        raise OperationalError("COMMIT", None, OSError("database or disk is full"))

    with monkeypatch.context() as patch:
        patch.setattr(store, "save", disk_full)
        refused = api.post(DECISIONS, json=reading(1))
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    for step in range(2, 6):
        api.post(DECISIONS, json=reading(step))
    assert_log_is_one_history(api, 5)


@pytest.fixture
def stalled_replan(monkeypatch):
    entered, release, plan = threading.Event(), threading.Event(), LazyPsrl.plan

    def stalled(*arguments):
        entered.set()
        assert release.wait(30)
        return plan(*arguments)

    monkeypatch.setattr(LazyPsrl, "plan", stalled)
    yield entered, release
    release.set()


def test_a_slow_replan_delays_only_its_own_controller(api, stalled_replan, monkeypatch):
    entered, release = stalled_replan
    api.put(WEB, json=SAMPLING)
    api.put(f"{WEB}2", json=SPEC)
    with ThreadPoolExecutor(1) as client:
        slow = client.submit(api.post, DECISIONS, json=reading(0))
        assert entered.wait(30)
        assert api.post(f"{WEB}2/decisions", json=reading(0)).status_code == 200
        assert api.get("/readyz").status_code == 200

        monkeypatch.setattr(fleet_module, "MOST_WAITING", 1)
        full = api.post(DECISIONS, json=reading(1))
        assert (full.status_code, full.headers["Retry-After"]) == (503, "1")
        assert not slow.done()
        release.set()
        assert slow.result().status_code == 200


def test_a_spec_that_changes_during_a_decision_is_the_one_that_counts(api, stalled_replan):
    entered, release = stalled_replan
    api.put(WEB, json=SAMPLING)
    with ThreadPoolExecutor(1) as client:
        slow = client.submit(api.post, DECISIONS, json=reading(0))
        assert entered.wait(30)
        api.put(WEB, json=changed(SAMPLING, knobs__max_clients={"min": 7, "max": 7, "initial": 7}))
        release.set()
        assert slow.result().json()["action"]["max_clients"] == 7
    assert "trimtab_write_conflicts_total 1.0" in api.get("/metrics").text


def test_after_kill_9_every_policy_goes_on_as_if_nothing_had_happened(database_url):
    specs = {p: servable(changed(SPEC, policy=p)) for p in registry.POLICIES["control"]}
    actions = {policy: [] for policy in specs}
    for life in range(2):
        with serving("--db", database_url) as (_, api):
            for policy, spec in specs.items():
                assert api.put(f"/v1/controllers/{policy}", json=spec).status_code == 201 - life
                for step in range(20 * life, 20 * life + 20):
                    answer = api.post(
                        f"/v1/controllers/{policy}/decisions", json=fitted(reading(step), spec)
                    )
                    actions[policy].append(answer.json()["action"])
    for policy, spec in specs.items():
        assert actions[policy] == in_process([fitted(reading(i), spec) for i in range(40)], spec)


def test_kill_9_under_load_loses_no_answered_decision_and_doubles_none(database_url):
    answered = {}

    def send(api, index):
        try:
            answer = api.post(DECISIONS, json=reading(index) | {"id": str(index)}).json()
        except httpx.TransportError:
            return
        assert answered.setdefault(answer["id"], answer["action"]) == answer["action"]
        if len(answered) >= 100 and process:
            process.kill()

    with serving("--db", database_url) as (process, api), ThreadPoolExecutor(8) as clients:
        api.put(WEB, json=SAMPLING)
        list(clients.map(send, [api] * 300, range(300)))
    assert 100 <= len(answered) < 300

    process = None
    with serving("--db", database_url) as (_, api):
        for index in reversed(range(300)):
            send(api, index)
        assert assert_log_is_one_history(api, 300) == answered
