"""Debian's nginx with Debian's config, in front of PHP-FPM, in a folder of its own."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from benchmarks.ports import free_ports
from sidecar.waiting import wait_until

BINARY = Path("/usr/sbin/nginx")
DEBIAN = Path("/etc/nginx")
START_SECONDS = 20

# Debian's example for PHP, with WordPress's advice for its permalinks.
SITE = """upstream php{port} {{ server {listen}; {keep_alive} }}
server {{
    listen 127.0.0.1:{port};
    root {www};
    index index.php;
    location / {{ try_files $uri $uri/ /index.php?$args; }}
    location ~ \\.php$ {{ include snippets/fastcgi-php.conf; fastcgi_pass php{port}; {php} }}
}}
"""


class PrivateNginx:
    """It has a port for each pool. `php` is more lines for the location that runs PHP."""

    def __init__(self, listens: Mapping[str, str], www: Path, php: str = "") -> None:
        self.root = Path(tempfile.mkdtemp(prefix="trimtab-nginx-"))
        self.root.chmod(0o755)
        self.ports = dict(zip(listens, free_ports(len(listens)), strict=True))
        self.port = next(iter(self.ports.values()))
        self.error_log = self.root / "error.log"
        for name in ("mime.types", "fastcgi.conf", "snippets"):
            (self.root / name).symlink_to(DEBIAN / name)
        (self.root / "sites-enabled").mkdir()
        sites = (
            SITE.format(
                port=self.ports[pool],
                listen=f"unix:{listen}" if listen.startswith("/") else listen,
                keep_alive="keepalive 8;" if "fastcgi_keep_conn" in php else "",
                www=www,
                php=php,
            )
            for pool, listen in listens.items()
        )
        (self.root / "sites-enabled/sites").write_text("".join(sites))
        stock = (DEBIAN / "nginx.conf").read_text()
        main = re.sub(r"/etc/nginx|/var/log/nginx|/run\b", str(self.root), stock)
        (self.root / "nginx.conf").write_text(main)

    def __enter__(self) -> Self:
        command = [str(BINARY), "-c", str(self.root / "nginx.conf"), "-e", str(self.error_log)]
        self._master = subprocess.Popen([*command, "-g", "daemon off;"], start_new_session=True)
        self.pid = self._master.pid
        if not wait_until(self._is_listening, START_SECONDS):
            self.__exit__()
            raise RuntimeError("nginx did not start")
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self.pid, signal.SIGKILL)
        self._master.wait()
        shutil.rmtree(self.root, ignore_errors=True)

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", max(self.ports.values()))) == 0
