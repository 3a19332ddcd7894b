"""`trimtab sidecar --check`, in a process namespace where only this test's servers run."""

import os
import re
import subprocess
import sys

from benchmarks.apache.private_server import missing_packages
from benchmarks.haproxy.private_proxy import PROGRAM
from benchmarks.php_fpm.private_fpm import fpm_binary
from tests.support import ROOT, TRIMTAB, require

ALONE = ["unshare", "--pid", "--mount-proc", "--kill-child"]
MACHINE = """
import subprocess, sys
from pathlib import Path
from benchmarks.apache.private_server import PrivateApache
from benchmarks.haproxy.private_proxy import private_proxy
from benchmarks.php_fpm.private_fpm import PrivateFpm

huge = "pm = ondemand\\npm.max_children = 10000"
with PrivateApache(), PrivateFpm(huge), private_proxy(Path(sys.argv[1])) as proxy:
    proxy.load("server one 127.0.0.1:1")
    sys.exit(subprocess.run(sys.argv[2:]).returncode)
"""


def run(*command):
    require(None if os.geteuid() == 0 else "root")
    command = [*ALONE, *command, *TRIMTAB, "sidecar", "--check"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_it_prints_a_command_for_each_server_with_what_it_sees(tmp_path):
    require(missing_packages() or (not (PROGRAM and fpm_binary()) and "haproxy and php-fpm"))
    result = run(sys.executable, "-c", MACHINE, tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.findall(r"(?m)^    (trimtab .*)", result.stdout) == [
        "trimtab sidecar apache --apply",
        "trimtab sidecar php-fpm --apply",
        f"trimtab sidecar haproxy --socket {tmp_path}/admin.sock --apply",
    ]
    assert "MaxRequestWorkers 150" in result.stdout
    assert re.search(r"10000 children of 40 MiB do not fit in \d", result.stdout)


def test_it_says_so_where_nothing_runs():
    result = run()
    assert (result.returncode, result.stdout) == (1, "")
    assert "no running Apache, HAProxy or PHP-FPM" in result.stderr
