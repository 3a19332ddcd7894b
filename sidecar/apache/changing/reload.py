"""One graceful reload: write, test, signal, verify, and bring back a server that it killed."""

import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from sidecar import metrics
from sidecar.apache.changing.log_files import unopenable_log
from sidecar.apache.server.config import Config, Setting
from sidecar.apache.server.edits import unloaded_edits
from sidecar.apache.server.running import Server
from sidecar.errors import Hold, Problem, RolledBack
from sidecar.waiting import wait_until

log = logging.getLogger(__name__)

LOAD_SECONDS = 30  # for Apache to read its config, or to start
ANSWER_SECONDS = 10  # for the new generation to answer
SURVIVAL_SECONDS = 2.0  # a parent that a reload dooms dies within about a second
START_ATTEMPTS = 3  # the port may still be held at the first


class ReloadFailed(Hold):
    """A reload did not put the wanted setting in force, or harmed the server."""


class ReloadRolledBack(ReloadFailed, RolledBack):
    """Apache was reloaded for a change, and its file has the earlier setting again."""


class NotServing(ReloadFailed):
    """Apache is alive under the new config, but does not answer requests."""


def check_reloadable(server: Server) -> Config:
    """Return the config on disk.

    Raise `Hold` if a reload would publish someone else's edits, or is bound to fail.
    """
    if not server.httpd.alive or server.reloaded():
        raise Hold("someone else has just stopped or reloaded Apache")
    try:
        config = server.httpd.read_config()
    except Problem as error:
        raise Hold(str(error)) from None
    if edits := unloaded_edits(config, server.managed, server.loaded_at):
        raise Hold(
            f"{edits[0]} has changed since Apache loaded it, and a reload would publish that; "
            "reload Apache yourself, or take the edit back"
        )
    if target := unopenable_log(config, server.httpd.parent.pid):
        raise Hold(f"the log {target} cannot be opened, so a reload would kill Apache")
    return config


def publish(
    server: Server,
    text: str | None,
    expected: Setting,
    last_check: Callable[[], None] | None = None,
) -> None:
    """Write tuned.conf and have Apache load it. If it is not loaded, put the old file back."""
    loaded_at = server.loaded_at
    try:
        server.managed.write(text, lambda: server.httpd.read_config().files)
        config = check_reloadable(server)
        if config.setting != expected:
            raise ReloadFailed("a directive that comes after the sidecar's Include overrides it")
        if last_check:
            last_check()
        # Not `-k graceful`, which would start a server that someone has just stopped.
        server.httpd.parent.send_signal(signal.SIGUSR1)
        metrics.RELOADS.inc()
    except (Hold, Problem, OSError, psutil.Error) as error:
        server.managed.take_back(loaded_at)
        raise (type(error) if isinstance(error, ReloadFailed) else Hold)(str(error)) from None

    wait_until(lambda: server.reloaded() or not server.httpd.alive, LOAD_SECONDS)
    if not server.reloaded():
        _check_alive(server)
        server.managed.take_back(loaded_at)
        raise ReloadFailed(f"Apache did not reload within {LOAD_SECONDS} s; the old file is back")
    try:
        server.adopt(config)
    except (Problem, psutil.Error, OSError) as error:
        _check_alive(server)
        raise ReloadFailed(f"Apache reloaded, but then: {error}") from None


def verify(server: Server, was_answering: bool) -> None:
    """Raise `ReloadFailed` if Apache has died, or answered before the reload and no longer does."""

    def serving() -> bool:
        if not server.new_workers():
            return server.all_workers_busy()
        # A full server is silent, and another reload is the last thing that it needs.
        return not was_answering or server.client.is_answered() or server.all_workers_busy()

    answered = wait_until(lambda: not server.httpd.alive or serving(), ANSWER_SECONDS, poll=0.2)
    wait_until(
        lambda: not server.httpd.alive, server.loaded_at / 1e9 + SURVIVAL_SECONDS - time.time()
    )
    _check_alive(server)
    if not answered:
        raise NotServing(f"Apache did not answer within {ANSWER_SECONDS} s of the reload")


def _check_alive(server: Server) -> None:
    if server.httpd.alive:
        return
    server.managed.put(server.managed.before_change, server.loaded_at)
    # Apache removes its pid file when it is asked to stop, and leaves it when it dies.
    if not server.config.pid_file.exists():
        raise ReloadRolledBack("someone stopped Apache during the reload; the old file is back")
    log.error("the reload killed Apache; starting it again with the old file")
    server.killed_by_reload = True
    if any(revive(server) for _ in range(START_ATTEMPTS)):
        raise ReloadRolledBack("the reload killed Apache; it is running again with the old file")
    raise ReloadRolledBack(
        "the reload killed Apache, and IT HAS NOT STARTED AGAIN; see its error log"
    )


def revive(server: Server) -> bool:
    """Try once to start a server that our own reload killed, unless someone else has."""

    def running() -> bool:
        with suppress(Problem, psutil.Error, OSError):
            server.refresh()
            return server.config.pid_file.read_text().strip() == str(server.httpd.parent.pid)
        return False

    if not running() and not server.httpd.alive:
        server.httpd.start_again()
    server.killed_by_reload = not wait_until(running, LOAD_SECONDS / START_ATTEMPTS, poll=0.2)
    return not server.killed_by_reload
