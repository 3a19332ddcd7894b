"""What the guard and shedding will do on this server, and what would defeat them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sidecar import sockets
from sidecar.apache.flags import flag_directives, probe
from sidecar.apache.flags.files import FlagFiles
from sidecar.apache.flags.folder import choose_folder
from sidecar.apache.options import Options
from sidecar.apache.sensing.php_queue import php_queue
from sidecar.apache.sensing.proxies import mostly_proxied
from sidecar.apache.server.running import Server
from sidecar.findings import Finding

GIVE_A_DEADLINE = (
    "who has left may be hidden. Shedding then needs --deadline SECONDS: how long visitors wait"
)
BALANCER_DIRECTIVES = ("remoteipheader", "remoteipproxyprotocol")


def needs_deadline(options: Options) -> bool:
    return not options.no_shed and not options.deadline


def examine(options: Options, server: Server) -> Iterator[Finding]:
    if server.idle_connections_hold_workers:
        yield from _guard(server)
    if not options.no_shed:
        yield from _shedding(options, server)
        yield from _php(server)
    if needs_deadline(options):
        yield from _hidden_departures(server)
    if server.idle_connections_hold_workers or not options.no_shed:
        yield _flags(server)


def _guard(server: Server) -> Iterator[Finding]:
    if not {"setenvif", "env"} & server.config.modules:
        yield Finding("blocks --apply", "draining needs mod_setenvif or mod_env; enable one")
    if not server.can_guard:
        yield Finding(
            "warning", "with TLS and no scoreboard, idle looks like busy: the guard is off"
        )


def _shedding(options: Options, server: Server) -> Iterator[Finding]:
    when = f", or wait over {options.deadline:g} s" if options.deadline else ""
    exempt = f", except under {', '.join(options.never_shed)}" if options.never_shed else ""
    yield Finding(
        "found",
        f"shedding: while visitors leave a queue{when}, surplus GET and HEAD requests for PHP "
        f"pages get 503{exempt}",
    )
    for name in flag_directives.SHEDDING_MODULES:
        if name not in server.config.modules and not flag_directives.module_file(server, name):
            text = f"shedding needs mod_{name}.so; install it, or pass --no-shed"
            yield Finding("blocks --apply", text)
    will_count = server.config.counts_requests or "status" not in server.config.modules
    if options.deadline and not (server.scoreboard and will_count):
        text = "--deadline needs the rate of answers, so the scoreboard and ExtendedStatus On"
        yield Finding("problem", text)


def _php(server: Server) -> Iterator[Finding]:
    pools, queue = server.hosts.php_pools, None
    with suppress(OSError):  # another finding says so
        queue = php_queue(pools)
    if queue is not None:
        yield Finding("found", f"PHP-FPM at {min(pools)}")
    elif pools:
        elsewhere = f"nothing in this machine's or container's network listens at {min(pools)}"
        why = f"there are {len(pools)} pools" if len(pools) > 1 else elsewhere
        yield Finding(
            "warning",
            f"PHP-FPM's queue is not counted, as {why}; shedding starts only once the cores or "
            "Apache's workers have run out",
        )


def _hidden_departures(server: Server) -> Iterator[Finding]:
    config = server.config
    with suppress(OSError):  # another finding says so
        if config.named(*BALANCER_DIRECTIVES) or mostly_proxied(
            sockets.connections(server.listeners)
        ):
            yield Finding("warning", f"behind a load balancer, {GIVE_A_DEADLINE}")
    protocols = {word for directive in config.named("protocols") for word in directive.arguments}
    if "http2" in config.modules and config.mpm != "prefork" and protocols & {"h2", "h2c"}:
        yield Finding("warning", f"over HTTP/2, {GIVE_A_DEADLINE}")


def _flags(server: Server) -> Finding:
    in_use = flag_directives.folder_in(server.managed_text)
    if not (folder := choose_folder(server.config, server.managed, in_use)):
        return Finding(
            "blocks --apply",
            "the flags need a folder that only this user can write to and Apache's workers can "
            f"look into, and neither {server.config.pid_file.parent} nor /run is one",
        )
    if folder != in_use:
        return Finding("found", f"the flags will be in {folder}, after one reload by --apply")
    is_seen = _try_a_flag(server, folder)
    if is_seen is None:
        return Finding("warning", "Apache did not answer the probe, so the flags are unproven")
    if is_seen:
        return Finding("found", f"Apache saw a flag that was raised in {folder}")
    return Finding(
        "blocks --apply",
        f"Apache did not see a flag that was raised in {folder}; its workers must be able to look "
        "there, whatever sandbox or chroot they are in",
    )


def _try_a_flag(server: Server, folder: Path) -> bool | None:
    was_there = folder.exists()
    try:
        return probe.sees_flags(server.client, FlagFiles(folder))
    finally:
        if not was_there:
            with suppress(OSError):  # a sidecar at work may have just put something there
                folder.rmdir()
