"""What the sidecar reports, against what the visitors of a real HAProxy got."""

import socket
import struct

import pytest

from benchmarks.haproxy.backend import UPGRADE
from sidecar.haproxy import runtime
from sidecar.haproxy.totals import BackendTotals
from tests.sidecar.harness import eventually

QUEUE = "timeout queue 200ms"
COUNTS = ("arrivals", "answers", "refusals", "failures")


@pytest.fixture
def counted(proxy):
    """Each server's readings, over one call that returns when its visitors are done."""

    def rows():
        with runtime.session(str(proxy.socket)) as haproxy:
            return {runtime.name_of(row): row for row in haproxy.rows()}

    def counted(visitors):
        totals, visits = BackendTotals(rows(), now=0), visitors().result()
        eventually(lambda: not runtime.number(rows()[runtime.BACKEND], "scur"))
        totals.add(rows(), now=1)
        readings = totals.readings()
        return {name: [reading[c] for c in COUNTS] for name, reading in readings.items()}, visits

    return counted


def served(visits):
    return sum(latency is not None for _, latency in visits)


@pytest.mark.parametrize("balance", ["roundrobin", "source", "leastconn"])
def test_refusals_are_counted_in_whichever_queue_they_waited(
    proxy, backend, visit, counted, balance
):
    proxy.load(QUEUE, f"balance {balance}", f"server one {backend.address} maxconn 2")
    readings, visits = counted(lambda: visit(1, 100))
    assert 0 < served(visits) < len(visits)
    assert readings == {"one": [len(visits), served(visits), len(visits) - served(visits), 0]}


def test_a_shared_queue_is_split_by_weight_among_the_servers_that_take_from_it(
    proxy, backend, visit, counted
):
    servers = {"light": "weight 1", "heavy": "weight 3", "spare": "backup", "drained": ""}
    lines = (f"server {name} {backend.address} maxconn 1 {how}" for name, how in servers.items())
    proxy.load(QUEUE, "balance roundrobin", *lines)
    proxy.ask("set server app/drained state drain")
    readings, visits = counted(lambda: visit(1, 100))
    refused = len(visits) - served(visits)
    assert (
        [readings[name][2] for name in servers] == [refused / 4, 3 * refused / 4, 0, 0] != [0] * 4
    )
    assert sum(reading[0] for reading in readings.values()) == len(visits)


@pytest.mark.parametrize(
    "own_answers",
    [
        ["http-request redirect location /else if { path /own }"],
        ["http-request return status 503 if { path /own }"],
        ["http-request cache-use all if { path /own }", "http-response cache-store all"],
    ],
    ids=["redirect", "error", "cache"],
)
def test_what_haproxy_answers_itself_is_not_counted(proxy, backend, visit, counted, own_answers):
    proxy.load(*own_answers, f"server one {backend.address}", "cache all", "total-max-size 1")
    visit(0.3, 30, path=b"/own").result()

    def both():
        own, pages = visit(0.5, 30, path=b"/own"), visit(0.5, 70)
        assert own.result()
        return pages

    readings, pages = counted(both)
    assert readings == {"one": [len(pages), len(pages), 0, 0]}


@pytest.mark.parametrize("cause", ["errors", "visitors leave", "server timeout"])
def test_requests_that_end_badly_at_the_server_are_failures(
    proxy, new_backend, visit, counted, cause
):
    backend = new_backend(work=30)
    backend.fails_after = 0.05 if cause == "errors" else None
    line = "timeout server 200ms" if cause == "server timeout" else "option abortonclose"
    proxy.load(f"server one {backend.address}", default=line)
    readings, visits = counted(lambda: visit(0.5, 40, patience=1 if "leave" in cause else 30))
    assert readings == {"one": [len(visits), 0, 0, len(visits)]}


def test_littles_law_gives_the_answer_time_from_a_few_requests(
    proxy, new_backend, service, start, visit
):
    proxy.load(f"server one {new_backend(work=0.5).address}")
    start().says("registered")
    visits = visit(3, 20).result()
    service.next_requests()
    periods = list(service.requests)
    assert sum(period["answers"] for period in periods) == len(visits)
    waited = sum(period["in_flight"] * period["seconds"] for period in periods)
    assert waited == pytest.approx(sum(latency for _, latency in visits), rel=0.15)


@pytest.mark.parametrize("wish", [{"above": 10}, {"within": 0.001}])
def test_a_period_ends_early_when_the_service_asks_but_not_within_half_a_second(
    proxy, new_backend, service, start, visit, wish
):
    proxy.load(f"server one {new_backend(work=30).address}")
    service.extra = {"report": wish}
    start("--period", 4).says("at maxconn")
    if "above" in wish:
        visit(0.2, 200)
    assert 0.5 <= service.next_requests()[0]["seconds"] < 4 <= service.requests[0]["seconds"]


def test_streams_that_their_visitors_close_are_no_failures(proxy, backend, service, start):
    proxy.load(f"server one {backend.address}")
    start().says("at maxconn")
    tunnels = [socket.create_connection(("127.0.0.1", proxy.port)) for _ in range(20)]
    for tunnel in tunnels:
        tunnel.sendall(UPGRADE)
        assert b" 101 " in tunnel.recv(1024)
    assert service.next_requests()[0]["in_flight"] == 20
    for tunnel in tunnels:
        tunnel.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        tunnel.close()
    assert service.next_requests()[0]["in_flight"] == 0
    assert [sum(period[count] for period in service.requests) for count in COUNTS] == [20, 20, 0, 0]
