"""With the real service, and no flag but --apply."""

import re

import pytest

from tests.sidecar.harness import eventually, results_logged
from tests.sidecar.php_fpm.harness import pages
from tests.support import client_for


@pytest.fixture
def tuned(site, start_sidecar, service_url):
    return start_sidecar(site, "--name", f"test-{site.fpm.pid}", url=service_url, period=10)


def test_a_slow_outside_service_gets_one_raise_and_its_pages(site, tuned, service_url):
    visits = site.crowd(pages("sleep=1.5", 8, 25)).result()
    late = [page.status for page in visits if page.asked_at > 15]
    assert set(late) == {200}
    assert site.fpm.loads <= 3
    assert site.count("begun") - site.count("ended") == 0
    tuned.says("of the CPU is idle")
    name = re.search(r"registered as (\S+)", tuned.output)[1]
    eventually(lambda: "applied" in results_logged(client_for(service_url), name))


@pytest.mark.parametrize(
    ("query", "rate", "words"),
    [
        ("sleep=1&connections=6", 12, "errors followed the raise"),
        ("sleep=0.1&alone", 14, "the raise brought no more answers"),
    ],
    ids=["a database with few connections", "a lock"],
)
def test_a_raise_that_does_not_help_is_taken_back(site, tuned, query, rate, words):
    site.crowd(pages(query, rate, 40))
    tuned.says(rf"set max_children 5 \({words}")
    assert (tuned.count("reloads"), tuned.count("rollbacks")) == (2, 1)
