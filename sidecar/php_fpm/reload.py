"""One reload: test, drain, signal, and verify."""

import os
import signal
from collections.abc import Collection, Mapping
from contextlib import suppress

from sidecar import metrics, processes, systemd
from sidecar.errors import Hold, Problem, RolledBack
from sidecar.files import write_atomically
from sidecar.php_fpm import config, drain, override, statuses
from sidecar.php_fpm.master import Master, find_masters
from sidecar.php_fpm.override import LOAD_SECONDS, Settings
from sidecar.php_fpm.pause import paused
from sidecar.php_fpm.server import Server
from sidecar.waiting import Stop, wait_until


class ReloadAbandoned(RolledBack):
    """A reload disturbed the server, but did not put the new limits in force."""


def reload(
    server: Server,
    limits: Mapping[str, int],
    stop: Stop,
    troubled: Collection[str] = (),
    is_urgent: bool = True,
) -> Server:
    """Reload with these limits, and return the new server. Other pools get the operator's own."""
    server.check_unedited()
    drain.patience_for(server, troubled, is_urgent)  # before the tests, which cost more
    master, (files, own, _), settings = server.master, server.source, _settings(server, limits)
    if settings:
        override.check(master, files, own, settings)
    config.check_startable(master, files, own)
    patience = drain.patience_for(server, troubled, is_urgent)
    return _publish(server, settings, troubled, patience, stop)


def _settings(server: Server, limits: Mapping[str, int]) -> Settings:
    settings = {}
    for name, pool in server.pools.items():
        if (limit := limits.get(name, pool.own)) != pool.own:
            status_log = statuses.prepare_log(server, pool) if limit > pool.own else None
            settings[name] = override.for_limit(pool.written, limit, status_log)
    return settings


def _publish(
    server: Server, settings: Settings, troubled: Collection[str], patience: float, stop: Stop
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
                drain.Drain(server, troubled).run(patience, stop)
                server.check_unedited()
                if settings and path:
                    write_atomically(path, os.fsencode(override.as_text(settings)))
            except (Hold, Problem, OSError) as why:
                metrics.ABANDONED_RELOADS.inc()
                raise ReloadAbandoned(str(why)) from None
            os.kill(master.pid, signal.SIGUSR2)
            metrics.RELOADS.inc()
        successor = _successor(server)
    finally:
        if path:
            override.remove(path, master.pid)
    if not successor:
        metrics.ROLLBACKS.inc()
        is_restarted = unit and systemd.restart_if_failed(unit)
        remedy = f"systemd is restarting {unit}" if is_restarted else "start it again"
        raise ReloadAbandoned(
            f"PHP-FPM did not come back from a reload; your own config stands: {remedy}"
        )
    loaded = Server(successor, ledger, server.source)
    _tidy(loaded, settings)
    return loaded


def _successor(server: Server) -> Master | None:
    """Wait for the reloaded master, and return it, or None if it died.

    A daemon has another pid after each reload. The old one ends once the new one is ready.
    """
    pid, path = server.master
    wait_until(lambda: server.is_replaced, LOAD_SECONDS, poll=drain.POLL_SECONDS)
    wait_until(lambda: processes.state(pid) == "Z" or find_masters([path]).masters, LOAD_SECONDS)
    return find_masters([path]).master_of(path)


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
