"""What `--check` says about an HAProxy."""

import math
from collections.abc import Iterator

from sidecar.findings import Finding
from sidecar.haproxy import runtime
from sidecar.haproxy.actuator import HAS_MINCONN
from sidecar.haproxy.config import BackendSettings
from sidecar.haproxy.options import Options
from sidecar.haproxy.sensor import HaproxySensor

QUEUE_SHARE = 0.5  # of the deadline: the rest is for the server


def examine(options: Options, sensor: HaproxySensor) -> Iterator[Finding]:
    process, servers = sensor.process, list(sensor.servers.values())
    backends = {server.address.backend: server.is_tunable for server in servers}
    yield Finding("found", f"HAProxy {process.version} (pid {process.pid}) at {options.socket}")
    with runtime.session(options.socket) as haproxy:
        if not haproxy.is_admin():
            yield Finding("blocks --apply", "the socket needs `level admin` to set a limit")
    if unknown := set(options.backend or []) - backends.keys():
        yield Finding("problem", f"no HTTP backend with servers is named {min(unknown)}")
    elif not servers:
        yield Finding("warning", "no HTTP backend has a server yet; TCP backends are not tuned")
    if doubt := sensor.config.doubt:
        line = _queue_line(options.deadline)
        why = f"so see to it yourself that each backend has `{line}` or less, and no `minconn`"
        yield Finding("warning", f"{doubt}, {why}")

    for backend, is_tunable in backends.items():
        if not is_tunable:
            text = f"the backend {backend} is not tuned: {HAS_MINCONN}"
            yield Finding("warning" if any(backends.values()) else "blocks --apply", text)
        elif not doubt and (settings := sensor.config.backends.get(backend)):
            yield from _about_queue(backend, settings, options.deadline)
    for server in servers:
        now, own = ("none" if n == process.maxconn else n for n in (server.limit, server.own))
        span = f"{server.bounds.lowest} to {server.bounds.highest}"
        key = server.address.key
        yield Finding("found", f"{key}: maxconn {now}; your own: {own}; range: {span}")


def _about_queue(backend: str, settings: BackendSettings, deadline: float) -> Iterator[Finding]:
    wait = settings.queue_timeout or settings.connect_timeout or math.inf
    if wait <= QUEUE_SHARE * deadline:
        return
    how_long = "without end" if wait == math.inf else f"for {wait:g} s"
    source = "`timeout queue`" if settings.queue_timeout else "it has no `timeout queue`"
    if not settings.queue_timeout and settings.connect_timeout:
        source += ", so `timeout connect` counts"
    left = f"only {deadline - wait:.2g} s" if wait < deadline else "nothing"
    yield Finding(
        "warning",
        f"in the backend {backend}, requests may queue {how_long} ({source}). In an overload each "
        f"waits that long, which leaves {left} of the {deadline:g} s deadline: a limit then keeps "
        "the servers answering, but late. With this line in the backend, as many as they can serve "
        "are answered in time, and the rest get their 503 sooner:\n"
        f"    {_queue_line(deadline)}",
    )


def _queue_line(deadline: float) -> str:
    return f"timeout queue {math.floor(1000 * QUEUE_SHARE * deadline)}ms"
