import httpx
import pytest

from service.app import create_app
from tests.support import SPEC
from web.body import LARGEST_BODY
from web.server import CannotListen, in_background, listen


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8400", 200),
        ("127.0.0.1", 200),
        ("[::1]:8400", 200),
        ("[::1]", 200),
        ("example.org", 403),
        ("localhost.example.org:8400", 403),
    ],
)
def test_without_a_token_only_loopback_names_are_served(api, host, status):
    assert api.get("/v1/controllers", headers={"Host": host}).status_code == status


def test_a_body_that_a_web_page_could_send_is_refused(api):
    response = api.put("/v1/controllers/web", json=SPEC, headers={"Content-Type": "text/plain"})
    assert response.status_code == 415
    assert api.get("/v1/controllers/web").status_code == 404


def test_a_body_over_the_limit_is_refused(api):
    assert api.put("/v1/controllers/web", json="x" * LARGEST_BODY).status_code == 413


def test_an_address_that_others_can_reach_needs_a_token():
    with pytest.raises(CannotListen, match="TRIMTAB_TOKEN"):
        listen("0.0.0.0", 0, token=None)


def test_with_a_token_everything_but_the_probes_needs_it(database):
    with (
        in_background(create_app(database, "s3cret"), listen("127.0.0.1", 0, "s3cret")) as url,
        httpx.Client(base_url=url, trust_env=False) as api,
    ):
        assert api.get("/readyz").status_code == 200
        for path in ("/v1/controllers", "/metrics"):
            assert api.get(path).status_code == 401
            assert api.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
            assert api.get(path, headers={"Authorization": "Bearer s3cret"}).status_code == 200
