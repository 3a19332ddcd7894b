import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from benchmarks.apache import crowd
from benchmarks.apache.private_server import PrivateApache, loading, missing_packages
from benchmarks.php_fpm.private_fpm import PrivateFpm
from sidecar.php_fpm import listener
from tests.forks import forked
from tests.seeds import SEED
from tests.sidecar.harness import PATIENCE, eventually
from tests.sidecar.php_fpm.harness import pages, static
from tests.support import require

SLOW = "sleep=0.2"  # two children answer under ten a second


def rush(seconds=14, **habits):
    return pages(SLOW, 20, seconds, **{"patience": 2} | habits)


def served(visits, since=0):
    return sum(page.status == 200 and page.asked_at > since for page in visits.result())


@pytest.mark.parametrize("over_tcp", [False, True])
def test_a_rush_is_shed_with_no_reload_and_no_service(start_site, start_sidecar, over_tcp):
    untouched, site = (start_site(static(2), over_tcp=over_tcp) for _ in range(2))
    length = site.backlog().length
    sidecar = start_sidecar(site, url="http://127.0.0.1:1")
    ours, theirs = site.crowd(rush()), untouched.crowd(rush())
    assert served(ours, since=6) > 40
    assert served(theirs, since=6) == 0
    sidecar.says("shedding the surplus(.|\n)*the overload of www is over")
    eventually(lambda: site.backlog().length == length)
    assert site.fpm.loads == 1
    refused = sum(page.status == 502 for page in ours.result())
    assert sidecar.count("shed_requests") >= 0.9 * refused > 50


def test_one_pools_rush_is_not_shed_from_another(start_site, service, start_sidecar):
    fpm = PrivateFpm(static(2))
    fpm.add_pool("other", static(2))
    site = start_site(fpm)
    sidecar = start_sidecar(site)
    site.crowd(rush())
    eventually(lambda: site.backlog().length < 50)
    assert {answer.result()[0] for answer in site.ask(SLOW, "other", times=20)} == {200}
    eventually(lambda: service.reflexes("shedding_seconds") > 0)
    eventually(lambda: 0 < service.reflexes("shed") <= sidecar.count("shed_requests") + 1)


@pytest.mark.parametrize("over_tcp", [False, True])
def test_patient_visitors_and_checks_lose_nothing(start_site, start_sidecar, over_tcp):
    site = start_site(static(2), over_tcp=over_tcp)
    sidecar = start_sidecar(site)
    burst, checks = pages(SLOW, 40, 1.5, patience=60), pages("check", 1, 6, patience=1)
    visits = site.crowd(burst, checks)
    while not visits.done():
        site.connect().close()
        sidecar.says("scripted", times=sidecar.output.count("scripted") + 1)
    assert {page.status for page in visits.result() if page.stream == SLOW} == {200}
    assert "overloaded" not in sidecar.output


def test_where_leaving_is_hidden_it_sheds_past_the_deadline(start_site, start_sidecar):
    blind, told = (start_site(static(2), "fastcgi_ignore_client_abort on;") for _ in range(2))
    sidecar = start_sidecar(blind)
    start_sidecar(told, "--deadline", 2)
    visits = blind.crowd(rush()), told.crowd(rush())
    assert served(visits[1], since=7) > 30
    assert served(visits[0], since=7) == 0
    assert "overloaded" not in sidecar.output


@pytest.mark.parametrize(
    ("flags", "apply", "words"),
    [(["--no-shed"], True, "--no-shed forbids"), ([], False, "--apply would shed")],
)
def test_it_may_only_report(start_site, service, start_sidecar, flags, apply, words):
    site = start_site(static(2))
    sidecar, visits = start_sidecar(site, *flags, apply=apply), site.crowd(rush(7))
    sidecar.says(words)
    assert 502 not in {page.status for page in visits.result()}
    assert service.told("reflexes") == []


@pytest.mark.parametrize("how", ["stopped", "killed", "killed with its cleanup shell"])
def test_the_queue_gets_its_length_back(start_site, start_sidecar, how):
    site = start_site(f"{static(2)}\nlisten.backlog = 300")
    sidecar = start_sidecar(site)
    site.crowd(rush(8))
    eventually(lambda: site.backlog().length < 50)
    site.fpm.reload()  # which by itself gives no queue its length
    assert site.backlog().length < 50
    if how == "killed with its cleanup shell":
        for shell in psutil.Process(sidecar.pid).children():
            shell.kill()
    os.kill(sidecar.pid, signal.SIGTERM if how == "stopped" else signal.SIGKILL)
    sidecar.wait()
    if how == "killed with its cleanup shell":
        undone = forked("sidecar", "php-fpm", "--config", site.fpm.config, "--undo")
        assert undone.stdout == "undone: the queue of www has its length\n"
    eventually(lambda: site.backlog().length == 300)


def test_php_fpm_can_restart_while_it_is_shed(start_site, start_sidecar):
    site = start_site(static(2), over_tcp=True)
    length = site.backlog().length
    sidecar, visits = start_sidecar(site), site.crowd(rush(7))
    eventually(lambda: site.backlog().length < 50)
    visits.result()
    site.fpm.stop()
    site.fpm.start()  # the port would be taken if the sidecar had kept the socket
    sidecar.says("someone else has reloaded or restarted")
    assert site.backlog().length == length


@pytest.mark.parametrize("over_tcp", [False, True])
def test_behind_apache_the_shedding_is_left_to_its_sidecar(
    start_site, start_sidecar, cleanup, over_tcp
):
    require(missing_packages())
    site = start_site(static(2), over_tcp=over_tcp)
    handler = f'<Files *.php>\nSetHandler "proxy:{site.fpm.address}"\n</Files>'
    apache = PrivateApache("event", extra=f"{loading('proxy', 'proxy_fcgi')}{handler}")
    cleanup.enter_context(apache)
    length, sidecar = site.backlog().length, start_sidecar(site, "--deadline", 1)
    assert "a pool behind Apache is not shed here" in sidecar.output
    crowd.send(apache.port, [rush(4)], SEED)
    sidecar.says("overloaded: .*`trimtab sidecar apache --apply` sheds")
    assert site.backlog().length == length


def test_turning_away_does_not_wait_on_a_queue_that_the_children_have_emptied():
    listener.allow_interruptions()
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as thread:
        assert not thread.submit(listener.close_next, server).result(PATIENCE)
        with socket.create_connection(server.getsockname()) as visitor:
            assert listener.close_next(server)
            assert visitor.recv(1) == b""


@pytest.mark.parametrize("over_tcp", [False, True])
def test_visitors_who_leave_while_they_are_served_count_too(start_site, start_sidecar, over_tcp):
    site = start_site(static(4), over_tcp=over_tcp)
    sidecar, first = start_sidecar(site, apply=False), site.hold(8).has(4, waiting=4)
    sidecar.says("waiting 4,", times=2)
    leaving = [socket.create_connection(("127.0.0.1", site.nginx.port)) for _ in range(4)]
    for visitor in leaving:
        visitor.sendall(b"GET /index.php?gate=never HTTP/1.0\r\n\r\n")
    sidecar.says("waiting 8,")
    site.ask(times=5)  # these stay, and keep the queue standing
    sidecar.says("waiting 13,")
    first.open()
    sidecar.says("in_flight 4, waiting 5,")
    assert "overloaded" not in sidecar.output
    for visitor in leaving:
        visitor.close()
    sidecar.says("overloaded")
