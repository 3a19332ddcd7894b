"""The three things that `trimtab sidecar haproxy` does: check, tune and undo."""

from collections.abc import Iterator
from contextlib import suppress

from sidecar import loop
from sidecar.client import Client
from sidecar.errors import Hold, Problem
from sidecar.findings import Finding, about_service, heed
from sidecar.haproxy import figures, runtime
from sidecar.haproxy.actuator import HaproxyActuator
from sidecar.haproxy.ledger import Ledger
from sidecar.haproxy.options import Options
from sidecar.haproxy.sensor import HaproxySensor
from sidecar.waiting import Stop


def check(options: Options) -> list[Finding]:
    client = Client(options.service, options.token)
    sensor = HaproxySensor(options, Ledger(options.socket, options.state))
    about = [about_service(client, sensor.specs())] if sensor.servers else []
    return [*_examine(options, sensor), *about]


def tune(options: Options, apply: bool, stop: Stop) -> None:
    client, ledger = Client(options.service, options.token), Ledger(options.socket, options.state)
    if apply:
        ledger.lock()
    sensor = HaproxySensor(options, ledger)
    heed(_examine(options, sensor), apply)
    actuator = HaproxyActuator(options, sensor, ledger)
    loop.run(sensor, actuator, client, options, apply, stop)
    if apply:
        with suppress(Hold):  # someone else has just set the limit
            actuator.abandon_rescues()


def undo(options: Options) -> str:
    ledger, restored = Ledger(options.socket, options.state), []
    with runtime.session(options.socket) as haproxy:
        ledger.lock()
        for row in haproxy.rows():
            backend, server, limit = row["pxname"], row["svname"], figures.number(row, "slim")
            own = ledger.own(f"{backend}/{server}", haproxy.process.identity, limit)
            if own != limit:
                try:
                    haproxy.set_maxconn(backend, server, own)
                except Hold as why:
                    raise Problem(f"cannot undo: {why}") from None
                restored.append(f"{backend}/{server} has {f'maxconn {own}' if own else 'no limit'}")
    ledger.entries.clear()
    ledger.save()
    return f"undone: {', '.join(restored)}" if restored else "there is nothing to undo"


def _examine(options: Options, sensor: HaproxySensor) -> Iterator[Finding]:
    process, servers = sensor.process, list(sensor.servers.values())
    yield Finding("found", f"HAProxy {process.version} (pid {process.pid}) at {options.socket}")
    with runtime.session(options.socket) as haproxy:
        if not haproxy.is_admin():
            yield Finding("blocks --apply", "the socket needs `level admin` to set a limit")
    if unknown := set(options.backend or []) - {server.backend for server in servers}:
        yield Finding("problem", f"no HTTP backend with servers is named {min(unknown)}")
    elif not servers:
        yield Finding("warning", "no HTTP backend has a server yet; TCP backends are not tuned")
    if sensor.obstacles is None:
        why = "so see to it yourself that each backend has `timeout queue`, and no `minconn`"
        yield Finding("warning", f"HAProxy's config files cannot be read from here, {why}")

    blocked = {server.backend: server.obstacle for server in servers if server.obstacle}
    others = any(not server.obstacle for server in servers)
    for backend, obstacle in blocked.items():
        text = f"the backend {backend} is not tuned: {obstacle}"
        yield Finding("warning" if others else "blocks --apply", text)
    for server in servers:
        now, own = ("none" if n == process.maxconn else n for n in (server.limit, server.own))
        span = f"{server.lowest} to {server.highest}"
        yield Finding("found", f"{server.key}: maxconn {now}; your own: {own}; range: {span}")
