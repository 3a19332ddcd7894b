"""The directives in tuned.conf that make Apache heed the flags."""

import re
from collections.abc import Sequence
from pathlib import Path

from sidecar.apache.flags.files import is_up
from sidecar.apache.flags.paths import BUSY_FILE, BUSY_PATH, OWN_PATHS, PROBE_PATH
from sidecar.apache.server.local_client import USER_AGENT
from sidecar.apache.server.managed_config import MEANINGFUL_TO_APACHE
from sidecar.apache.server.running import Server
from sidecar.errors import Problem

# Not mod_headers for the headers: loading it would wake every <IfModule mod_headers.c> that has
# been lying in an .htaccess.
SHEDDING_MODULES = ("alias", "asis")

# The request line, as the method of a subrequest is always GET, and a rewrite changes the path.
ONLY_READS = "%{THE_REQUEST} =~ /^(?:GET|HEAD) /"
IS_PHP_FILE = r"%{REQUEST_FILENAME} =~ /\.ph(?:ar|p[0-9]?|tml)$/ && -f %{REQUEST_FILENAME}"
IS_FASTCGI = "%{REQUEST_FILENAME} =~ m#^proxy:(?:unix:[^|]*[|])?fcgi:#"
IS_NO_PART_OF_A_PAGE = "-z reqenv('GATEWAY_INTERFACE')"  # as SSI and virtual() include
# MultiViews looks up /page.php for /page in a subrequest, and would take a refusal for a 404.
IS_NO_VARIANT = (
    "(%{IS_SUBREQ} == 'false' || "
    r"'%{THE_REQUEST} %{REQUEST_URI}' !~ m#/([^/? ]+)[/? ].*/\1\.[^/ ]*$#)"
)


def render(server: Server, folder: Path, sheds: bool, never_shed: Sequence[str]) -> str:
    """Return the directives for the flags that this server needs, or "" if it needs none."""
    guards = server.idle_connections_hold_workers
    parts = [_keep_alive(server, folder)] * guards + [_shedding(folder, never_shed)] * sheds
    if not parts:
        return ""
    heading = "# A flag is a file named after the present second, so it lapses with the sidecar."
    modules = [_load(server, name) for name in (SHEDDING_MODULES if sheds else ["alias"])]
    return "\n".join([heading, *filter(None, modules), *parts, _own_paths(folder)])


def folder_in(text: str) -> Path | None:
    """Return the folder in which the directives in `text` look for flags, if there are any."""
    found = re.search(r"-f '([^']*)/probe-%\{TIME\}'", text)
    return Path(found[1]) if found else None


def sheds_in(text: str) -> bool:
    return BUSY_PATH in text


def module_file(server: Server, name: str) -> Path | None:
    file = server.httpd.module(f"mod_{name}.so")
    return None if MEANINGFUL_TO_APACHE.search(str(file)) else file


def as_regex(pattern: str) -> str:
    """Turn a --never-shed pattern into a regular expression for the request line.

    Every character but letters, digits and slashes is escaped, so none can inject a directive.
    """
    if not pattern.startswith(("/", "*")) or re.search(r"[?$\s]", pattern):
        raise Problem(
            f"--never-shed: {pattern!r} is not a path such as /wp-admin or /shop/*/checkout. "
            "* stands for anything; a query, a space and a regular expression are not understood"
        )

    def literal(text: str) -> str:
        raw = text.encode(errors="surrogateescape")
        return "".join(
            chr(byte) if bytes([byte]).isalnum() else rf"(?:\x{byte:02x}|%(?i:{byte:02x}))"
            for byte in raw
        ).replace(r"(?:\x2f|%(?i:2f))", "/")

    path = "[^ ?]*".join(map(literal, re.split(r"\*+", pattern.rstrip("/"))))
    return f"^[A-Z]+ {path}[/? ]"


def _load(server: Server, name: str) -> str:
    file = module_file(server, name)
    load = f'<IfModule !{name}_module>\n    LoadModule {name}_module "{file}"\n</IfModule>'
    return load if file else ""


def _keep_alive(server: Server, folder: Path) -> str:
    is_off = is_up(folder, "keep-alive-off")
    # mod_setenvif acts early enough to reach redirects, which mod_env does not.
    if "setenvif" in server.operator.modules:
        return f'<IfModule setenvif_module>\n    SetEnvIfExpr "{is_off}" nokeepalive\n</IfModule>'
    return f"""\
<IfModule env_module>
    <If "{is_off}">
        SetEnv nokeepalive 1
    </If>
</IfModule>"""


def _shedding(folder: Path, never_shed: Sequence[str]) -> str:
    conditions = [
        f"(({IS_PHP_FILE}) || {IS_FASTCGI})",
        is_up(folder, "shed"),
        ONLY_READS,
        IS_NO_PART_OF_A_PAGE,
        IS_NO_VARIANT,
        *(f"%{{THE_REQUEST}} !~ m#{as_regex(pattern)}#" for pattern in never_shed),
    ]
    is_surplus = " \\\n  && ".join(conditions)
    return f"""\
# While visitors are leaving a queue, surplus requests for PHP pages get 503.
<If "{is_surplus}">
    ErrorDocument 503 {BUSY_PATH}
    <If "%{{IS_SUBREQ}} == 'false'">
        Redirect 503
    </If>
    # After any status but a redirection, DirectoryIndex would go on to index.html.
    <Else>
        Redirect 305 {BUSY_PATH}
    </Else>
</If>
ErrorDocument 305 {BUSY_PATH}
<Location {BUSY_PATH}>
    Alias "{folder / BUSY_FILE}"
</Location>
<If "%{{REQUEST_FILENAME}} == '{folder / BUSY_FILE}'">
    SetHandler send-as-is
    <IfModule authz_core_module>
        Require all granted
    </IfModule>
    <IfModule access_compat_module>
        Satisfy any
    </IfModule>
    <IfModule headers_module>
        Header always unset Cache-Control
        Header set Cache-Control no-store
    </IfModule>
</If>
# Without mod_status, the scoreboard would not count answers.
<IfModule !status_module>
    ExtendedStatus On
</IfModule>"""


def _own_paths(folder: Path) -> str:
    is_ours = f"%{{REQUEST_URI}} -strmatch '{OWN_PATHS}*'"
    is_refusal = f"%{{REQUEST_URI}} == '{BUSY_PATH}' && -n reqenv('REDIRECT_STATUS')"
    is_probe = f"%{{REQUEST_URI}} == '{PROBE_PATH}' && %{{HTTP_USER_AGENT}} == '{USER_AGENT}'"
    return f"""\
# The sidecar's own paths. No request for one reaches the site, its rewrite rules or its proxy.
<IfModule alias_module>
    <If "{is_ours} && !({is_refusal})">
        Redirect 404
        ErrorDocument 404 default
    </If>
    # This tells the sidecar Apache's local time, and whether it sees a flag.
    <If "{is_probe}">
        Redirect 200
        ErrorDocument 200 "%{{TIME}} down"
    </If>
    <If "{is_probe} && {is_up(folder, "probe")}">
        ErrorDocument 200 "%{{TIME}} up"
    </If>
    <IfModule rewrite_module>
        <If "{is_ours}">
            RewriteEngine Off
        </If>
    </IfModule>
    <IfModule proxy_module>
        <Location {OWN_PATHS}>
            ProxyPass !
        </Location>
    </IfModule>
</IfModule>"""
