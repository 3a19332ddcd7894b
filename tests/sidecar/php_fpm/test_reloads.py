"""Changing a limit. Where a test names a trap, it first shows that PHP-FPM really has it."""

import fcntl
import os
import shutil
import signal
import time

import psutil
import pytest

from benchmarks.php_fpm.private_fpm import PrivateFpm
from sidecar.php_fpm.config_files import OVERRIDE_NAME
from tests.forks import forked
from tests.sidecar.harness import PATIENCE, eventually
from tests.sidecar.php_fpm.harness import files_in, pages, static

KEPT_ALIVE = "fastcgi_keep_conn on;"


def undo(site):
    return forked("sidecar", "php-fpm", "--config", site.fpm.config, "--undo")


def is_paused(fpm):
    return psutil.Process(fpm.pid).status() == psutil.STATUS_TRACING_STOP


@pytest.mark.parametrize(
    ("manager", "over_tcp", "limit"),
    [("dynamic", False, 12), ("dynamic", True, 2), ("static", True, 8), ("ondemand", False, 9)],
)
def test_a_limit_is_set_and_at_a_stop_goes_back(
    start_site, service, start_sidecar, manager, over_tcp, limit
):
    site = start_site(f"pm = {manager}", over_tcp=over_tcp)
    written = files_in(site.fpm.root)
    sidecar = start_sidecar(site, "--min-children", 1)
    assert service.specs[0]["knobs"] == {"max_children": {"min": 1, "max": 64, "initial": 5}}
    service.advice = {"max_children": limit}
    service.hears(max_children=limit)
    assert site.limit() == limit
    assert files_in(site.fpm.root) == written
    assert (sidecar.count("reloads"), site.fpm.loads) == (1, 2)
    assert service.outcome("applied") == {"result": "applied"}
    where = {"type": "php-fpm", "files": {"max_children": str(site.fpm.pools / "www.conf")}}
    spares = {"min_limit": 3} if manager == "dynamic" else {}
    assert service.servers == [where | {"section": "www"} | spares]
    sidecar.stop()
    assert site.limit() == 5


def test_without_apply_it_only_recommends(site, service, start_sidecar):
    service.advice = {"max_children": 12}
    start_sidecar(site, apply=False).says("would set max_children 12", times=3)
    assert site.fpm.loads == 1
    assert service.outcome("recommended") == {"result": "recommended"}


@pytest.mark.parametrize("manager", ["static", "dynamic", "ondemand"])
def test_a_raised_pool_starts_a_part_and_grows_by_as_many(
    start_site, service, start_sidecar, manager
):
    site, service.advice = start_site(f"pm = {manager}"), {"max_children": 40}
    start_sidecar(site).says("set max_children 40")
    eventually(lambda: len(site.fpm.children()) == 10)
    gate = site.hold(40).has(40)
    assert "spawning 8 children" in site.fpm.log.read_text()
    gate.open()


def test_the_first_reload_kills_no_request(start_site, service, start_sidecar):
    site = start_site(static(3))
    doomed = site.ask("gate=never")[0]
    eventually(lambda: site.count("never"))
    site.fpm.reload()
    assert doomed.result()[0] == 502

    sidecar, gate = start_sidecar(site), site.hold(6).has(3, waiting=3)
    service.advice = {"max_children": 8}
    eventually(lambda: is_paused(site.fpm))
    time.sleep(1.5)
    gate.open()
    sidecar.says("set max_children 8")
    assert site.count("begun") - site.count("ended") == 1


def test_work_that_goes_on_after_the_answer_is_not_killed(site, service, start_sidecar):
    sidecar = start_sidecar(site)
    assert site.get("answer_first&sleep=4") == (200, "early")
    service.advice, service.extra = {"max_children": 8}, {"paused": True}
    sidecar.says("set max_children 8")
    assert site.count("ended") == 1


def test_a_sleep_returns_early_as_in_any_graceful_reload(site, service, start_sidecar):
    start_sidecar(site)
    (napping,) = site.ask("nap=50")
    eventually(lambda: site.count("begun"))
    service.advice, service.extra = {"max_children": 8}, {"paused": True}
    status, body = napping.result()
    assert status == 200
    assert int(body.removeprefix("left ")) > 0


@pytest.mark.parametrize("over_tcp", [False, True])
def test_a_kept_connection_does_not_hold_a_reload_up(start_site, service, start_sidecar, over_tcp):
    settings = f"process_control_timeout = {2 * PATIENCE}"
    site = start_site(php=KEPT_ALIVE, settings=settings, over_tcp=over_tcp)
    site.hold(3).has(3).open()
    service.advice = {"max_children": 8}
    start_sidecar(site).says("set max_children 8")
    assert site.get() == (200, "whole")


def test_no_post_is_lost_in_a_reload(start_site, service, start_sidecar):
    site = start_site(static(10))
    start_sidecar(site)
    visits = site.crowd(pages("sleep=0.05", 40, 5, method="POST", patience=PATIENCE))
    eventually(lambda: site.count("begun") > 20)
    service.advice = {"max_children": 20}
    service.hears(max_children=20)
    assert {page.status for page in visits.result()} == {200}
    assert site.count("ended") == len(visits.result())


def test_other_pools_serve_while_a_starved_one_drains(start_site, service, start_sidecar):
    fpm = PrivateFpm(static(2))
    fpm.add_pool("other", static(2))
    site = start_site(fpm)
    sidecar, gate = start_sidecar(site, "--pool", "www"), site.hold(4).has(2, waiting=2)
    service.next_requests(3)
    service.advice = {"max_children": 8}
    eventually(lambda: is_paused(fpm))
    assert [site.get(pool="other") for _ in range(5)] == [(200, "whole")] * 5
    assert (is_paused(fpm), fpm.loads) == (True, 1)
    gate.open()
    sidecar.says("set max_children 8")


def test_a_drain_that_keeps_a_healthy_pool_waiting_is_given_up(start_site, service, start_sidecar):
    fpm = PrivateFpm(static(2))
    fpm.add_pool("other", "pm = ondemand")  # a paused master starts no child for it
    site = start_site(fpm)
    sidecar, gate = start_sidecar(site, "--pool", "www"), site.hold(4).has(2, waiting=2)
    service.next_requests(3)
    service.advice = {"max_children": 8}
    eventually(lambda: is_paused(fpm))
    assert site.get(pool="other") == (200, "whole")
    sidecar.says("keeping the visitors of other waiting")
    assert (fpm.loads, sidecar.count("abandoned_reloads")) == (1, 1)
    gate.open()


def test_requests_that_hang_are_not_killed_for_a_raise(start_site, service, start_sidecar):
    site = start_site(static(2))
    sidecar, gate = start_sidecar(site), site.hold(4).has(2, waiting=2)
    service.next_requests(3)
    service.advice = {"max_children": 8}
    sidecar.says("gave up a reload after .* as it would kill requests")
    service.outcome("rolled_back", "gave up a reload")
    assert (site.fpm.loads, is_paused(site.fpm)) == (1, False)
    gate.open()


def test_a_starved_pool_goes_on_serving_beside_an_export(start_site, service, start_sidecar):
    fpm = PrivateFpm(static(2))
    fpm.add_pool("admin")
    site = start_site(fpm)
    sidecar, export = start_sidecar(site, "--pool", "www"), site.hold(1, "admin").has(1)
    service.next_requests(10)
    children, answers = set(fpm.children()), site.ask("sleep=0.5", times=20)
    service.advice = {"max_children": 8}
    sidecar.says(r"has been running for \d+ s in admin")
    assert {answer.result() for answer in answers} == {(200, "whole")}
    assert (set(fpm.children()), sidecar.count("abandoned_reloads")) == (children, 0)
    export.open()
    service.hears(max_children=8)


def test_the_operators_timeout_still_ends_requests_in_a_drain(start_site, service, start_sidecar):
    site = start_site(f"{static(2)}\nrequest_terminate_timeout = 6")
    sidecar = start_sidecar(site)
    site.ask("gate=never", times=3)
    service.next_requests(3)
    service.advice = {"max_children": 8}
    sidecar.says("set max_children 8")
    assert sidecar.count("abandoned_reloads") == 0


def test_a_script_that_waits_for_a_lock_gets_it(site, service, start_sidecar):
    sidecar = start_sidecar(site)
    with (site.www / "index.php").open() as page:
        fcntl.flock(page, fcntl.LOCK_EX)
        (answer,) = site.ask("alone&sleep=0.2")
        service.advice, service.extra = {"max_children": 8}, {"paused": True}
        eventually(lambda: is_paused(site.fpm) and len(site.fpm.children()) == 1)
    assert answer.result() == (200, "whole")
    sidecar.says("set max_children 8")


def test_the_operators_stop_goes_before_a_drain(start_site, service, start_sidecar):
    site = start_site(static(2))
    sidecar = start_sidecar(site)
    site.ask("gate=never", times=3)
    service.next_requests(3)
    service.advice = {"max_children": 8}
    eventually(lambda: is_paused(site.fpm))
    os.kill(site.fpm.pid, signal.SIGTERM)
    sidecar.says("someone else is stopping")
    assert site.fpm.process.wait(PATIENCE) == 0
    assert (sidecar.count("reloads"), sidecar.count("rollbacks")) == (0, 0)


@pytest.mark.parametrize("setting", ["error_log", "pid"])
def test_a_folder_that_has_gone_does_not_kill_the_master(
    start_site, service, start_sidecar, setting
):
    fpm = PrivateFpm()
    (folder := fpm.root / "gone").mkdir()
    (folder / "error_log").symlink_to(fpm.log)
    (fpm.pools / "x.conf").write_text(f"[global]\n{setting} = {folder}/{setting}\n")
    site = start_site(fpm)
    sidecar = start_sidecar(site)
    shutil.rmtree(folder)
    service.advice = {"max_children": 8}
    sidecar.says("a reload would kill")
    assert site.get() == (200, "whole")
    fpm.process.send_signal(signal.SIGUSR2)
    assert fpm.process.wait(PATIENCE) == 78


def test_a_master_that_dies_all_the_same_is_reported(start_site, service, start_sidecar):
    fpm = PrivateFpm()
    (link := fpm.root / "php-fpm").symlink_to(fpm.command[0])
    fpm.command[0] = str(link)  # which a reload runs, and only the master still knows
    sidecar = start_sidecar(start_site(fpm))
    link.unlink()
    service.advice = {"max_children": 8}
    sidecar.says("did not come back from a reload")
    assert (sidecar.count("rollbacks"), (fpm.pools / OVERRIDE_NAME).exists()) == (1, False)


def test_a_new_ini_file_is_not_published(start_site, service, start_sidecar, tmp_path):
    fpm = PrivateFpm()
    fpm.environment["PHP_INI_SCAN_DIR"] = str(folder := tmp_path / "conf.d")
    folder.mkdir()
    sidecar = start_sidecar(start_site(fpm))
    service.next_requests(3)
    (folder / "new.ini").write_text("memory_limit = 4M")
    service.advice = {"max_children": 8}
    sidecar.says(f"{folder} has changed")


def test_a_change_that_nobody_waits_for_leaves_a_long_request_alone(site, service, start_sidecar):
    sidecar, gate = start_sidecar(site), site.hold(1).has(1)
    service.next_requests(5)
    service.advice = {"max_children": 8}
    service.outcome("held", "a request has been running for")
    assert sidecar.count("abandoned_reloads") == 0
    gate.open()
    service.hears(max_children=8)


def test_a_sidecar_that_is_killed_in_a_drain_leaves_the_pool_serving(
    start_site, service, start_sidecar
):
    site = start_site(static(2))
    sidecar, gate = start_sidecar(site), site.hold(4).has(2, waiting=2)
    service.next_requests(3)
    service.advice = {"max_children": 8}
    eventually(lambda: is_paused(site.fpm))
    sidecar.kill()
    gate.open()
    assert site.limit() == 2


def test_an_override_never_outlives_its_pool(start_site, service, start_sidecar):
    fpm = PrivateFpm()
    shop = fpm.add_pool("shop")
    site = start_site(fpm)
    service.advice = {"max_children": 8}
    sidecar = start_sidecar(site, "--pool", "SHOP")
    sidecar.says("set max_children 8")
    sidecar.kill()
    shop.unlink()
    fpm.reload()
    assert site.get() == (200, "whole")

    (fpm.pools / OVERRIDE_NAME).write_text("[shop]\npm.max_children = 8\n")
    os.kill(fpm.pid, signal.SIGUSR2)
    assert fpm.process.wait(PATIENCE) == 78


@pytest.mark.parametrize(
    "edit", ["pm.max_children = 7", "pm.max_spare_servers = 99", "no such setting = 1", None]
)
def test_an_edit_that_is_not_loaded_yet_is_not_published(start_site, service, start_sidecar, edit):
    fpm = PrivateFpm()
    shop = fpm.add_pool("shop")
    site = start_site(fpm)
    sidecar, written = start_sidecar(site, "--pool", "www"), shop.read_text()
    if edit:
        shop.write_text(f"{written}{edit}\n")
    else:
        shop.unlink()
    service.advice = {"max_children": 8}
    sidecar.says(f"{shop} has changed since PHP-FPM loaded it")
    assert fpm.loads == 1
    shop.write_text(f"; as it was\n{written}")
    service.hears(max_children=8)


def test_the_operators_reload_brings_a_new_own_limit_and_new_pools(site, service, start_sidecar):
    service.advice = {"max_children": 8}
    sidecar = start_sidecar(site)
    service.hears(max_children=8)
    service.advice = {}
    (site.fpm.pools / "x.conf").write_text("[WWW]\npm.max_children = 70\n")
    site.fpm.add_pool("a shop/€")
    site.fpm.reload()
    service.hears(max_children=70)
    service.hears(max_children=5)
    assert {"min": 5, "max": 70, "initial": 70} in [
        s["knobs"]["max_children"] for s in service.specs
    ]
    www = [server for server in service.servers if server["section"] == "www"]
    assert www[-1]["files"] == {"max_children": str(site.fpm.pools / "x.conf")}
    sidecar.says(r"@a-shop---\w{8}: ")
    service.advice = {"max_children": 9}
    sidecar.says(r"@a-shop---\w{8}: .* at max_children 9")


def test_it_follows_a_restart(site, service, start_sidecar):
    sidecar = start_sidecar(site)
    site.fpm.stop()
    sidecar.says("a reading is missing")
    site.fpm.start()
    service.advice = {"max_children": 8}
    service.hears(max_children=8)


def test_it_follows_a_daemon_to_its_new_pid(start_site, service, start_sidecar):
    fpm = PrivateFpm()
    fpm.command[1] = "--daemonize"
    site = start_site(fpm)
    first_pid, service.advice = fpm.pid, {"max_children": 8}
    start_sidecar(site).says("set max_children 8")
    assert (site.limit(), fpm.pid != first_pid) == (8, True)


def test_one_reload_carries_the_changes_of_sixty_pools(start_site, service, start_sidecar):
    fpm = PrivateFpm("pm = ondemand")
    # Their names differ only past the 31 bytes that a scoreboard keeps.
    names = [f"a-customer-with-a-long-domain-name-{number}" for number in range(59)]
    for number, name in enumerate(names):
        fpm.add_pool(name, f"pm = ondemand\npm.max_children = {2 + number % 3}")
    site = start_site(fpm)
    service.advice = {"max_children": 8}
    sidecar = start_sidecar(site, "--memory-ceiling", "1000GB", period=3)
    sidecar.says("set max_children 8", times=60)
    assert (site.limit(names[40]), fpm.loads) == (8, 2)
    eventually(lambda: sum(each["result"] == "applied" for each in service.told("outcome")) == 60)
    site.hold(3, names[17]).has(3)
    sidecar.says(rf"{names[17]}: .* in_flight 3,")


def test_reloads_are_few_but_the_way_back_is_never_barred(site, service, start_sidecar):
    sidecar = start_sidecar(site)
    for limit in (8, 12, 16, 24, 32):
        service.advice = {"max_children": limit}
        service.hears(max_children=limit)
    service.advice = {"max_children": 48}
    sidecar.says("the budget of changes is spent")
    service.advice, service.extra = {"max_children": 5}, {"paused": True}
    service.hears(max_children=5)
    assert sidecar.count("reloads") == 6


def test_bounds_hold_and_a_small_step_is_not_worth_a_reload(site, service, start_sidecar):
    service.advice = {"max_children": 7}
    sidecar = start_sidecar(site, "--max-children", 20)
    assert service.outcome("held", "a step to 7 is not worth")["knobs"] == {"max_children": 5}
    service.advice = {"max_children": 1000}
    service.hears(max_children=20)
    service.advice = {"max_children": 18}
    sidecar.says("a step to 18 is not worth a reload")


def test_a_raise_leaves_other_pools_their_share_of_process_max(start_site, service, start_sidecar):
    fpm = PrivateFpm(settings="process.max = 14")
    fpm.add_pool("other")
    service.advice = {"max_children": 30}
    start_sidecar(start_site(fpm), "--pool", "www").says("set max_children 9 .*process.max")
    assert service.outcome("applied", "process.max")["knobs"] == {"max_children": 9}
    assert service.specs[-1]["server"]["max_limit"] == 14


def test_a_cut_lapses_without_the_service(start_site, service, start_sidecar):
    site, service.advice = start_site(static(12)), {"max_children": 6}
    sidecar = start_sidecar(site)
    service.hears(max_children=6)
    service.advice = {"max_children": None}  # no usable answer from here on
    sidecar.says("set www to 12 children, as no advice comes")
    service.is_noted("set max_children to 12, as no advice comes")


def test_undo_puts_back_what_a_killed_sidecar_left(site, service, start_sidecar):
    service.advice = {"max_children": 8}
    sidecar = start_sidecar(site)
    service.hears(max_children=8)
    assert "another sidecar is tuning" in undo(site).stderr
    sidecar.kill()
    sidecar.wait()
    start_sidecar(site, apply=False).says("pm.max_children 8; your own: 5")
    assert undo(site).stdout == "undone: www has pm.max_children 5\n"
    assert (site.limit(), undo(site).stdout) == (5, "there is nothing to undo\n")
