import re

import pytest

from benchmarks.apache.private_server import memory_of
from benchmarks.php_fpm.private_fpm import PrivateFpm
from tests.sidecar.harness import eventually
from tests.sidecar.php_fpm.harness import static

HEAVY = "mebibytes=20"


def test_the_raises_of_two_masters_share_one_ceiling(start_site, service, start_sidecar):
    sites = [start_site(static(2)) for _ in range(2)]
    gates = [site.hold(2, query=HEAVY).has(2) for site in sites]
    flags = "--config", sites[1].fpm.config, "--memory-ceiling", "400MiB"
    sidecar = start_sidecar(sites[0], *flags)
    for gate in gates:
        gate.open()
    service.advice = {"max_children": 64}
    sidecar.says(r"set max_children \d+ .*only \d+ children of 2\d MiB fit under 400 MiB")
    service.next_requests(10)
    limits = [site.limit() for site in sites]
    for site, limit in zip(sites, limits, strict=True):
        site.hold(limit, query=HEAVY).has(limit)
    assert 280 < memory_of(*(site.fpm.pid for site in sites)) < 400
    assert len(set(re.findall(r"registered as (\S+)", sidecar.output))) == 2


def test_idle_pools_that_could_never_all_fill_do_not_bar_a_raise(
    start_site, service, start_sidecar
):
    fpm = PrivateFpm(static(2))
    for number in range(10):
        fpm.add_pool(f"idle-{number}", "pm = ondemand")
    site = start_site(fpm)
    gate = site.hold(2, query=HEAVY).has(2)
    sidecar = start_sidecar(site, "--pool", "www", "--memory-ceiling", "400MiB")
    gate.open()
    assert re.search(r"52 children of 2\d MiB do not fit under the ceiling of 400", sidecar.output)
    service.advice = {"max_children": 10}
    service.hears(max_children=10)


@pytest.mark.parametrize("apply", [False, True])
def test_it_tells_how_many_children_would_fit_once_some_have_served(
    start_site, service, start_sidecar, apply
):
    site = start_site(static(2))
    start_sidecar(site, "--memory-ceiling", "400MiB", apply=apply)
    service.next_requests()
    assert service.told("resources") == []
    site.hold(2, query=HEAVY).has(2)

    def affordable():
        return service.next_requests()[0]["sidecar"].get("resources", {}).get("affordable_workers")

    eventually(lambda: affordable() in range(11, 18))  # of 20 to 30 MiB each


def test_children_that_grow_past_the_ceiling_are_cut_without_the_service(start_site, start_sidecar):
    site = start_site(static(12))
    sidecar = start_sidecar(site, "--memory-ceiling", "220MiB", url="http://127.0.0.1:1")

    def is_cut():
        assert {a.result()[0] for a in site.ask(f"{HEAVY}&sleep=1", times=12)} == {200}
        return site.fpm.loads > 1

    eventually(is_cut)
    sidecar.says(r"set www to \d+ children, as PHP-FPM takes \d+ MiB, and the ceiling is 220")
    limit = site.limit()
    site.hold(limit, query=HEAVY).has(limit)
    assert 140 < memory_of(site.fpm.pid) < 220
