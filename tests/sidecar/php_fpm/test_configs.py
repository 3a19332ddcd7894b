"""Configs as people have them, and what `--check` says."""

import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from benchmarks.php_fpm.private_fpm import PrivateFpm, fpm_binary
from sidecar.php_fpm.config_files import OVERRIDE_NAME
from sidecar.php_fpm.master import find_masters
from tests.forks import forked
from tests.sidecar.harness import eventually
from tests.support import TRIMTAB, require

SECRET = "hunter2hunter2"


def check(fpm, *flags):
    flags = "--config", fpm.config, "--service", "http://127.0.0.1:1", *flags
    return forked("sidecar", "php-fpm", "--check", *flags)


def test_check_explains_a_stock_config(site):
    result = check(site.fpm)
    assert result.returncode == 0
    assert "the pool www, dynamic" in result.stdout
    assert "pm.max_children 5; your own: 5; range: 5 to 64" in result.stdout
    assert "no limit can be changed" not in result.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--pool", "shop"], "no pool is named shop; there are: www"),
        (["--memory-ceiling", "lots"], "'lots' is not a size"),
        (["--min-children", 9, "--max-children", 3], "--min-children is above --max-children"),
        (["--config", __file__], f"no running PHP-FPM reads {__file__}"),
    ],
)
def test_a_wrong_flag_is_named(site, flags, words):
    result = check(site.fpm, *flags)
    assert result.returncode == 1
    assert words in result.stdout + result.stderr


def test_secrets_are_never_shown(start_site, service, start_sidecar):
    site = start_site(f"env[PASSWORD] = {SECRET}\nphp_admin_value[mysqli.default_pw] = {SECRET}")
    fpm, service.advice = site.fpm, {"max_children": 8}
    sidecar = start_sidecar(site)
    sidecar.says("set max_children 8")
    (fpm.pools / "x.conf").write_text(f"[www]\n{SECRET} = 1\n")
    refused = check(fpm)
    assert f"at line 2 of {fpm.pools}/x.conf" in refused.stderr
    for text in (sidecar.output, refused.stdout, refused.stderr, fpm.log.read_text()):
        assert SECRET not in text

    (fpm.pools / "x.conf").unlink()
    subprocess.run([fpm_binary(), "-tt", "--fpm-config", fpm.config], capture_output=True)
    assert SECRET in fpm.log.read_text()  # which is where a plain test of the config leaves them


def test_a_quiet_log_variables_and_later_sections_are_understood(
    start_site, service, start_sidecar
):
    fpm = PrivateFpm("pm = ${MANAGER}")
    (fpm.pools / "zzzz.conf").write_text('[WWW]\npm.max_children = "${CHILDREN}" ; ours\n')
    (fpm.pools / ".hidden.conf").write_text("not a setting")
    fpm.config.write_text(fpm.config.read_text().replace(f"{fpm.pools}", "${POOLS}"))
    fpm.environment |= {"MANAGER": "static", "CHILDREN": "3", "POOLS": str(fpm.pools)}
    site = start_site(fpm)
    fpm.config.write_text(f"{fpm.config.read_text()}[global]\nlog_level = warning\n")
    children = fpm.children()
    os.kill(fpm.pid, signal.SIGUSR2)
    eventually(lambda: fpm.children() and not set(fpm.children()) & set(children))
    service.advice = {"max_children": 8}
    start_sidecar(site).says("your own: 3(.|\n)*set max_children 8")
    assert site.limit() == 8


@pytest.mark.parametrize("fault", ["includes no folder", "after its last include"])
def test_a_config_that_cannot_be_overridden_is_never_reloaded(
    start_site, service, start_sidecar, fault
):
    fpm = PrivateFpm()
    text = fpm.config.read_text()
    if fault == "includes no folder":
        fpm.config.write_text(text.replace("*.conf", "www.conf"))
    else:
        fpm.config.write_text(f"{text}[www]\npm = static\npm.max_children = 4\n")
    site, service.advice = start_site(fpm), {"max_children": 8}
    assert fault in check(fpm).stdout
    start_sidecar(site).says(f"holding: .*{fault}.*include=")
    assert fpm.loads == 1


def test_an_override_that_would_kill_the_master_never_reaches_it(
    start_site, service, start_sidecar
):
    fpm = PrivateFpm()
    fpm.config.write_text(f"{fpm.config.read_text()}[www]\npm.max_children = 4\n")
    site, service.advice = start_site(fpm), {"max_children": 8}
    start_sidecar(site).says("holding: .*include=")
    assert (site.get(), fpm.loads) == ((200, "whole"), 1)


def test_an_edit_from_before_the_start_is_noticed(site):
    edited = site.fpm.pools / "www.conf"
    os.utime(edited, (time.time() + 5,) * 2)
    assert f"{edited} has changed since PHP-FPM loaded it" in check(site.fpm).stdout


def test_a_file_that_a_killed_sidecar_left_is_removed(site, service, start_sidecar):
    sidecar, override = start_sidecar(site), site.fpm.pools / OVERRIDE_NAME
    service.advice = {"max_children": 8}
    while not override.exists() and site.fpm.loads == 1:
        time.sleep(0.001)
    sidecar.kill()
    eventually(lambda: not override.exists())
    assert site.get() == (200, "whole")


DOCKER = {
    "php-fpm.conf": "[global]\ninclude=etc/php-fpm.d/*.conf",
    "php-fpm.d/docker.conf": "[global]\nerror_log = /proc/self/fd/2\nlog_limit = 8192\n[www]\n"
    "access.log = /proc/self/fd/2\nclear_env = no\ncatch_workers_output = yes",
    "php-fpm.d/zz-docker.conf": "[global]\ndaemonize = no",
}


def test_in_a_container_whose_first_process_is_the_master(cleanup, service, launch):
    require(None if os.geteuid() == 0 else "root")
    fpm = PrivateFpm("pm = static")
    cleanup.callback(shutil.rmtree, fpm.root)
    (fpm.root / "etc").mkdir()
    fpm.pools.rename(fpm.root / "etc/php-fpm.d")
    for name, text in DOCKER.items():
        (fpm.root / "etc" / name).write_text(f"{text}\n")
    script = 'mount --bind "$1/etc" /usr/local/etc && mount -t tmpfs none /run'
    script += ' && exec "$2" --prefix /usr/local'
    namespaces = ["unshare", "--pid", "--mount-proc", "--kill-child"]
    output = cleanup.enter_context(fpm.log.open("a"))
    container = subprocess.Popen(
        [*namespaces, "sh", "-c", script, "sh", fpm.root, fpm_binary()], stderr=output
    )
    cleanup.callback(cleanup.enter_context(container).kill)
    eventually(lambda: fpm.loads)
    (master,) = psutil.Process(container.pid).children()

    inside = ["nsenter", "--target", str(master.pid), "--pid", "--mount", "--wd", *TRIMTAB]
    service.advice = {"max_children": 8}
    sidecar = launch(
        "php-fpm", "--apply", "--service", service.url, "--period", 0.5, command=inside
    )
    sidecar.says(r"\(pid 1\), reading /usr/local/etc/php-fpm.conf")
    sidecar.says("errors after a raise go unseen(.|\n)*set max_children 8")
    service.hears(max_children=8)
    eventually(lambda: fpm.loads == 2)
    assert any(
        f"pid {master.pid} runs in a container" in why for why in find_masters().out_of_reach
    )
