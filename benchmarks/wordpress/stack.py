"""The servers in front of the site, with the config files that Debian ships."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from benchmarks.apache.private_server import PrivateApache
from benchmarks.php_fpm.private_fpm import PrivateFpm
from benchmarks.php_fpm.private_nginx import PrivateNginx
from benchmarks.wordpress.site import Site

DEBIAN = Path("/etc/apache2")

# What a fresh install enables, and mod_rewrite, which WordPress needs.
MODULES = (
    "access_compat alias auth_basic authn_core authn_file authz_core authz_host authz_user "
    "autoindex deflate dir env filter mime negotiation reqtimeout rewrite setenvif status"
)
MODULES_OF = {"prefork": "mpm_prefork php[0-9]*", "event": "mpm_event proxy proxy_fcgi"}
SNIPPETS = "charset localized-error-pages other-vhosts-access-log security serve-cgi-bin"
ADVISED_SPARES = "pm.start_servers = 4\npm.min_spare_servers = 2\npm.max_spare_servers = 4"
HOST = """<VirtualHost *:{port}>
    DocumentRoot {www}
    CustomLog ${{APACHE_LOG_DIR}}/access.log combined
    <Directory {www}>
        AllowOverride All
        Require all granted
    </Directory>
</VirtualHost>
"""


class Stack(NamedTuple):
    title: str
    front: Literal["prefork", "event", "nginx"]
    sidecars: tuple[str, ...]
    cases: str
    over_tcp: bool = False


APACHE_CASES = "stock trimtab long again late harmless"
NGINX_CASES = "stock advice trimtab late advised slow-stock slow-advice slow slow-ceiling harmless"
STACKS = {
    "prefork": Stack("prefork with mod_php", "prefork", ("apache",), APACHE_CASES),
    "event": Stack("event with PHP-FPM", "event", ("apache",), APACHE_CASES),
    "nginx": Stack("nginx with PHP-FPM", "nginx", ("php-fpm",), NGINX_CASES),
    "tcp": Stack("nginx with PHP-FPM over TCP", "nginx", ("php-fpm",), "trimtab slow", True),
    "both": Stack(
        "event with PHP-FPM, and both sidecars", "event", ("apache", "php-fpm"), "trimtab slow"
    ),
}


@dataclass
class Servers:
    front: PrivateApache | PrivateNginx
    fpm: PrivateFpm | None

    @property
    def parents(self) -> list[int]:
        return [server.pid for server in (self.front, self.fpm) if server]

    @property
    def loads(self) -> tuple[int, int]:
        """It changes with each reload."""
        apache = self.front.loaded_at if isinstance(self.front, PrivateApache) else 0
        return apache, self.fpm.loads if self.fpm else 0

    def config_of(self, sidecar: str) -> Path:
        server = self.front if sidecar == "apache" else self.fpm
        assert isinstance(server, PrivateApache | PrivateFpm)
        return server.config

    def follow_the_usual_advice(self) -> None:
        """Free memory over the size of a child, as `ps` shows it, and spares for one core."""
        assert self.fpm
        size = max(child.memory_info().rss for child in self.fpm.children())
        limit = psutil.virtual_memory().available // size
        advice = f"pm.max_children = {limit}\n{ADVISED_SPARES}"
        (self.fpm.pools / "z-advice.conf").write_text(f"[www]\n{advice}\n")
        self.fpm.reload()


@contextmanager
def serving(site: Site, stack: Stack) -> Iterator[Servers]:
    with ExitStack() as running:
        fpm = None
        if stack.front != "prefork":
            fpm = running.enter_context(PrivateFpm(over_tcp=stack.over_tcp))
        if fpm and stack.front == "nginx":
            yield Servers(running.enter_context(PrivateNginx(fpm.listens, site.document_root)), fpm)
            return
        apache = PrivateApache(stack.front)
        _lay_out(apache, site, stack.front)
        if fpm:
            handler = max(DEBIAN.glob("conf-available/php*-fpm.conf")).read_text()
            handler = re.sub(r"unix:\S+localhost", fpm.address, handler)
            (apache.root / "conf-enabled/php-fpm.conf").write_text(handler)
        yield Servers(running.enter_context(apache), fpm)


def _lay_out(apache: PrivateApache, site: Site, mpm: str) -> None:
    root = apache.root
    for kind, names in (("mods", f"{MODULES} {MODULES_OF[mpm]}"), ("conf", SNIPPETS)):
        (root / f"{kind}-enabled").mkdir()
        for name in names.split():
            for file in DEBIAN.glob(f"{kind}-available/{name}.*"):
                (root / f"{kind}-enabled" / file.name).symlink_to(file)
    (root / "sites-enabled").mkdir()
    host = HOST.format(port=apache.port, www=site.document_root)
    (root / "sites-enabled/site.conf").write_text(host)
    (root / "ports.conf").write_text(f"Listen 127.0.0.1:{apache.port}\nServerName localhost\n")
    # Less the line of any sidecar that tunes this machine's own Apache.
    main = re.sub(r".*\.trimtab/.*\n?", "", (DEBIAN / "apache2.conf").read_text())
    apache.config.write_text(f"ServerRoot {root}\n{main}")
    apache.environment |= {
        "APACHE_RUN_USER": "www-data",
        "APACHE_RUN_GROUP": "www-data",
        "APACHE_PID_FILE": str(apache.pid_file),
        "APACHE_LOG_DIR": str(root / "logs"),
    }
