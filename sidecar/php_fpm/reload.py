"""One reload: test, drain, signal, and verify."""

import logging
import os
import signal
import subprocess
from collections.abc import Collection, Mapping
from contextlib import suppress

from sidecar import metrics, systemd
from sidecar.errors import Hold, Problem
from sidecar.files import write_atomically
from sidecar.php_fpm import drain, override, statuses
from sidecar.php_fpm.master import Master, census
from sidecar.php_fpm.override import LOAD_SECONDS, Settings
from sidecar.php_fpm.pause import paused
from sidecar.php_fpm.scoreboard import Reloaded
from sidecar.php_fpm.server import Server
from sidecar.waiting import Stop, wait_until

log = logging.getLogger(__name__)

# A drain may take twice as long as the oldest request has run, within these seconds. The longest is
# just over the minute after which PHP gives up on a silent outside service.
SHORTEST_PATIENCE, LONGEST_PATIENCE = 10.0, 65.0


class GaveUp(Hold):
    """The server was disturbed, and nothing came of it."""


def reload(
    server: Server,
    limits: Mapping[str, int],
    stop: Stop,
    starved: Collection[str] = (),
    is_urgent: bool = True,
) -> Server:
    """A pool that is not in `limits` gets the operator's own. Returns the reloaded server."""
    try:
        server.check_unedited()
        age = drain.oldest_request(server)
        if age > (LONGEST_PATIENCE if is_urgent else drain.OLD_SECONDS):
            raise Hold(f"a request has been running for {age:.0f} s, and a reload must wait for it")
        settings = _settings(server, limits)
        if settings:
            override.check(server.master, server.source.files, server.source.config, settings)
        patience = min(max(2 * age, SHORTEST_PATIENCE), LONGEST_PATIENCE)
        return _publish(server, settings, starved, patience, stop)
    except Reloaded:
        raise Hold("someone else has just stopped or reloaded PHP-FPM") from None


def _settings(server: Server, limits: Mapping[str, int]) -> Settings:
    settings = {}
    for name, pool in server.pools.items():
        if (limit := limits.get(name, pool.own)) != pool.own:
            status_log = statuses.prepare_log(server, pool) if limit > pool.own else None
            settings[name] = override.for_limit(pool.written, limit, status_log)
    return settings


def _publish(
    server: Server, settings: Settings, starved: Collection[str], patience: float, stop: Stop
) -> Server:
    master, ledger, path = server.master, server.ledger, server.source.files.override
    limits = {name: int(entries["pm.max_children"]) for name, entries in settings.items()}
    unit = systemd.unit_of(master.pid)
    if settings:  # the way back needs no note, so a full disk cannot stand in it
        with ledger.writing() as notes:
            notes.override = str(path)
            notes.limits = {n: [limits.get(n, p.own), p.limit] for n, p in server.pools.items()}
    try:
        with paused(master.pid):
            server.boards[0].read()  # or it has just been reloaded
            try:
                drain.drain(server, starved, patience, stop)
                server.check_unedited()
                if settings and path:
                    write_atomically(path, os.fsencode(override.as_text(settings)))
            except (Hold, Problem, OSError) as why:
                metrics.ABANDONED_RELOADS.inc()
                raise GaveUp(str(why)) from None
            os.kill(master.pid, signal.SIGUSR2)
            metrics.RELOADS.inc()
        successor = _successor(server)
    finally:
        if path:
            override.remove(path, master.pid)
    if not successor:
        metrics.ROLLBACKS.inc()
        if unit:
            subprocess.run(["systemctl", "--no-block", "restart", unit], timeout=LOAD_SECONDS)
        remedy = f"asked systemd to restart {unit}" if unit else "start it again"
        raise GaveUp(f"PHP-FPM did not come back from a reload; your own config stands: {remedy}")
    loaded = Server(successor, ledger, server.source)
    _tidy(loaded, settings)
    return loaded


def _successor(server: Server) -> Master | None:
    """A master that runs as a daemon has another pid after each reload."""
    config = server.master.config
    wait_until(lambda: server.is_replaced, LOAD_SECONDS, poll=drain.POLL_SECONDS)
    wait_until(lambda: census([config]).master_of(config), LOAD_SECONDS)
    return census([config]).master_of(config)


def _tidy(server: Server, settings: Settings) -> None:
    ledger = server.ledger
    in_use = {entries.get("access.log") for entries in settings.values()}
    for status_log in ledger.status_logs():
        if str(status_log) not in in_use:
            status_log.unlink()
    with suppress(OSError), ledger.writing() as notes:
        notes.override = None
        notes.limits = {
            name: [pool.limit] for name, pool in server.pools.items() if name in settings
        }
