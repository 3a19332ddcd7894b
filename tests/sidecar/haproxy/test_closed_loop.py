"""The sidecar and the real service together. A short deadline speeds up the policy's clock."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time

import pytest

from benchmarks.haproxy.backend import UPGRADE
from tests.sidecar.harness import eventually, results_logged
from tests.support import ROOT, require

QUEUE = "timeout queue 200ms"


@pytest.fixture
def tune(start, service_url):
    return lambda: start("--apply", "--deadline", 0.5, "--service", service_url, "--name", "lb")


def test_it_brings_back_a_collapsed_backend_that_works_on_for_those_who_left(
    proxy, new_backend, tune, visit, api
):
    proxy.load(QUEUE, f"server one {new_backend(cores=4).address} maxconn 60")
    visit(90, 100, patience=2)
    eventually(proxy.queued)
    tune().says("set maxconn .*requests wait for a slot")

    def many_are_in_time():
        visits = visit(1, 20).result()
        return sum(latency is not None and latency < 0.5 for _, latency in visits) > len(visits) / 3

    eventually(many_are_in_time)
    assert proxy.limits()["one"] < 20
    assert api.get("/v1/controllers/lb:app@one").json()["condition"] == "overloaded"
    assert api.get("/v1/controllers/lb:app@one").json()["spec"]["server"]["name"] == "one"
    eventually(lambda: "applied" in results_logged(api, "lb:app@one"))


def test_websockets_and_a_spell_of_slow_failures_leave_no_outage(
    proxy, backend, tune, visit, cleanup
):
    proxy.load(QUEUE, f"server one {backend.address} maxconn 200")
    visit(90, 30)
    sidecar = tune()
    sidecar.says("the server keeps up", times=10)
    # So late that the policy does not yet count them among the usual.
    for _ in range(40):
        tunnel = cleanup.enter_context(socket.create_connection(("127.0.0.1", proxy.port)))
        tunnel.sendall(UPGRADE)
        assert b" 101 " in tunnel.recv(1024)
    backend.fails_after = 1.5
    sidecar.says("set maxconn")
    assert proxy.limits()["one"] < 40
    time.sleep(2)
    backend.fails_after = None
    eventually(lambda: all(latency for _, latency in visit(1, 20).result()))


def test_healthy_backends_are_never_cut(proxy, new_backend, tune, visit):
    slow, polled = new_backend(), new_backend()
    slow.upstream = 2
    proxy.load(
        QUEUE,
        "use-server polled if { path_beg /p }",
        f"server slow {slow.address}",
        f"server polled {polled.address} weight 0",
    )
    visit(0.5, 80, path=b"/poll")
    visit(60, 20, path=b"/page")
    visit(60, 20)
    sidecar = tune()
    sidecar.says("app@slow: .* the server keeps up")
    assert "set maxconn" not in sidecar.output


def test_the_sidecar_in_twenty_lines_of_shell_cures_a_rush(
    proxy, new_backend, service_url, visit, cleanup
):
    require(next((name for name in ("jq", "socat") if not shutil.which(name)), None))
    script = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/sidecars.md").read_text(), re.DOTALL)[1]
    assert len(script.splitlines()) <= 20
    script = script.replace("http://127.0.0.1:8400", service_url)
    script = script.replace("/run/haproxy/admin.sock", str(proxy.socket))
    proxy.load(QUEUE, f"server one {new_backend(cores=16, work=0.2).address} maxconn 200")
    visit(90, 130, patience=2)
    variables = {"PATH": os.defpath, "TRIMTAB_TOKEN": ""}
    shell = subprocess.Popen(["sh", "-c", script], env=variables, start_new_session=True)
    cleanup.enter_context(shell)
    cleanup.callback(os.killpg, shell.pid, signal.SIGKILL)
    eventually(lambda: proxy.limits()["one"] < 100)
