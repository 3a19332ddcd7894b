"""The sidecar's own Prometheus metrics."""

import logging
import re

from prometheus_client import Counter, Gauge, disable_created_metrics, start_http_server

from sidecar.errors import Problem

log = logging.getLogger(__name__)

disable_created_metrics()  # type: ignore[no-untyped-call]


def _counter(name: str, meaning: str) -> Counter:
    return Counter(f"trimtab_sidecar_{name}_total", meaning)


CHANGES = _counter("changes", "Changes that were advised and made.")
HOLDS = _counter("holds", "Changes that a cool-down, the budget or a failure stopped.")
RELOADS = _counter("reloads", "Reloads of the server that the sidecar asked for.")
ABANDONED_RELOADS = _counter("abandoned_reloads", "Reloads given up so as to kill no request.")
ROLLBACKS = _counter("rollbacks", "Changes that went wrong, and were taken back.")
GUARD_SECONDS = _counter("guard_seconds", "Time for which the guard had keep-alive off.")
SHED_REQUESTS = _counter("shed_requests", "Requests that were turned away in an overload.")
SENSOR_FAILURES = _counter("sensor_failures", "Periods in which the server could not be read.")
SERVICE_FAILURES = _counter("service_failures", "Requests that got no advice from the service.")
APPLYING = Gauge("trimtab_sidecar_applying", "1 with --apply, and 0 if it only recommends.")
LAST_PERIOD = Gauge("trimtab_sidecar_last_period_timestamp_seconds", "When a period last ended.")
MEMORY = Gauge("trimtab_sidecar_memory_bytes", "What the server takes, as PSS.", ["server"])
MEMORY_CEILING = Gauge("trimtab_sidecar_memory_ceiling_bytes", "What it may take.", ["server"])


def serve(address: str) -> None:
    if address == "off":
        return
    if not (parts := re.fullmatch(r"\[?([^\s\[\]]+)\]?:(\d+)", address)) or int(parts[2]) > 65535:
        raise Problem(f"--metrics: {address!r} is neither HOST:PORT nor off")
    try:
        server, _ = start_http_server(int(parts[2]), parts[1])
    except OSError as error:  # another sidecar may have the port, which is no reason not to tune
        log.warning("no metrics at %s (%s); choose another with --metrics", address, error.strerror)
    else:
        log.info("metrics are on port %d of %s", server.server_port, parts[1])
