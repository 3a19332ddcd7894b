"""No container is run here: the files are validated, and their commands are run without one."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support import ROOT, bearer, require, serving

SECRETS = ("POSTGRES_PASSWORD", "TRIMTAB_TOKEN", "TRIMTAB_READ_TOKEN", "GRAFANA_PASSWORD")
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()


def compose_config(secrets=SECRETS):
    candidates = [c for c in (["docker", "compose"], ["docker-compose"]) if shutil.which(c[0])]
    working = [
        c for c in candidates if not subprocess.run([*c, "version"], capture_output=True).returncode
    ]
    require(not working and "docker compose")
    variables = {"PATH": os.environ["PATH"]} | {name: f"secret-{name}" for name in secrets}
    command = [*working[0], "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    return json.loads(compose_config().stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    result = compose_config(set(SECRETS) - {missing})
    assert (result.returncode, missing in result.stderr) == (1, True)


def test_every_service_is_checked_and_reachable_only_from_this_machine(services):
    assert services.keys() == {"trimtab", "postgres", "simulator", "prometheus", "grafana"}
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        mounted = [v["source"] for v in service.get("volumes", []) if v["type"] == "bind"]
        assert all(map(os.path.exists, mounted))


@pytest.mark.parametrize("name", ["trimtab", "simulator"])
def test_a_containers_command_and_health_check_work(services, name, cluster):
    service = services[name]
    variables = service["environment"]
    if "TRIMTAB_DB" in variables:
        variables = variables | {"TRIMTAB_DB": cluster.new_database()}
    (command,) = service["command"]
    with serving(server=command, env=variables) as (process, api):
        path = "/v1/controllers" if name == "trimtab" else "/v1/environments"
        assert api.get(path).status_code == 401
        assert api.get(path, headers=bearer("secret-TRIMTAB_TOKEN")).status_code == 200
        script = service["healthcheck"]["test"][-1]
        check = [
            sys.executable,
            "-c",
            script.replace(str(service["ports"][0]["target"]), str(api.base_url.port)),
        ]
        assert subprocess.run(check, env={}).returncode == 0
        process.kill()
        process.wait()
        assert subprocess.run(check, env={}, capture_output=True).returncode == 1


def test_the_image_does_not_run_as_root_and_is_sent_every_package():
    assert int(re.findall(r"(?m)^USER (\d+)", DOCKERFILE)[-1]) > 0
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {
        *project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"],
        project["project"]["readme"],
    }
    assert needed <= set(re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text()))


def test_the_systemd_units_are_sound(tmp_path):
    require(not shutil.which("systemd-analyze") and "systemd")
    for unit in (ROOT / "deploy/systemd").iterdir():
        text = unit.read_text().replace("/opt/trimtab", sys.prefix)
        (tmp_path / unit.name.replace("@", "@haproxy")).write_text(text)
    result = subprocess.run(
        ["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True
    )
    assert (result.returncode, "trimtab" in result.stderr) == (0, False), result.stderr
