"""Each way in which rewriting the config and reloading would cause an outage."""

import itertools
import os
import re
import signal
import sys

import pytest

from benchmarks.apache.private_server import loading
from sidecar.waiting import wait_until
from tests.sidecar.apache.harness import NO_SCOREBOARD, once, reloads, visitors
from tests.sidecar.harness import PATIENCE, eventually

FULL_POOL = "StartServers 40\nMaxSpareServers 40"


def occupy(apache, count, seconds):
    apache.clients.slow(count, seconds)
    eventually(lambda: apache.status().scoreboard.count("W") > count)


def assert_all_40_slots_work(apache):
    apache.clients.close()
    occupy(apache, 39, seconds=30)
    assert "AH00167" not in apache.error_log.read_text()


def test_lowering_the_limit_by_hand_does_lose_slots_and_the_sidecar_reports_it(
    start_apache, service, start_sidecar
):
    apache = start_apache(extra=FULL_POOL)
    eventually(lambda: len(apache.workers()) == 40)
    occupy(apache, 35, seconds=5)
    old_workers = apache.workers()
    apache.site.write_text("MaxRequestWorkers 10\n")
    apache.graceful()
    eventually(lambda: "AH00167" in apache.error_log.read_text())
    apache.clients.close()
    # One that is still there at the next reload would get its slot back.
    eventually(lambda: not any(worker.is_running() for worker in old_workers))
    eventually(lambda: len(apache.workers()) <= 10)
    occupy(apache, 1, seconds=PATIENCE)  # a worker that outlasts the reload must hide none
    apache.site.write_text("")
    apache.graceful()

    lost = apache.error_log.read_text().count("AH00167")  # a line for each worker it forgot
    assert 24 <= lost <= 30
    for command in (None, NO_SCOREBOARD):
        with start_sidecar(apache, apply=False, command=command) as sidecar:
            sidecar.says(f"warning: {lost} worker slots were lost")
    assert {request["knobs"]["max_clients"] for request in service.requests} == {40 - lost}


def test_lowering_and_raising_with_requests_in_flight_loses_no_slot(
    start_apache, service, start_sidecar
):
    apache = start_apache(extra=FULL_POOL)
    start_sidecar(apache)
    occupy(apache, 30, seconds=6)
    service.advice = {"max_clients": 10}
    service.hears(max_clients=10)
    assert all(b"200 OK" in connection.recv(4096) for connection in apache.clients.open)
    assert len(apache.status().scoreboard) == 10
    service.advice = {"max_clients": 40}
    service.hears(max_clients=40)
    assert_all_40_slots_work(apache)


def test_lowering_loses_no_slot_when_the_oldest_workers_are_in_high_slots(
    start_apache, service, start_sidecar
):
    # With fewer spares, Apache would not replace a worker that is slow to leave at a reload.
    apache = start_apache(extra=f"{FULL_POOL}\nMinSpareServers 40")
    start_sidecar(apache)
    eventually(lambda: len(apache.workers()) == 40)
    for worker in sorted(apache.workers(), key=lambda worker: worker.pid)[:6]:
        worker.send_signal(signal.SIGUSR1)  # as MaxConnectionsPerChild would retire them
    service.advice = {"max_clients": 8}
    service.hears(max_clients=8)
    assert len(apache.status().scoreboard) == 8
    assert "AH00167" not in apache.error_log.read_text()


def test_a_request_that_will_not_end_stops_a_lowering_at_its_deadline(
    start_apache, service, start_sidecar
):
    apache = start_apache(extra=FULL_POOL)
    sidecar = start_sidecar(apache)
    occupy(apache, 12, seconds=80)
    service.advice = {"max_clients": 10}
    sidecar.says("would have lost worker slots")
    service.outcome("rolled_back", "would have lost worker slots")
    assert service.next_requests()[0]["knobs"]["max_clients"] == 40
    assert apache.clients.header() == 2


def test_undo_lowers_the_limit_with_the_same_care(start_apache, service, start_sidecar):
    apache = start_apache(workers=10, extra=FULL_POOL)
    sidecar = start_sidecar(apache, "--max-workers", 40)
    service.advice = {"max_clients": 40}
    service.hears(max_clients=40)
    sidecar.stop()
    occupy(apache, 30, seconds=6)
    assert once(apache, "--undo").returncode == 0
    assert len(apache.status().scoreboard) == 10
    apache.site.write_text("MaxRequestWorkers 40\n" + FULL_POOL)
    apache.graceful()
    assert_all_40_slots_work(apache)


def test_changes_under_load_drop_no_visitor_and_keep_the_pool(start_apache, service, start_sidecar):
    apache = start_apache(keep_alive="3", workers=100)
    sidecar = start_sidecar(apache, period=2)
    # Visitors alone would grow the pool by one worker in two seconds, as the guard relieves it.
    rush = apache.clients.slow(46, seconds=6)
    eventually(lambda: len(apache.workers()) > 45)
    with visitors(apache, rate=7):
        for connection in rush:
            connection.recv(4096)
        apache.clients.close()
        for number, advice in enumerate([{"keep_alive": 2.5}, {"keep_alive": 2.8}], 1):
            service.advice = advice
            sidecar.says(": set ", times=number)
            assert len(apache.workers()) > 30  # Debian's own settings start 5, and add 1 a second


def test_idle_connections_are_drained_before_a_reload(start_apache, service, start_sidecar):
    apache = start_apache(keep_alive="60", extra=FULL_POOL)
    start_sidecar(apache)
    installed = reloads(apache)
    apache.clients.idle(5)
    service.advice = {"keep_alive": 30}
    eventually(lambda: apache.clients.header() is None)
    assert not wait_until(lambda: reloads(apache) > installed, 2)
    apache.clients.close()
    service.hears(keep_alive=30)
    assert apache.clients.header() == 30


@pytest.mark.parametrize(("mpm", "saturation"), [("prefork", 0.4), ("worker", 0.4), ("event", 0)])
def test_saturation_counts_idle_connections_only_where_they_hold_a_worker(
    start_apache, service, start_sidecar, mpm, saturation
):
    apache = start_apache(mpm, keep_alive="60", workers=50)
    start_sidecar(apache, apply=False, period=1)
    apache.clients.idle(20)
    service.next_requests()  # the pool has only just grown
    assert service.next_requests()[0]["signals"]["saturation"] == pytest.approx(
        saturation, abs=0.03
    )
    idle_workers = service.told("resources")[-1].get("idle_workers")
    assert idle_workers == (None if mpm == "event" else pytest.approx(20, abs=1))
    spec = service.specs[-1]
    assert {name: list(goal) for name, goal in spec["signals"].items()} == {
        "memory": ["ceiling"],
        "saturation": ["ceiling"],
    }
    assert ("keep_alive" in spec["knobs"]) == (mpm != "event")


def test_a_broken_config_is_never_loaded(apache, service, start_sidecar):
    sidecar = start_sidecar(apache)
    pid = apache.pid
    apache.site.write_text("KeepAliveTimeout 1.5\n")
    service.advice = {"keep_alive": 1}
    sidecar.says("config test fails.*KeepAliveTimeout")
    assert (apache.pid, reloads(apache), apache.clients.header()) == (pid, 1, 2)
    # Apache quotes the line, which could as well hold a password.
    assert "KeepAliveTimeout" not in service.outcome("held", "config test fails")["why"]


def test_a_log_that_cannot_be_opened_stops_a_reload(apache, service, start_sidecar):
    sidecar = start_sidecar(apache)
    apache.error_log.rename(apache.error_log.with_suffix(".1"))
    apache.error_log.mkdir()
    assert apache.control("-t").returncode == 0
    service.advice = {"keep_alive": 1}
    sidecar.says("error.log cannot be opened")
    assert apache.clients.header() == 2


def test_a_server_that_dies_after_a_reload_is_started_with_the_old_file(
    apache, service, start_sidecar
):
    sidecar = start_sidecar(apache)
    pid, managed = apache.pid, apache.root / "httpd.trimtab/tuned.conf"
    old_file = managed.read_text()
    advice = iter([{"keep_alive": 1}])
    service.advice = lambda: next(advice, {})
    eventually(lambda: reloads(apache) == 2 and apache.workers())
    os.kill(pid, signal.SIGKILL)
    sidecar.says("running again with the old file")
    assert apache.pid != pid
    assert [sidecar.count(what) for what in ("reloads", "rollbacks", "changes")] == [2, 1, 0]
    assert (managed.read_text(), apache.clients.header()) == (old_file, 2)
    service.next_requests()
    assert {request["knobs"]["keep_alive"] for request in service.requests} == {2}
    assert [each["result"] for each in service.told("outcome")] == ["rolled_back"]


def test_a_server_that_stops_answering_after_a_reload_is_rolled_back(
    start_apache, service, start_sidecar
):
    # The generation that is loaded while this file exists hangs up on every client.
    sick = "<IfFile logs/sick>\nRemoteIPProxyProtocol On\n</IfFile>"
    apache = start_apache(extra=loading("remoteip") + sick)
    sidecar = start_sidecar(apache)
    (apache.root / "logs/sick").touch()
    service.advice = {"keep_alive": 1}
    eventually(lambda: reloads(apache) == 2)
    service.advice = {}
    (apache.root / "logs/sick").unlink()
    sidecar.says("rolled back")
    service.outcome("rolled_back", "did not answer")
    assert apache.clients.header() == 2


def test_a_server_with_no_free_worker_is_still_measured(start_apache, service, start_sidecar):
    apache = start_apache(workers=10, extra=FULL_POOL)
    start_sidecar(apache, apply=False)
    apache.clients.slow(15, seconds=30)
    request = service.next_requests(2)[-1]
    assert request["signals"]["saturation"] >= 1.5
    assert request["signals"]["memory"] > 0
    assert (request["load"], request["visitors"]["answers"]) == (0, 0)
    assert request["visitors"]["queue"] == pytest.approx(5, abs=1)


@pytest.mark.parametrize("mpm", ["prefork", "worker", "event"])
def test_no_reload_while_an_earlier_generation_lingers(start_apache, service, start_sidecar, mpm):
    apache = start_apache(mpm, workers=100)
    with (apache.root / "www/big.bin").open("wb") as file:
        file.truncate(2**28)
    sidecar = start_sidecar(apache)
    assert apache.clients.send("/big.bin").recv(100)  # and then the download stalls
    apache.graceful()
    service.advice = {"max_clients": 50}
    sidecar.says("before the last reload are still serving", times=3)
    assert reloads(apache) == 2
    apache.clients.close()
    service.hears(max_clients=50)


def test_reloads_are_left_out_of_the_measurement(start_apache, service, start_sidecar):
    apache = start_apache(extra=FULL_POOL)
    sidecar = start_sidecar(apache, "--cpu-ceiling", "90%", period=1)
    timeouts = itertools.cycle([1, 2])
    service.advice = lambda: {"keep_alive": next(timeouts)}
    sidecar.says(": set ", times=2)
    service.advice = {}
    service.next_requests()
    assert all(0 <= request["signals"]["cpu"] < 0.02 for request in service.requests)

    ours = len(service.requests)
    apache.graceful()  # as logrotate does
    service.next_requests(2)
    cpu = [request["signals"]["cpu"] for request in service.requests[ours:]]
    assert None in cpu
    assert all(share >= 0 for share in cpu if share is not None)


def test_a_server_that_fills_up_during_a_reload_is_not_rolled_back(
    start_apache, service, start_sidecar
):
    apache = start_apache(workers=10, extra=FULL_POOL)
    sidecar = start_sidecar(apache)
    occupy(apache, 8, seconds=40)
    installed, service.advice = reloads(apache), {"keep_alive": 1}
    eventually(lambda: reloads(apache) > installed)
    apache.clients.slow(4, seconds=40)
    sidecar.says(": set keep_alive 1")
    assert reloads(apache) == installed + 1


def test_a_server_that_the_reload_killed_is_started_as_soon_as_it_can_be(
    apache, service, start_sidecar
):
    sidecar = start_sidecar(apache)
    service.advice = {"keep_alive": 1}
    eventually(lambda: reloads(apache) == 2 and apache.workers())
    service.advice = {}
    (apache.root / "logs").rename(apache.root / "logs.away")
    os.kill(apache.pid, signal.SIGKILL)
    sidecar.says("HAS NOT STARTED AGAIN")
    (apache.root / "logs.away").rename(apache.root / "logs")
    service.is_noted("Apache runs again")
    eventually(lambda: apache.running)
    assert apache.clients.header() == 2


def test_a_pool_that_was_sized_for_a_peak_is_cut_back_afterwards(apache, service, start_sidecar):
    sidecar = start_sidecar(apache)
    apache.clients.slow(20, seconds=5)
    service.advice = {"keep_alive": 1}
    service.hears(keep_alive=1)
    apache.clients.close()
    sidecar.stop()
    eventually(lambda: apache.status().busy == 1)
    assert len(apache.workers()) > 20

    # The same sidecar, but for the hour that it would wait.
    hasty = "from sidecar.apache import tuner; tuner.PERIODS_TO_SHRINK = 3; import cli.__main__"
    start_sidecar(apache, command=[sys.executable, "-c", hasty]).says("spare workers is smaller")
    service.is_noted("spare workers is smaller")
    assert (len(apache.workers()) <= 10, apache.clients.header()) == (True, 1)


def test_no_reload_while_apache_keeps_connections_despite_the_flag(
    start_apache, service, start_sidecar
):
    apache = start_apache(keep_alive="3", extra=FULL_POOL)
    sidecar = start_sidecar(apache)
    installed = reloads(apache)

    def keep_some_idle():
        apache.clients.send("/index.html", headers="Via: 1.1 cache\r\n").recv(4096)
        return "were still idle" in sidecar.output or reloads(apache) > installed

    keep_some_idle()
    service.advice = {"keep_alive": 1}
    assert wait_until(keep_some_idle, PATIENCE, poll=0.3)
    sidecar.says("cooling down")
    service.outcome("held", "were still idle")
    assert (reloads(apache), apache.clients.header()) == (installed, 3)


def test_distant_clients_that_are_slow_to_close_do_not_stop_a_change(
    start_apache, service, start_sidecar
):
    apache = start_apache(extra=FULL_POOL)
    sidecar = start_sidecar(apache)

    def keep_some_closing():
        apache.clients.send("/index.html").recv(4096)
        return re.search(": set |were still idle", sidecar.output)

    keep_some_closing()
    service.advice = {"keep_alive": 1}
    assert wait_until(keep_some_closing, PATIENCE, poll=0.3)
    assert ": set keep_alive 1" in sidecar.output
