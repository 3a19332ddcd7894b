"""Trimtab as users get it: installed, and run far from this checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
from hashlib import sha256

import pytest

from tests.support import ROOT, SPEC, reading, require, serving

DASHBOARD = ROOT / "service/dashboard"


def from_wheel(folder):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def from_git(folder):
    require(not (ROOT / ".git").exists() and "a git checkout")
    return f"git+file://{ROOT}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_serve_and_demo_work(source, tmp_path):
    home = tmp_path / "venv"
    venv.create(home)
    # Borrow the dependencies. A plain path does not bring along this checkout's editable install.
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = [home / "bin/python", "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--ignore-installed", source(tmp_path)], check=True, cwd=tmp_path)
    assert (packages / "migrations/versions").is_dir()
    vendor = packages / "service/dashboard/vendor"
    listed = dict(line.split()[::-1] for line in (vendor / "SHA256SUMS").read_text().splitlines())
    shipped = [file for file in vendor.iterdir() if file.name != "SHA256SUMS"]
    assert {file.name: sha256(file.read_bytes()).hexdigest() for file in shipped} == listed
    assert {"preact.LICENSE", "htm.LICENSE", "uplot.LICENSE"} < listed.keys()

    command = [str(home / "bin/trimtab")]
    outside = {"cwd": tmp_path, "env": {"PATH": os.defpath}}
    with serving(command=command, **outside) as (_, api):
        for file in DASHBOARD.rglob("*.*s"):  # scripts and styles, with the libraries'
            served = api.get(f"/dashboard/{file.relative_to(DASHBOARD)}")
            assert served.content == file.read_bytes(), file
        assert api.put("/v1/controllers/web", json=SPEC).status_code == 201
        assert api.post("/v1/controllers/web/decisions", json=reading(0)).json()["step"] == 1

    demo = [*command, "demo", "--port", "0", "--periods", "12", "--pace", "0"]
    printed = subprocess.run(demo, check=True, capture_output=True, text=True, **outside).stdout
    assert "over its ceiling" in printed
    assert "After 12 periods" in printed
