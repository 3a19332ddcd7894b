import os
import signal

import pytest

from tests.support import serving, trimtab


def test_serve_defaults_to_loopback_and_a_file_in_the_working_folder(tmp_path):
    with serving(cwd=tmp_path) as (process, api):
        assert api.base_url.host == "127.0.0.1"
        assert api.get("/readyz").status_code == 200
        process.terminate()
        assert process.wait(30) in (0, -signal.SIGTERM)
    assert [path.name for path in tmp_path.iterdir()] == ["trimtab.db"]


def test_serve_takes_its_flags_from_the_environment(tmp_path):
    variables = {"TRIMTAB_DB": f"sqlite:///{tmp_path}/other.db", "TRIMTAB_TOKEN": "s3cret"}
    with serving(env=os.environ | variables) as (_, api):
        assert api.get("/v1/controllers").status_code == 401
    assert (tmp_path / "other.db").exists()


def test_a_port_in_use_is_one_line_and_creates_no_database(api, tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    result = trimtab("serve", "--port", api.base_url.port, cwd=folder)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "already in use" in result.stderr
    assert not list(folder.iterdir())


@pytest.mark.parametrize("variable", ["TRIMTAB_PERIOD", "TRIMTAB_MAX_WORKERS"])
def test_the_sidecar_takes_its_flags_from_the_environment(variable):
    result = trimtab("sidecar", "apache", "--check", env=os.environ | {variable: "nan"})
    assert result.returncode == 2
    assert variable.removeprefix("TRIMTAB_").lower().replace("_", "-") in result.stderr
