import pytest

from benchmarks.apache.private_server import loading
from benchmarks.ports import free_port
from sidecar.waiting import wait_until
from tests.sidecar.apache.harness import reloads
from tests.sidecar.harness import eventually

POOL = "StartServers 25\nMaxSpareServers 25"
HOST = "<VirtualHost *:{port}>\nServerName example.test\n</VirtualHost>"


@pytest.mark.parametrize(("mpm", "extra"), [("prefork", f"{POOL}\n{HOST}"), ("worker", "")])
def test_the_guard_needs_no_reload_and_no_service(start_apache, start_sidecar, mpm, extra):
    apache = start_apache(mpm, keep_alive="60", workers=25, extra=extra)
    start_sidecar(apache, url=f"http://127.0.0.1:{free_port()}")
    installed = reloads(apache)
    apache.clients.idle(15)
    assert apache.clients.header() == 60
    apache.clients.idle(8)
    eventually(lambda: apache.clients.header() is None)
    apache.clients.close()
    eventually(lambda: apache.clients.header() == 60)
    assert reloads(apache) == installed


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_the_flag_goes_with_the_sidecar(start_apache, service, start_sidecar, ending):
    apache = start_apache(keep_alive="60", workers=25, extra=POOL)
    sidecar = start_sidecar(apache)
    apache.clients.idle(23)
    eventually(lambda: apache.clients.header() is None)
    # 23 of the 25 workers are held throughout, and 0.75 is added for the guard.
    assert service.next_requests(3)[-1]["signals"]["saturation"] == pytest.approx(23 / 25 + 0.75)
    assert sidecar.count("guard_seconds") > 1
    eventually(lambda: service.reflexes("guard_seconds") > 1)
    assert service.reflexes("guard_seconds") < sidecar.count("guard_seconds") + 0.1
    assert service.told("reflexes")[-1].keys() == {"guard_seconds"}
    getattr(sidecar, ending)()  # and it is not reaped, so it stays a zombie
    eventually(lambda: apache.clients.header() == 60)


def test_workers_that_are_really_busy_do_not_fire_it(start_apache, service, start_sidecar):
    apache = start_apache(workers=25, extra=POOL)
    start_sidecar(apache)
    apache.clients.slow(24, seconds=30)
    assert not wait_until(lambda: apache.keep_alive_is_flagged_off, 2)
    assert service.next_requests()[0]["signals"]["saturation"] == pytest.approx(0.96, abs=0.05)
    assert service.told("reflexes") == []


def test_it_claims_nothing_until_apache_heeds_its_flag(start_apache, service, start_sidecar):
    apache = start_apache(keep_alive="60", workers=25, extra=POOL)
    apache.clients.idle(23)
    apache.site.write_text(f"{POOL}\nTimeout 17\n")  # so there is no first reload
    start_sidecar(apache)
    eventually(lambda: apache.keep_alive_is_flagged_off)
    service.next_requests(2)
    assert (apache.clients.header(), service.told("reflexes")) == (60, [])


def test_it_never_fires_on_event(start_apache, service, start_sidecar):
    apache = start_apache("event", keep_alive="60", workers=25)
    start_sidecar(apache)
    apache.clients.idle(30)
    service.next_requests(2)
    assert apache.clients.header() == 60


def test_with_mod_setenvif_it_reaches_redirects_too(start_apache, start_sidecar):
    extra = "\n".join([loading("setenvif", "alias"), POOL, HOST, "Redirect /old /index.html"])
    apache = start_apache(keep_alive="60", workers=25, extra=extra)
    start_sidecar(apache)
    assert apache.clients.header("/old") == 60
    apache.clients.idle(23)
    eventually(lambda: apache.clients.header("/old") is None)
