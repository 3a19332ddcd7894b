"""Debian's PHP-FPM with a config, a socket and a folder of its own."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Self

from benchmarks.ports import free_port
from sidecar.waiting import wait_until

START_SECONDS = 20
DEBIAN_POOL = """pm = dynamic
pm.max_children = 5
pm.start_servers = 2
pm.min_spare_servers = 1
pm.max_spare_servers = 3"""


def fpm_binary() -> Path | None:
    return next(iter(sorted(Path("/usr/sbin").glob("php-fpm*"))), None)


class PrivateFpm:
    def __init__(self, pool: str = DEBIAN_POOL, over_tcp: bool = False) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="trimtab-fpm-"))
        self.root.chmod(0o755)
        listen = f"127.0.0.1:{free_port()}" if over_tcp else self.root / "fpm.sock"
        # As mod_proxy names it.
        self.address = f"fcgi://{listen}" if over_tcp else f"unix:{listen}|fcgi://localhost"
        self._log = self.root / "fpm.log"
        lines = ["[global]", f"error_log = {self._log}", "[www]", f"listen = {listen}", pool]
        if os.geteuid() == 0:
            lines += [f"{key} = www-data" for key in ("user", "group", "listen.owner")]
        (self.root / "fpm.conf").write_text("\n".join(lines) + "\n")

    def __enter__(self) -> Self:
        command = [str(fpm_binary()), "--nodaemonize", "--fpm-config", str(self.root / "fpm.conf")]
        self.pid = (master := subprocess.Popen(command, start_new_session=True)).pid
        self._master = master
        if not wait_until(self._is_ready, START_SECONDS):
            self.__exit__()
            raise RuntimeError("PHP-FPM did not start")
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self.pid, signal.SIGKILL)
        self._master.wait()
        shutil.rmtree(self.root, ignore_errors=True)

    def _is_ready(self) -> bool:
        return self._log.exists() and "ready to handle connections" in self._log.read_text()
