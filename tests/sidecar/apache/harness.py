"""Clients that hold Apache's workers, and ways to see what has happened to it."""

import itertools
import os
import re
import select
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse

from benchmarks.apache.private_server import loading
from benchmarks.apache.visitors import send_visitors
from tests.forks import forked
from tests.seeds import SEED
from tests.sidecar.harness import PATIENCE, eventually

PROXY = loading("proxy", "proxy_fcgi")
# The sidecar as it runs where the kernel forbids reading another process's memory.
NO_SCOREBOARD = [
    sys.executable,
    "-c",
    "from sidecar.apache.server.scoreboard import Scoreboard; "
    "Scoreboard.find = lambda _: None; import cli.__main__",
]
WORDPRESS_HTACCESS = """RewriteEngine On
RewriteRule ^index\\.php$ - [L]
RewriteCond %{REQUEST_FILENAME} !-f
RewriteCond %{REQUEST_FILENAME} !-d
RewriteRule . /index.php [L]
"""
OVERRIDES = (
    loading("rewrite") + f"<Directory {tempfile.gettempdir()}>\nAllowOverride All\n</Directory>\n"
)


def through(fpm):
    return f'<Files *.php>\nSetHandler "proxy:{fpm.address}"\n</Files>\n'


def issue_certificate(folder, name="site"):
    """Gives the directives that use it."""
    key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=test"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return f"SSLEngine on\nSSLCertificateFile {certificate}\nSSLCertificateKeyFile {key}\n"


def once(apache, *flags, **keywords):
    """Run the sidecar to its end, as for --check and --undo."""
    return forked("sidecar", "apache", "--config", apache.config, *flags, **keywords)


class Clients:
    """Each from an address of its own, unless they come through one proxy."""

    def __init__(self, apache):
        self._apache, self._hosts = apache, itertools.count(2)
        self.port, self.open, self.sidecars = apache.port, [], []

    def send(self, path, proxied=False, tls=False, headers=""):
        source = "127.0.0.1" if proxied else f"127.0.1.{next(self._hosts) % 250 + 2}"
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE, (source, 0))
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            # The request then leaves with the end of the handshake, ahead of the server's tickets.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
            connection = context.wrap_socket(connection)
        headers = f"Host: localhost\r\nConnection: keep-alive\r\n{headers}"
        connection.sendall(f"GET {path} HTTP/1.1\r\n{headers}\r\n".encode())
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)
        self.open.append(connection)
        return connection

    def idle(self, count, proxied=False):
        """Leave exactly `count` more connections answered and kept alive, or fail.

        The guard counts a connection before Apache has answered it, so it could fire and have the
        last ones closed. Sidecars that apply are therefore paused until all have been answered.
        """
        with ExitStack() as pauses:
            for sidecar in self.sidecars:
                pauses.enter_context(sidecar.paused())
            eventually(lambda: not self._apache.keep_alive_is_flagged_off)
            kept = [self._kept_alive(proxied) for _ in range(count)]
        closed, _, _ = select.select(kept, [], [], 0)
        assert not closed, f"Apache has closed {len(closed)} of {count} idle connections"

    def _kept_alive(self, proxied):
        connection = self.send("/index.html", proxied)
        with HTTPResponse(connection) as response:
            response.begin()
            response.read()
        answer = response.status, response.getheader("Connection")
        assert answer == (200, "Keep-Alive"), f"Apache did not keep the connection: {answer}"
        return connection

    def slow(self, count, seconds, **how):
        return [self.send(f"/index.php?sleep={seconds}", **how) for _ in range(count)]

    def header(self, path="/index.html"):
        """What a new connection is offered: the Keep-Alive timeout, or None for no keep-alive."""
        with self.send(path) as connection:
            offered = re.search(rb"Keep-Alive: timeout=(\d+)", connection.recv(4096))
        return offered and int(offered[1])

    def close(self):
        while self.open:
            self.open.pop().close()


@contextmanager
def visitors(apache, rate):
    """So many new ones a second, for as long as the block takes. Each must be served."""
    enough = threading.Event()
    with ThreadPoolExecutor(1) as browsers:
        phases = [(2 * PATIENCE, rate)]
        visits = browsers.submit(
            send_visitors, apache.port, phases, SEED, think_time=1, enough=enough
        )
        try:
            yield
            assert not visits.done()
        finally:
            enough.set()
    assert {visit.outcome for visit in visits.result()} == {"served"}


def files_of(apache):
    """Everything but logs and run-time files, with modes and times."""
    return {
        path: (
            path.is_file() and (path.read_bytes(), os.lstat(path).st_mtime_ns),
            path.stat().st_mode,
        )
        for path in apache.root.rglob("*")
        if path.relative_to(apache.root).parent.parts[:1] not in (("logs",), ("run",))
    }


def reloads(apache):
    return apache.error_log.read_text().count("resuming normal operations") - 1
