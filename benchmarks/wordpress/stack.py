"""Apache in front of the site, with the config files that Debian ships."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.apache.private_fpm import PrivateFpm
from benchmarks.apache.private_server import PrivateApache
from benchmarks.wordpress.site import Site

DEBIAN = Path("/etc/apache2")
STACKS = {"prefork": "prefork with mod_php", "event": "event with PHP-FPM"}

# What a fresh install enables, and mod_rewrite, which WordPress needs.
MODULES = (
    "access_compat alias auth_basic authn_core authn_file authz_core authz_host authz_user "
    "autoindex deflate dir env filter mime negotiation reqtimeout rewrite setenvif status"
)
MODULES_OF = {"prefork": "mpm_prefork php[0-9]*", "event": "mpm_event proxy proxy_fcgi"}
SNIPPETS = "charset localized-error-pages other-vhosts-access-log security serve-cgi-bin"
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
    apache: PrivateApache
    parents: list[int]


@contextmanager
def serving(site: Site, mpm: str) -> Iterator[Stack]:
    with ExitStack() as stack:
        apache = PrivateApache(mpm)
        _lay_out(apache, site, mpm)
        php = []
        if mpm == "event":
            fpm = stack.enter_context(PrivateFpm())
            handler = max(DEBIAN.glob("conf-available/php*-fpm.conf")).read_text()
            handler = re.sub(r"unix:\S+localhost", fpm.address, handler)
            (apache.root / "conf-enabled/php-fpm.conf").write_text(handler)
            php = [fpm.pid]
        stack.enter_context(apache)
        yield Stack(apache, [apache.pid, *php])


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
