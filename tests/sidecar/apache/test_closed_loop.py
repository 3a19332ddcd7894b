"""The real service, the real sidecar and a real Apache together."""

import re

import pytest

from benchmarks.apache.private_server import free_port
from benchmarks.apache.visitors import send_visitors
from tests.seeds import SEED
from tests.sidecar.apache.harness import files_of, once, visitors
from tests.sidecar.harness import eventually, results_logged
from tests.support import serving

WEB = "/v1/controllers/web"


def decisions(api):
    return api.get(f"{WEB}/decisions", params={"limit": 1000}).json()["decisions"]


def test_the_default_policy_relieves_a_saturated_server(start_apache, start_sidecar, api):
    apache = start_apache(keep_alive="3", workers=30)
    sidecar = start_sidecar(apache, "--name", "web", url=str(api.base_url), period=2)
    # Left alone, this traffic would hold 45 connections open.
    visits = send_visitors(apache.port, [(45, 6)], seed=SEED, think_time=1)
    log = decisions(api)
    assert {visit.outcome for visit in visits} == {"served"}
    assert log[-1]["action"]["keep_alive"] < 1.5
    assert "saturation" in next(entry["reason"] for entry in log if entry["changed"])
    assert "applied" in results_logged(api, "web")
    sidecar.stop()


@pytest.mark.parametrize("policy", ["ofulq", "lazy-psrl"])
def test_the_papers_policies_drive_apache(start_apache, start_sidecar, api, policy):
    apache = start_apache(keep_alive="1", workers=60)
    flags = ["--policy", policy, "--cpu-target", "20%", "--memory-target", "50MiB"]
    flags += ["--max-workers", 80, "--max-keep-alive", 2, "--min-workers", 30]
    sidecar = start_sidecar(apache, "--name", "web", *flags, url=str(api.base_url), period=1)
    with visitors(apache, rate=3):
        sidecar.says(": set ", times=3)
    sidecar.stop()

    in_force = [tuple(entry["request"]["knobs"].values()) for entry in decisions(api)]
    assert len(set(in_force)) >= 3
    assert all(1 <= seconds <= 2 and 30 <= workers <= 80 for seconds, workers in in_force)
    learned = api.get(WEB).json()["learned"]
    assert learned["transitions"] >= len(in_force) - 2
    assert learned["replans"] >= 2


def test_a_policy_that_cannot_keep_ceilings_is_refused_before_any_change(apache, service_url):
    before = files_of(apache)
    result = once(apache, "--apply", "--policy", "ofulq", "--service", service_url)
    assert result.returncode == 1
    assert "tracking-ofu" in result.stderr
    assert files_of(apache) == before


def test_it_holds_while_the_service_is_away_and_finds_it_again(apache, start_sidecar, tmp_path):
    port = str(free_port())
    sidecar = start_sidecar(apache, "--name", "web", url=f"http://127.0.0.1:{port}")
    for life in range(2):  # the second time, the service has lost its database
        sidecar.says("holding: no answer", times=sidecar.output.count("holding: no answer") + 2)
        with serving("--port", port, "--db", f"sqlite:///{tmp_path}/{life}.db") as (_, api):
            eventually(lambda: api.get(WEB).json().get("step", 0) >= 2)
    assert apache.clients.header() == 2


@pytest.mark.parametrize("flags", [["--policy", "ofulq"], ["--name", "a b"], ["--policy", "magic"]])
def test_check_fails_where_the_service_would_refuse(apache, api, flags):
    assert once(apache, "--check", "--service", api.base_url).returncode == 0
    refused = once(apache, "--check", "--service", api.base_url, *flags)
    assert (refused.returncode, refused.stdout.count("problem: the service refused")) == (1, 1)
    assert api.get("/v1/controllers").json()["controllers"] == []


def test_turning_keep_alive_off_keeps_the_controller(apache, start_sidecar, api):
    sidecar = start_sidecar(apache, "--name", "web", url=str(api.base_url))
    apache.site.write_text("KeepAlive Off\n")
    apache.graceful()
    eventually(lambda: api.get(WEB).json()["spec"]["knobs"]["keep_alive"]["min"] == 2)
    assert "refused" not in sidecar.output


def test_it_carries_on_when_prefork_is_changed_to_event(start_apache, start_sidecar, api):
    apache = start_apache(workers=50)
    sidecar = start_sidecar(apache, "--name", "web", url=str(api.base_url))
    eventually(lambda: decisions(api))
    apache.stop()
    threaded = re.sub(r"(LoadModule php_module|M..SpareServers).*", "", apache.config.read_text())
    apache.config.write_text(threaded.replace("prefork", "event"))
    apache.start()
    sidecar.says("starts afresh")
    sidecar.says("now includes", times=2)
    eventually(lambda: api.get(WEB).json()["condition"] == "fine")
    assert list(api.get(WEB).json()["knobs"]) == ["max_clients"]
    assert "keep_alive" in decisions(api)[0]["action"]
