"""The figures are this server's, and those that its visitors get."""

import os
import re
import shutil
import subprocess
import time
from select import select

import psutil
import pytest

from benchmarks.apache import crowd
from benchmarks.apache.crowd import Stream
from benchmarks.apache.private_server import loading
from sidecar.apache.server.scoreboard import Scoreboard
from sidecar.waiting import wait_until
from tests.seeds import SEED
from tests.sidecar.apache.harness import (
    NO_SCOREBOARD,
    OVERRIDES,
    PROXY,
    WORDPRESS_HTACCESS,
    issue_certificate,
    once,
    through,
)
from tests.sidecar.harness import PATIENCE, eventually
from tests.support import require

POOL = "StartServers 25\nMaxSpareServers 25\n"


def total(service, what):
    service.next_requests()
    return sum(request["visitors"][what] or 0 for request in service.requests)


@pytest.mark.parametrize("mpm", ["prefork", "worker", "event"])
def test_the_scoreboard_in_memory_is_what_mod_status_shows(start_apache, mpm):
    apache = start_apache(mpm, workers=50)
    for _ in range(7):
        apache.clients.header()
    scoreboard = Scoreboard.find(psutil.Process(apache.pid))

    def read():
        return scoreboard.read(1 if mpm == "prefork" else 25).as_status()

    eventually(lambda: (read().accesses, read().busy) == (7, 0))
    ours, shown = read(), apache.status()
    assert ours.accesses == shown.accesses
    assert ours.scoreboard.rstrip(".") == shown.scoreboard.replace("W", "_").rstrip(".")


def test_slots_whose_workers_have_gone_keep_their_counts(start_apache):
    apache = start_apache(extra=POOL)
    for connection in apache.clients.slow(20, seconds=0.5):
        connection.recv(4096)
    apache.clients.close()
    apache.site.write_text("StartServers 1\nMinSpareServers 1\nMaxSpareServers 2")
    apache.graceful()
    eventually(lambda: len(apache.workers()) <= 3)
    scoreboard = Scoreboard.find(psutil.Process(apache.pid))
    assert [scoreboard.read(1).as_status().accesses >= 20 for _ in range(2)] == [True, True]


@pytest.mark.parametrize("mpm", ["prefork", "worker", "event"])
def test_answers_are_counted_and_timed(start_apache, start_fpm, service, start_sidecar, mpm):
    extra = POOL if mpm == "prefork" else PROXY + through(start_fpm(children=15))
    apache = start_apache(mpm, workers=50, extra=extra)
    start_sidecar(apache, apply=False, period=1)
    pages = crowd.send(apache.port, [Stream("", 0, 3, 6, ["/index.php?sleep=0.5"], PATIENCE)], SEED)
    assert (total(service, "answers"), total(service, "left")) == (len(pages), 0)
    periods = [request["visitors"] for request in service.requests]
    seconds = sum(each["answers"] * each["answer_seconds"] for each in periods if each["answers"])
    assert 0.5 * len(pages) <= seconds <= 1.2 * sum(page.seconds for page in pages)


@pytest.mark.parametrize("command", [None, NO_SCOREBOARD], ids=["scoreboard", "status page"])
def test_the_load_leaves_out_the_sidecars_own_requests(apache, service, start_sidecar, command):
    start_sidecar(apache, command=command)
    service.advice = {"max_clients": 20}
    service.hears(max_clients=20)
    service.next_requests(2)
    assert [request["load"] for request in service.next_requests(3)] == [0, 0, 0]


def test_wordpress_own_htaccess_needs_no_edit(start_apache, service, start_sidecar):
    apache = start_apache(extra=OVERRIDES)
    (apache.root / "www/.htaccess").write_text(WORDPRESS_HTACCESS)
    assert b"Scoreboard" not in apache.clients.send("/server-status?auto").recv(4096)
    apache.clients.close()
    assert once(apache, "--check", "--service", service.url).returncode == 0
    start_sidecar(apache)
    service.advice = {"keep_alive": 1, "max_clients": 20}
    service.hears(keep_alive=1, max_clients=20)
    assert apache.clients.header() == 1
    assert "Apache saw a flag" in once(apache, "--check", "--service", service.url).stdout


def test_the_status_of_an_apache_behind_it_is_not_its_own(
    start_apache, service, start_sidecar, launch
):
    behind = start_apache(workers=10)
    proxy = loading("proxy", "proxy_http") + f"ProxyPass / {behind.url}/ disablereuse=on"
    apache = start_apache("event", workers=100, extra=proxy)
    assert len(apache.status().scoreboard) == 10
    blind = launch("apache", "--config", apache.config, command=NO_SCOREBOARD)
    assert (blind.wait(PATIENCE), "the status of another Apache" in blind.output) == (1, True)

    start_sidecar(apache)
    first = len(service.requests)
    for _ in range(20):
        behind.clients.header()
    service.next_requests(2)
    assert {(r["knobs"]["max_clients"], r["load"]) for r in service.requests[first:]} == {(100, 0)}
    assert "Apache saw a flag" in once(apache, "--check", "--service", service.url).stdout


def test_over_tls_running_requests_are_not_idle_and_leaving_is_seen(
    start_apache, service, start_sidecar, tmp_path
):
    host = f"<VirtualHost *:{{port}}>\n{issue_certificate(tmp_path)}</VirtualHost>"
    apache = start_apache(workers=10, extra=POOL + loading("ssl") + host)
    start_sidecar(apache)
    running = apache.clients.slow(9, seconds=PATIENCE, tls=True)
    assert {connection.version() for connection in running} == {"TLSv1.3"}
    assert not wait_until(lambda: apache.keep_alive_is_flagged_off, 2)
    assert service.next_requests()[0]["sidecar"]["resources"]["idle_workers"] < 1

    for connection in running[:4]:
        connection.setblocking(False)
        with pytest.raises(OSError, match="did not complete"):
            connection.unwrap()  # it reads the tickets and says goodbye, as a browser would
        connection.close()
    eventually(lambda: total(service, "left") == 4)
    for connection in running[4:]:
        connection.close()  # with the tickets unread, which resets it
    eventually(lambda: total(service, "left") == 9)


@pytest.mark.parametrize("mpm", ["prefork", "event"])
def test_idle_cpu_counts_php_wherever_it_runs(start_apache, start_fpm, service, start_sidecar, mpm):
    fpm = None if mpm == "prefork" else start_fpm()
    apache = start_apache(mpm, workers=25, extra=PROXY + through(fpm) if fpm else "")
    for process in [
        psutil.Process(apache.pid),
        *apache.workers(),
        *(fpm.children() if fpm else []),
    ]:
        process.cpu_affinity([min(os.sched_getaffinity(0))])
    start_sidecar(apache, apply=False, period=1)

    def idle_cpu():
        return service.next_requests()[0]["sidecar"]["resources"]["idle_cpu"]

    if not fpm:  # or it would count the PHP-FPM of other tests
        eventually(lambda: idle_cpu() > 0.5)
    for _ in range(2):
        apache.clients.send(f"/index.php?spin={PATIENCE}")
    eventually(lambda: idle_cpu() < 0.1)


def test_idle_connections_that_close_are_no_visitors_lost(start_apache, service, start_sidecar):
    apache = start_apache(keep_alive="60", extra=POOL)
    start_sidecar(apache, apply=False)
    apache.clients.idle(15)
    time.sleep(1)
    apache.clients.close()
    service.next_requests(3)
    assert total(service, "left") == 0
    assert max(request["visitors"]["longest_wait"] for request in service.requests[-2:]) == 0


def test_the_wait_for_a_worker_is_timed(start_apache, service, start_sidecar):
    apache = start_apache(keep_alive="300", workers=5)
    start_sidecar(apache, apply=False)
    apache.clients.idle(5)
    asked_at = time.monotonic()
    apache.clients.send("/index.html")
    eventually(lambda: service.requests and service.requests[-1]["visitors"]["longest_wait"] > 2)
    # The kernel counts in ticks of up to 10 ms.
    assert service.requests[-1]["visitors"]["longest_wait"] < time.monotonic() - asked_at + 0.02


@pytest.mark.parametrize("mpm", ["worker", "event"])
def test_http2_with_all_its_threads_taken_is_saturated(
    start_apache, start_fpm, service, start_sidecar, cleanup, mpm
):
    require(None if shutil.which("h2load") else "nghttp2-client")
    http2 = loading("http2") + "Protocols h2c http/1.1\n"
    apache = start_apache(mpm, workers=25, extra=http2 + PROXY + through(start_fpm()))
    start_sidecar(apache, apply=False).says("over HTTP/2, .* needs --deadline")
    load = ["h2load", "-n48", "-c8", "-m6", f"{apache.url}/index.php?sleep={PATIENCE}"]
    cleanup.callback(cleanup.enter_context(subprocess.Popen(load, stdout=subprocess.DEVNULL)).kill)
    eventually(lambda: service.next_requests()[0]["signals"]["saturation"] > 0.9)


HOST = "<VirtualHost *:{{port}}>\nServerName {}\n{}\n</VirtualHost>\n"


@pytest.mark.parametrize(
    ("extra", "seconds"),
    [
        (HOST.format("localhost", "KeepAliveTimeout 7"), 7),
        ("KeepAlive Off\n" + HOST.format("localhost", "KeepAlive On"), 2),
        (HOST.format("localhost", "KeepAlive Off"), None),
        ("<VirtualHost *:1>\nKeepAlive Off\n</VirtualHost>", 2),
    ],
)
def test_keep_alive_is_what_visitors_really_get(
    start_apache, service, start_sidecar, extra, seconds
):
    apache = start_apache(extra=extra)
    sidecar = start_sidecar(apache)
    assert apache.clients.header() == seconds
    in_force = f"KeepAliveTimeout {seconds} s" if seconds else "KeepAlive Off"
    assert f"in force: {in_force}" in sidecar.output
    service.advice = {"keep_alive": 1, "max_clients": 30}
    service.hears(max_clients=30)
    if seconds:
        assert service.requests[-1]["knobs"]["keep_alive"] == apache.clients.header()
    assert apache.clients.header() == {7: 7, 2: 1, None: None}[seconds]


def test_the_first_hosts_timeout_is_its_siblings_too(start_apache, service, start_sidecar):
    hosts = HOST.format("first", "KeepAliveTimeout 60") + HOST.format("localhost", "")
    apache = start_apache(keep_alive="1", extra=hosts)
    start_sidecar(apache, "--always-tune-keep-alive", apply=False)
    (connection := apache.clients.send("/index.html")).recv(4096)
    assert not select([connection], [], [], 3)[0]  # though its header says 1
    assert service.specs[-1]["knobs"]["keep_alive"]["min"] == 60
    assert service.specs[-1]["server"]["files"]["keep_alive"] == str(apache.site)


@pytest.mark.parametrize(
    "url",
    [
        "http://me:s3cret@{host}/server-status",
        "http://me:s3cret@{host}/none",
        # With a slash in the password, the user and its start are taken for a host and a port.
        "http://{host}/s3cret@localhost/server-status",
        "http://localhost:s3cret/@localhost/server-status",
    ],
)
def test_a_password_in_the_status_url_is_never_shown(apache, service, launch, monkeypatch, url):
    monkeypatch.setenv("TRIMTAB_STATUS_URL", url.format(host=f"127.0.0.1:{apache.port}"))
    flags = ["--config", apache.config, "--service", service.url, "--check"]
    sidecar = launch("apache", *flags, command=NO_SCOREBOARD)
    sidecar.wait(PATIENCE)
    assert re.search("status.(page|url)", sidecar.output)
    assert "s3cret" not in sidecar.output
