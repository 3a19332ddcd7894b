"""A real Prometheus scrapes the service and a sidecar, and evaluates every query that we ship."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from benchmarks.php_fpm.private_fpm import PrivateFpm, fpm_binary
from benchmarks.ports import free_port
from sidecar.waiting import wait_until
from tests.choices import SPITEFUL
from tests.sidecar.harness import Sidecar
from tests.support import ROOT, SPEC, bearer, changed, reading, require, service_on

SHIPPED = ROOT / "deploy/prometheus"
RULES = (SHIPPED / "rules.yml").read_text()
VARIABLES = {"$__rate_interval": "1m", "$controller": "web", "$signal": ".*", "$knob": ".*"}


@pytest.fixture(autouse=True)
def programs():
    require(not (shutil.which("prometheus") and shutil.which("promtool")) and "prometheus")


def promtool(*arguments, **keywords):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **keywords)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_fires_when_it_should_and_not_before():
    cases = ROOT / "tests/deploy/rules_test.yml"
    promtool("test", "rules", cases)
    tested = set(re.findall(r"alertname: (\w+)", cases.read_text()))
    assert tested == set(re.findall(r"alert: (\w+)", RULES))


def test_every_query_finds_data(database, tmp_path):
    require(not fpm_binary() and "php-fpm")
    with ExitStack() as stack:
        api = stack.enter_context(service_on(database, token="admin", read_token="reader"))
        api.headers.update(bearer("admin"))
        cache, floor = {"choices": [SPITEFUL, "lru"], "initial": SPITEFUL}, {"floor": 0.8}
        spec = changed(SPEC, signals__memory={"ceiling": 0.1}, signals__hits=floor)
        api.put("/v1/controllers/web", json=changed(spec, knobs__cache=cache))
        visitors = {"seconds": 15, "answers": 30, "answer_seconds": 0.1}
        request = changed(reading(0), signals__hits=0.5, visitors=visitors)
        api.post("/v1/controllers/web/decisions", json=request)
        only_names = changed(SPEC, signals={"hits": floor}, knobs={"cache": cache})
        api.put("/v1/controllers/cache", json=only_names)
        api.post("/v1/controllers/cache/decisions", json={"signals": {"hits": 0.5}})
        fpm = stack.enter_context(PrivateFpm())
        flags = "--config", fpm.config, "--service", api.base_url, "--token", "admin"
        sidecar = stack.enter_context(Sidecar(tmp_path / "sidecar.log", ["php-fpm", *flags]))
        for address in (api.base_url, f"http://{sidecar.metrics_address}"):
            promtool("check", "metrics", input=api.get(f"{address}/metrics").text)

        # The shipped config, with this machine's addresses.
        (tmp_path / "token").write_text("reader")
        config = (SHIPPED / "prometheus.yml").read_text().replace("15s", "500ms")
        config = config.replace("/run/secrets/trimtab_read_token", str(tmp_path / "token"))
        config = config.replace("trimtab:8400", f"127.0.0.1:{api.base_url.port}")
        (tmp_path / "prometheus.yml").write_text(
            config.replace("[]", f'["{sidecar.metrics_address}"]')
        )
        shutil.copy(SHIPPED / "rules.yml", tmp_path)
        address = f"127.0.0.1:{free_port()}"
        command = "prometheus --config.file=prometheus.yml --storage.tsdb.path=data"
        command += f" --web.listen-address={address}"
        stack.callback(stack.enter_context(subprocess.Popen(command.split(), cwd=tmp_path)).kill)
        prometheus = httpx.Client(
            base_url=f"http://{address}/api/v1",
            transport=httpx.HTTPTransport(retries=8),
            trust_env=False,
        )

        def found(query):
            for variable, value in VARIABLES.items():
                query = query.replace(variable, value)
            response = prometheus.get("/query", params={"query": query})
            return response.is_success and response.json()["data"]["result"]

        assert wait_until(lambda: len(found("count_over_time(up[1m]) > 2") or []) == 2, 60, 0.5)
        dashboard = json.loads((ROOT / "deploy/grafana/trimtab.json").read_text())
        queries = [t["expr"] for panel in dashboard["panels"] for t in panel.get("targets", [])]
        choices = [
            re.fullmatch(r"label_values\((.*), \w+\)", v["query"])[1]
            for v in dashboard["templating"]["list"][1:]
        ]
        # An alert is quiet while all is well, but what it compares must be there.
        compared = [
            re.sub(r" [=>]=? [\d.]+$|\{condition=.*\}", "", e)
            for e in re.findall("expr: (.*)", RULES)
        ]
        assert min(len(queries), len(compared)) > 10
        assert [query for query in [*queries, *choices, *compared] if not found(query)] == []

        rules = [r for g in prometheus.get("/rules").json()["data"]["groups"] for r in g["rules"]]
        assert {rule["health"] for rule in rules} == {"ok"}
        assert wait_until(
            lambda: found('ALERTS{alertname="TrimtabOverCeiling", controller="web"}'), 30
        )
        assert wait_until(
            lambda: found('ALERTS{alertname="TrimtabUnderFloor", controller="cache"}'), 30
        )
        assert "cache" in {series["metric"]["controller"] for series in found(choices[0])}
        assert SPITEFUL in {series["metric"].get("choice") for series in found(choices[2])}
        assert found('trimtab_signal{controller="web", signal="cpu"}')[0]["value"][1] == "0.7"
