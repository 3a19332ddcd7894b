"""A setting as lines of the server's own config.

What describes the server comes from its sidecar, so it stands in a directive only if it is one
plain word. Elsewhere it is within a comment, and never at the end, where a backslash joins lines.
"""

import re

from controllers.shapes import Json

PLAIN = re.compile(r"[A-Za-z0-9_.:@/\[\]-]+")
POOL_NAME = re.compile(r"[A-Za-z0-9_.-]+")


def config_lines(server: Json, setting: Json) -> list[str]:
    """Return no lines for a server, or a knob, of no known type."""
    lines = []
    for knob, value in setting.items():
        file = server.get("files", {}).get(knob)
        where = f"In {file}" if file else "In the config"
        if type(value) not in (int, float):
            continue
        match server.get("type"), knob:
            case "apache", "keep_alive":
                timeout = f"{value:.0f}" if value % 1 == 0 else f"{1000 * value:.0f}ms"
                lines += [f"# {where}:", f"KeepAliveTimeout {timeout}"]
            case "apache", "max_clients":
                restart = "then restart Apache, as a reload can lose worker slots"
                lines += [f"# {where}; {restart}:", f"MaxRequestWorkers {value:.0f}"]
            case "haproxy", "maxconn":
                lines += _haproxy(server, where, f"maxconn {value:.0f}")
            case "php-fpm", "max_children":
                pool = server.get("section", "")
                heading = f"[{pool}]" if POOL_NAME.fullmatch(pool) else f"; For the pool {pool}:"
                lines += [f"; {where}:", heading, f"pm.max_children = {value:.0f}"]
    return lines


def _haproxy(server: Json, where: str, option: str) -> list[str]:
    name, address = server.get("name", ""), server.get("address", "")
    where += f", backend {server['section']}" if "section" in server else ""
    if PLAIN.fullmatch(name) and PLAIN.fullmatch(address):
        edit = "edit the line that is there, and keep any other options that it has"
        return [f"# {where}, {edit}:", f"server {name} {address} {option}"]
    return [f"# {where}, end the line of the server {name} with this:", option]
