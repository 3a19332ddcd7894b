"""Real overloads, and harmless things that look like them.

Most pages here sleep, so that what the server can answer does not depend on the machine.
"""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from select import select

import pytest

from benchmarks.apache import crowd
from benchmarks.apache.crowd import LEFT, Stream
from benchmarks.apache.private_server import loading
from benchmarks.ports import free_port
from tests.seeds import SEED
from tests.sidecar.apache.harness import PROXY, once, reloads, through
from tests.sidecar.harness import PATIENCE, eventually

PAGE = ["/index.php?sleep=0.18"]  # two children answer ten a second
CAPACITY = 10
RUSH = Stream("rush", 0, 16, 2 * CAPACITY, PAGE, patience=2.5)
SETTLED = 10  # seconds into it
POOL = "StartServers 60\nMaxSpareServers 60\n"


@pytest.fixture
def site(start_apache, start_fpm):
    return start_apache("event", workers=150, extra=PROXY + through(start_fpm()))


@pytest.fixture
def meanwhile(cleanup):
    """Sends visitors while the test goes on."""
    thread = cleanup.enter_context(ThreadPoolExecutor(1))
    return lambda apache, *streams: thread.submit(crowd.send, apache.port, streams, SEED)


def outcomes(pages, stream="rush", since=0):
    return Counter(page.status for page in pages if page.stream == stream and page.asked_at > since)


def assert_kept_up(pages, capacity=CAPACITY):
    settled = outcomes(pages, since=SETTLED)
    assert settled[200] >= 0.6 * capacity * (RUSH.seconds - SETTLED), settled
    assert settled[LEFT] < settled[503] / 4, settled


def test_left_alone_this_rush_is_an_outage_and_is_never_called_fine(site, start_sidecar, api):
    sidecar = start_sidecar(site, "--name", "web", url=str(api.base_url), apply=False, period=2)
    pages = crowd.send(site.port, [RUSH._replace(seconds=9)], SEED)
    assert set(outcomes(pages, since=6)) == {LEFT}
    controller = api.get("/v1/controllers/web").json()
    assert controller["condition"] == "overloaded"
    sent = [
        each["request"] for each in api.get("/v1/controllers/web/decisions").json()["decisions"]
    ]
    assert not any(each["sidecar"]["applies"] or each["sidecar"].get("reflexes") for each in sent)
    assert controller["visitors"]["queue"] > 4 * CAPACITY
    sidecar.says("--apply would shed")
    sidecar.says("overloaded: in .* visitors left")
    eventually(lambda: api.get("/v1/controllers/web").json()["condition"] == "fine")


@pytest.mark.parametrize("habit", ["plain", "resets"])
def test_it_sheds_with_no_service_and_no_reload_and_stops_by_itself(site, start_sidecar, habit):
    sidecar = start_sidecar(site, url=f"http://127.0.0.1:{free_port()}")
    posts = Stream("posts", SETTLED, 6, 1, PAGE, PATIENCE, method="POST")
    files = Stream("files", 0, RUSH.seconds, 20, ["/index.html"], PATIENCE)
    pages = crowd.send(site.port, [RUSH._replace(habit=habit), posts, files], SEED)
    assert_kept_up(pages)
    assert set(outcomes(pages, "posts") + outcomes(pages, "files")) == {200}
    sidecar.says("the overload is over")
    assert sidecar.count("shed_requests") == pytest.approx(outcomes(pages)[503], rel=0.05)
    burst = Stream("burst", 0, 0.5, 6 * CAPACITY, PAGE, PATIENCE)
    assert set(outcomes(crowd.send(site.port, [burst], SEED), "burst")) == {200}
    assert reloads(site) == 1


def test_it_sheds_when_pages_wait_for_the_core(start_apache, start_sidecar):
    apache = start_apache(workers=60, extra=POOL)
    for pid in [apache.pid, *(worker.pid for worker in apache.workers())]:
        os.sched_setaffinity(pid, [min(os.sched_getaffinity(0))])
    sidecar = start_sidecar(apache)
    heavy = Stream("rush", 0, 5, 15, ["/index.php?spin=0.2"], patience=1.5)
    pages = crowd.send(apache.port, [heavy], SEED)
    assert outcomes(pages)[503] > 0
    assert "overloaded: " in sidecar.output


def test_it_sheds_when_requests_queue_out_of_sight(start_apache, start_sidecar):
    apache = start_apache(workers=40, extra=POOL)
    start_sidecar(apache)
    locked = RUSH._replace(paths=["/index.php?alone&sleep=0.08"], seconds=RUSH.seconds + 6)
    pages = crowd.send(apache.port, [locked], SEED)
    assert_kept_up([page._replace(asked_at=page.asked_at - 6) for page in pages])


def test_harmless_things_lose_nothing(site, start_sidecar):
    sidecar = start_sidecar(site)
    streams = [
        Stream("patient", 0, 1, 5 * CAPACITY, PAGE, PATIENCE),
        Stream("half-closed", 6, 1, 5 * CAPACITY, PAGE, PATIENCE, "half-closes"),
        Stream("trickle", 0, 12, 1, PAGE, PATIENCE),
        Stream("TCP checks", 0, 12, 10, habit="only connects"),
        Stream("impatient checks", 0, 12, 0.5, PAGE, patience=1),
    ]
    pages = crowd.send(site.port, streams, SEED)
    assert {page.status for page in pages if page.stream != "impatient checks"} == {200}
    assert sidecar.count("shed_requests") == 0


def test_a_health_check_that_times_out_costs_a_small_sites_patient_clients_nothing(
    site, start_sidecar
):
    sidecar = start_sidecar(site)
    page = ["/index.php?sleep=0.8"]
    streams = [
        Stream("patient", 0, 0.5, 25, page, PATIENCE),
        Stream("patient", 0, 10, 2, page, PATIENCE),
        Stream("checks", 0, 10, 0.5, page, patience=1),
    ]
    assert set(outcomes(crowd.send(site.port, streams, SEED), "patient")) == {200}
    assert sidecar.count("shed_requests") == 0


def test_an_outside_service_that_hangs_costs_no_other_page(start_apache, service, start_sidecar):
    apache = start_apache(workers=60, extra=POOL)
    sidecar = start_sidecar(apache)
    hanging = Stream("hanging", 0, 8, 5, ["/index.php?sleep=5"], patience=1)
    slow = Stream("slow", 0, 8, 4, ["/index.php?sleep=1.5"], PATIENCE)
    pages = crowd.send(apache.port, [hanging, slow], SEED)
    assert set(outcomes(pages, "slow")) == {200}
    assert sidecar.count("shed_requests") == 0
    service.next_requests()
    left = sum(request["visitors"]["left"] for request in service.requests)
    assert left == outcomes(pages, "hanging")[LEFT]


def test_one_sites_full_pool_costs_another_site_nothing(start_apache, start_fpm, start_sidecar):
    full, healthy = start_fpm(), start_fpm()
    other = f'<Files other.php>\nSetHandler "proxy:{healthy.address}2"\n</Files>'
    apache = start_apache("event", workers=400, extra=PROXY + through(full) + other)
    (apache.root / "www/other.php").write_text("<?php echo 'fine';")
    start_sidecar(apache).says("there are 2 pools")
    visitors = Stream("other", 0, 8, 5, ["/other.php"], PATIENCE)
    pages = crowd.send(apache.port, [RUSH._replace(seconds=8), visitors], SEED)
    assert outcomes(pages)[LEFT] > 0
    assert set(outcomes(pages, "other")) == {200}


def test_a_deadline_stands_in_for_visitors_who_cannot_be_seen_to_leave(site, start_sidecar):
    start_sidecar(site, "--deadline", 2.5)
    pages = crowd.send(site.port, [RUSH._replace(patience=PATIENCE)], SEED)
    assert_kept_up([page if page.seconds < 2.5 else page._replace(status=LEFT) for page in pages])


def test_check_asks_for_a_deadline_behind_a_load_balancer(start_apache, service):
    def asks(apache, *flags):
        report = once(apache, "--check", "--service", service.url, *flags).stdout
        return "needs --deadline" in report

    apache = start_apache(keep_alive="60", extra=POOL)
    assert not asks(apache)
    apache.clients.idle(10, proxied=True)
    assert asks(apache)
    assert not asks(apache, "--deadline", 5)
    assert asks(start_apache(extra=loading("remoteip") + "RemoteIPHeader X-Forwarded-For"))


@pytest.mark.parametrize(("ceiling", "reloads_anyway"), [("10GiB", False), ("1MiB", True)])
def test_no_reload_into_an_overload_unless_memory_is_over_its_ceiling(
    site, service, start_sidecar, meanwhile, ceiling, reloads_anyway
):
    sidecar = start_sidecar(site, "--memory-ceiling", ceiling)
    pages = meanwhile(site, RUSH._replace(seconds=12))
    sidecar.says("shedding the surplus")
    service.advice = {"max_clients": 125}
    eventually(lambda: pages.done() or reloads(site) > 1)
    assert (reloads(site) > 1) == reloads_anyway
    assert ("no reload into an overload" in sidecar.output) != reloads_anyway
    service.hears(max_clients=125)


def test_the_policy_is_told_what_shedding_hid(site, service, start_sidecar):
    start_sidecar(site, period=2)
    pages = crowd.send(site.port, [RUSH._replace(rate=3 * CAPACITY)], SEED)
    request = service.requests[-2]
    visitors = request["visitors"]
    assert request["load"] == pytest.approx(3 * CAPACITY, rel=0.4)
    in_service = visitors["answers"] / visitors["seconds"] * visitors["answer_seconds"]
    assert request["signals"]["saturation"] * 150 > 1.5 * in_service
    service.next_requests()
    assert service.reflexes("shed") == pytest.approx(outcomes(pages)[503], rel=0.05)
    seconds = sum(each["visitors"]["shedding_seconds"] for each in service.requests)
    assert service.reflexes("shedding_seconds") == pytest.approx(seconds, rel=0.2)


def test_a_sidecar_that_starts_in_an_overload_ends_it(site, start_sidecar):
    site.clients.slow(2, seconds=15)  # so that the queue is still there when it has started
    crowd.send(site.port, [RUSH._replace(seconds=3)], SEED)
    sidecar = start_sidecar(site)
    sidecar.says("(?s)shedding the surplus.*now includes")
    pages = crowd.send(site.port, [RUSH._replace(seconds=RUSH.seconds + 10)], SEED)
    assert_kept_up([page._replace(asked_at=page.asked_at - 10) for page in pages])
    assert reloads(site) == 1


def test_the_queue_is_still_seen_after_someone_reloads(site, service, start_sidecar):
    start_sidecar(site, apply=False)
    site.clients.slow(42, seconds=PATIENCE)
    eventually(lambda: service.next_requests()[0]["visitors"]["queue"] > 39)
    site.graceful()
    assert service.next_requests(4)[-1]["visitors"]["queue"] == pytest.approx(40, abs=3)


def test_shedding_lapses_with_the_sidecar(site, start_sidecar):
    def is_shedding():
        with site.clients.send("/index.php") as connection:
            return bool(select([connection], [], [], 2)[0]) and b" 503 " in connection.recv(100)

    sidecar = start_sidecar(site)
    site.clients.slow(10, seconds=PATIENCE)  # so the queue never ends
    crowd.send(site.port, [Stream("rush", 1, 1, 20, PAGE, patience=1)], SEED)
    eventually(is_shedding)
    sidecar.kill()
    eventually(lambda: not is_shedding())
