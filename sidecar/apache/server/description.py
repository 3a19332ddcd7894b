"""Where the operator sets each knob, so that a report can give lines for their own config."""

from collections.abc import Collection
from pathlib import Path

from sidecar import reporting
from sidecar.apache.server.config import as_seconds
from sidecar.apache.server.running import Server
from sidecar.client import Json

DIRECTIVES = {"max_clients": "maxrequestworkers", "keep_alive": "keepalivetimeout"}


def describe(server: Server, knobs: Collection[str]) -> Json:
    """Return the `server` part of a spec. Tuning changes none of it."""
    own = server.operator
    files = {knob: _file_that_sets(DIRECTIVES[knob], server) for knob in knobs}
    return reporting.server("apache", files, own.threads_per_child, own.worker_limit)


def _file_that_sets(name: str, server: Server) -> Path | None:
    """Return the file that has the last word, or the main config if none sets this."""
    of_hosts = [each for each in server.operators_hosts.own_timeouts if each.name == name]
    longest = max(of_hosts, key=lambda each: as_seconds(each.value), default=None)
    if not (directive := longest or server.operator.last(name)):
        return server.httpd.config_path
    file = Path(directive.file)
    return file if file in server.operator.files else None  # as for a macro, or for -C
