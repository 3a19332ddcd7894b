"""The three things that `trimtab sidecar apache` does: check, tune and undo."""

import logging
from contextlib import closing

from sidecar import loop, sockets
from sidecar.apache import flag as flags
from sidecar.apache.actuator import OLD_WORKERS_SECONDS, Actuator
from sidecar.apache.config import Config
from sidecar.apache.options import Options
from sidecar.apache.owned import Owned
from sidecar.apache.preflight import Finding, examine
from sidecar.apache.process import NotRunning
from sidecar.apache.server import Server
from sidecar.apache.tuner import ApacheTuner
from sidecar.client import Client, ServiceAway
from sidecar.errors import Hold, Problem
from sidecar.waiting import Stop, wait_until

log = logging.getLogger(__name__)


def check(options: Options) -> list[Finding]:
    client = Client(options.service, options.token)
    findings = examine(options, Server(options.config, options.status_url))
    try:
        client.ping()
        return [*findings, Finding("found", f"the service at {client.url}")]
    except ServiceAway as error:
        return [*findings, Finding("warning", f"{error}; start it with `trimtab serve`")]
    except Problem as error:
        return [*findings, Finding("problem", str(error))]


def tune(options: Options, apply: bool, stop: Stop) -> None:
    client = Client(options.service, options.token)
    server = Server(options.config, options.status_url)
    for level, text in examine(options, server):
        if level == "problem" or (level == "blocks --apply" and apply):
            raise Problem(text)
        log.log(logging.INFO if level == "found" else logging.WARNING, "%s: %s", level, text)
    if not apply:
        log.info("only recommending: nothing is changed without --apply")
    flag = _take_over(server) if apply else None
    try:
        with closing(ApacheTuner(options, server, flag, stop)) as tuner:
            loop.run(tuner, client, options.period, apply, stop)
    finally:
        if apply and not server.owned.file.exists():
            server.owned.remove()  # it never got as far as a change


def undo(options: Options, stop: Stop) -> str:
    try:
        server = Server(options.config, options.status_url)
    except NotRunning as error:
        return _undo_stopped(options, error)
    owned = server.owned
    if not owned.present:
        return f"there is nothing to undo in {owned.main}"
    actuator = Actuator(server, _take_over(server), stop)
    try:
        note = _restore(server, actuator) if owned.text() is not None else ""
    except Hold as why:
        raise Problem(f"cannot undo now: {why}") from None
    owned.remove()
    for place in flags.places(server.config):
        if place.is_symlink():
            place.unlink()
    now = server.setting
    return (
        f"undone: KeepAliveTimeout is {now.keep_alive:g} s, MaxRequestWorkers {now.workers}{note}"
    )


def _take_over(server: Server) -> flags.Flag | None:
    server.owned.lock()
    server.owned.recover(server.loaded_at)
    server.adopt(Config.read(server.httpd))
    place = flags.choose_place(server.config) if server.idle_connections_hold_workers else None
    return flags.Flag(place) if place else None


def _restore(server: Server, actuator: Actuator) -> str:
    wait_until(lambda: not server.lingering(), OLD_WORKERS_SECONDS, poll=0.5)
    actuator.check_ready()
    own, seen = server.operator.setting, sockets.connections(server.listeners)
    in_use = seen.held + seen.queued - (seen.idle if server.config.mpm == "event" else 0)
    # The operator's config starts a small pool, which under load is an outage of its own.
    busy = in_use > server.operator.pool.start
    if own.workers < server.setting.workers or (busy and own != server.config.setting):
        actuator.move_to(own, in_use)
    if busy or server.lingering():
        return (
            ". As Apache is busy, it keeps its larger pool of spare workers until its next reload"
        )
    with actuator.keep_alive_off():
        actuator.load(None, own)
    return ""


def _undo_stopped(options: Options, why: NotRunning) -> str:
    if not options.config:
        raise Problem(f"{why}. To undo while it is stopped, name its config with --config")
    owned = Owned(options.config)
    if not owned.present:
        return f"there is nothing to undo in {owned.main}"
    owned.lock()
    owned.remove()
    return "undone: Apache will have your own settings when it next starts"
