import subprocess
import sys

import pytest

from sidecar import backlogs
from tests.sidecar.harness import eventually
from tests.sidecar.php_fpm.harness import static


def totals(service, first):
    service.next_requests()
    counts = ("arrivals", "answers", "failures", "refusals")
    return [sum(request[count] for request in service.requests[first:]) for count in counts]


@pytest.mark.parametrize(
    ("pool", "over_tcp", "php"),
    [
        ("pm = dynamic", False, ""),
        ("pm = static\npm.max_requests = 3", True, ""),
        ("pm = ondemand", False, "fastcgi_keep_conn on;"),
        ("pm.status_listen = 127.0.0.1:{port}\npm.status_path = /status", False, ""),
    ],
    ids=["dynamic", "short-lived children", "kept connections", "a status pool"],
)
def test_every_answer_is_counted_with_no_status_page(
    start_site, service, start_sidecar, unused_port, pool, over_tcp, php
):
    site = start_site(pool.format(port=unused_port), php, over_tcp=over_tcp)
    site.get()
    sidecar = start_sidecar(site, apply=False)
    service.next_requests()
    for _ in range(40):
        site.get()
    arrivals, *others = totals(service, 0)
    assert (round(arrivals), *others) == (pytest.approx(40, abs=2), 40, 0, 0)
    assert service.requests[-1]["in_flight"] == 0
    assert "no limit can be changed" not in sidecar.output


@pytest.mark.parametrize("over_tcp", [False, True])
def test_a_full_pool_and_its_queue_are_seen(start_site, service, start_sidecar, over_tcp):
    site = start_site(static(3), over_tcp=over_tcp)
    start_sidecar(site, apply=False)
    gate = site.hold(10).has(3, waiting=7)
    request = service.next_requests(2)[-1]
    assert [request[name] for name in ("in_flight", "waiting", "answers")] == [3, 7, 0]
    gate.open()


def test_idle_cpu_tells_waiting_from_working(start_site, service, start_sidecar):
    site = start_site(static(2))
    subprocess.run(["taskset", "--cpu-list", "--pid", "0", str(site.fpm.pid)], capture_output=True)
    site.fpm.reload()
    start_sidecar(site, apply=False, period=1)
    with subprocess.Popen(
        ["taskset", "--cpu-list", "0", sys.executable, "-c", "while 1: 0"]
    ) as hog:
        gate = site.hold(2).has(2)
        waiting = max(request["idle_cpu"] for request in service.next_requests(2))
        gate.open()
        hog.kill()
    site.ask("spin=30", times=2)
    eventually(lambda: site.count("begun") == 4)
    assert waiting > 0.5
    assert service.next_requests()[0]["idle_cpu"] < 0.1


@pytest.mark.parametrize(
    "form",
    [None, "", '"%t %{HTTP_USER_AGENT}e %m %r%Q%q %s %d %%"'],
    ids=["none", "usual", "own"],
)
def test_errors_are_counted_after_a_raise(start_site, service, start_sidecar, tmp_path, form):
    log = tmp_path / "access.log"
    lines = "" if form is None else f"access.log = {log}\n" + (form and f"access.format = {form}")
    site, service.advice = start_site(lines), {"max_children": 8}
    start_sidecar(site)
    service.hears(max_children=8)
    first = len(service.requests)
    for status in [500] * 6 + [503] * 2 + [404] * 3 + [200] * 4:
        site.get(f"status={status}")
    answers, failures = totals(service, first)[1:3]
    # One that ends just as a period does may be counted before its line is written.
    assert (answers + failures, failures) == (15, pytest.approx(8, abs=1))
    assert form is None or len(log.read_text().splitlines()) == 15


def test_those_who_wait_are_listed_in_a_queue_of_thousands(start_site):
    site = start_site(f"{static(1)}\nlisten.backlog = 4000")
    gate = site.hold(1).has(1)
    for _ in range(3000):
        site.connect().close()
    with site.connect():
        *closed, last = backlogs.unix_waiters()[site.backlog().inode]
    assert (closed, last > 0) == ([0] * 3000, True)
    gate.open()
