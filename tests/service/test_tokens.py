import subprocess

import pytest
from sqlalchemy import select

from service import grants
from service.storage import tokens
from service.storage.database import WaitTimedOut
from service.storage.migrate import open_database
from service.storage.tables import metadata
from tests.support import SPEC, bearer, invoke, reading, service_on, serving

ARMS = {"kind": "bandit", "arms": ["a", "b"]}
WEB = "/v1/controllers/web"


@pytest.fixture
def admin(database):
    with service_on(database, token="admin", read_token="reader") as api:
        api.headers.update(bearer("admin"))
        yield api


def issue(admin, **wanted):
    return admin.post("/v1/tokens", json=wanted).json()


def statuses(api, token):
    """Of every call in the API description, about the controller `web`."""
    paths = api.get("/openapi.json").json()["paths"]
    return {
        f"{method.upper()} {path}": api.request(
            method, path.format(name="web", id="1"), json={}, headers=bearer(token)
        ).status_code
        for path in paths.keys() - {"/healthz", "/readyz"}
        for method in paths[path]
    }


def allowed(api, token):
    return {call for call, status in statuses(api, token).items() if status not in (401, 403)}


def test_a_sidecars_token_reaches_its_own_controller_and_nothing_else(admin):
    own, at = issue(admin, controller="web")["token"], "/v1/controllers/{name}"
    assert allowed(admin, own) == {
        f"PUT {at}",
        *(f"GET {at}{rest}" for rest in ("", "/decisions", "/events", "/timeline", "/report")),
        *(f"POST {at}/{rest}" for rest in ("dry-run", "decisions", "decisions/{id}/reward")),
    }
    assert admin.put(WEB, json=ARMS, headers=bearer(own)).status_code == 201
    for other in ("web2", "we", "Web", "web-*"):
        assert allowed(admin, issue(admin, controller=other)["token"]) == set()
    assert allowed(admin, issue(admin, controller="w*")["token"]) == allowed(admin, own)


def test_a_read_only_token_changes_nothing_and_sees_no_tokens(admin):
    reads = {call for call in statuses(admin, "admin") if call.startswith("GET")}
    for token in ("reader", issue(admin, read_only=True)["token"]):
        assert allowed(admin, token) == reads - {"GET /v1/tokens"}


def test_a_revoked_token_stops_working_here_at_once_and_elsewhere_soon(
    admin, database_url, monkeypatch
):
    issued = issue(admin, read_only=True, note="Grafana")
    assert admin.get("/v1/tokens").json()["tokens"] == [
        {key: value for key, value in issued.items() if key != "token"}
    ]
    headers = bearer(issued["token"])
    with service_on(open_database(database_url), token="admin") as other:
        assert [api.get("/metrics", headers=headers).status_code for api in (admin, other)] == [
            200
        ] * 2
        assert admin.delete(f"/v1/tokens/{issued['id']}").status_code == 204
        assert admin.get("/metrics", headers=headers).status_code == 401
        monkeypatch.setattr(grants, "TRUSTED_FOR", 0)
        assert other.get("/metrics", headers=headers).status_code == 401
    assert admin.delete(f"/v1/tokens/{issued['id']}").status_code == 404


def test_prometheus_is_still_let_in_while_the_database_is_down(admin, monkeypatch):
    def down(*arguments):
        raise WaitTimedOut

    known, unseen = (bearer(issue(admin, read_only=True)["token"]) for _ in range(2))
    admin.get("/metrics", headers=known)
    admin.delete(f"/v1/tokens/{issue(admin, read_only=True)['id']}")
    monkeypatch.setattr(grants, "TRUSTED_FOR", 0)
    monkeypatch.setattr(tokens, "grant_of", down)
    assert admin.get("/metrics", headers=known).status_code == 200
    assert admin.get("/metrics", headers=unseen).status_code == 503
    monkeypatch.setattr(grants, "TRUSTED_IN_AN_OUTAGE", 0)
    assert admin.get("/metrics", headers=known).status_code == 503


@pytest.mark.parametrize(
    "wanted", [{}, {"controller": "*"}, {"controller": "web", "read_only": True}]
)
def test_a_token_has_exactly_one_scope(admin, wanted):
    assert issue(admin, **wanted)["field"] == "controller"


def test_no_token_is_issued_that_nothing_would_check(api):
    assert api.post("/v1/tokens", json={"read_only": True}).status_code == 409


def test_tokens_from_the_command_line_are_neither_stored_nor_logged(database, database_url):
    arguments = "--db", database_url, "--token", "the-admin-token"
    with serving(*arguments, stderr=subprocess.STDOUT) as (process, api):
        access = "--service", api.base_url, "--token", "the-admin-token\n"
        token = invoke("token", "issue", "--controller", "web", *access).stdout.strip()
        api.put(WEB, json=SPEC, headers=bearer(token))
        assert api.post(f"{WEB}/decisions", json=reading(0), headers=bearer(token)).is_success
        with database.reading() as connection:
            stored = [connection.execute(select(table)).all() for table in metadata.sorted_tables]
        token_id, _, scope = invoke("token", "list", *access).stdout.split()
        assert invoke("token", "revoke", token_id, *access).returncode == 0
        assert (scope, api.get(WEB, headers=bearer(token)).status_code) == ("web", 401)
        process.terminate()
        everything = process.stdout.read() + str([list(map(tuple, rows)) for rows in stored])
    assert tokens.digest_of(token) in everything
    assert token.removeprefix(tokens.PREFIX) not in everything
    assert "the-admin-token" not in everything
