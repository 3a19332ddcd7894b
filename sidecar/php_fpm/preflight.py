"""What `--check` says about each PHP-FPM."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from sidecar import processes
from sidecar.errors import Hold, Problem
from sidecar.findings import Finding, about_memory
from sidecar.php_fpm import override, short_queue, statuses
from sidecar.php_fpm.host import Host, Site
from sidecar.php_fpm.memory import MemoryBudget, key_of
from sidecar.php_fpm.options import Options
from sidecar.php_fpm.server import Server

NAMED_AT_MOST = 3  # pools, in one finding about many


def examine(host: Host, memory: MemoryBudget, options: Options) -> Iterator[Finding]:
    yield from (Finding("warning", f"left out: {fault}") for fault in host.faults)
    known = {site.pool.name.lower() for site in host.sites.values()}
    if unknown := [name for name in options.pool or [] if name.lower() not in known]:
        pools = sorted({name for server in host.servers.values() for name in server.pools})
        yield Finding("problem", f"no pool is named {unknown[0]}; there are: {', '.join(pools)}")
    for server in host.servers.values():
        master, version = server.master, server.source.build.version
        yield Finding("found", f"PHP-FPM {version} (pid {master.pid}), reading {master.config}")
        sites = [site for site in host.sites.values() if site.server is server]
        yield from (_about_pool(site, memory) for site in sites)
        yield from _about_reloads(server, sites)
        yield from _about_obstacles(sites, options)
    yield from _about_memory(host, memory)
    yield from _about_the_front(options)


def _about_pool(site: Site, memory: MemoryBudget) -> Finding:
    pool, bounds = site.pool, site.bounds
    size = memory.child_size(key_of(site.server, pool))
    return Finding(
        "found",
        f"the pool {pool.name}, {pool.written.manager}, at {pool.written.listen}: pm.max_children "
        f"{pool.limit}; your own: {pool.own}; range: {bounds.lowest} to {bounds.highest}; "
        f"a child counts as {size:.0f} MiB",
    )


def _about_reloads(server: Server, sites: list[Site]) -> Iterator[Finding]:
    files = server.source.files
    trial = {s.pool.name: override.for_limit(s.pool.written, s.pool.own + 1, None) for s in sites}
    try:
        server.check_unedited()
        override.check(server.master, files, server.source.config, trial)
    except (Hold, Problem, OSError) as why:
        yield Finding("warning", f"no limit can be changed for now: {why}")
        return
    if files.override and not os.access(files.override.parent, os.W_OK):
        folder = files.override.parent
        yield Finding("warning", f"no limit can be changed, as {folder} cannot be written to")


def _about_obstacles(sites: list[Site], options: Options) -> Iterator[Finding]:
    pools = defaultdict[str, list[str]](list)  # by what there is to say of them
    for site in sites:
        if why := statuses.why_errors_are_unseen(site.server, site.pool):
            pools[f"errors after a raise go unseen, as {why}"].append(site.pool.name)
    if sites and not options.no_shed and (why := short_queue.why_not_possible(sites[0])):
        pools[why] = [site.pool.name for site in sites]
    for text, names in pools.items():
        more = f" and {len(names) - NAMED_AT_MOST} more" if len(names) > NAMED_AT_MOST else ""
        yield Finding("warning", f"{', '.join(names[:NAMED_AT_MOST])}{more}: {text}")


def _about_memory(host: Host, memory: MemoryBudget) -> Iterator[Finding]:
    machine = memory.machine
    yield Finding(
        "found",
        f"{machine.memory:.0f} MiB of memory and {machine.cores:g} cores; PHP-FPM takes "
        f"{memory.in_use:.0f} MiB, under a ceiling of {memory.ceiling:.0f} MiB",
    )
    pools = [(server, pool) for server in host.servers.values() for pool in server.pools.values()]
    children = sum(pool.own for _, pool in pools)
    size = sum(pool.own * memory.child_size(key_of(server, pool)) for server, pool in pools)
    if children:
        yield from about_memory(children, "children", size / children, memory.ceiling, machine)


def _about_the_front(options: Options) -> Iterator[Finding]:
    if options.no_shed:
        return
    if any(map(_speaks_fastcgi, processes.named(processes.APACHE))):
        yield Finding(
            "warning", f"a pool behind Apache is not shed here: {short_queue.BEHIND_APACHE}"
        )
    if not options.deadline:
        yield Finding(
            "found",
            "it sheds only while visitors are seen to leave. nginx hides that with `fastcgi_cache` "
            "or `fastcgi_ignore_client_abort`, as may a load balancer; then give --deadline",
        )


def _speaks_fastcgi(apache: int) -> bool:
    try:
        return b"mod_proxy_fcgi" in Path(f"/proc/{apache}/maps").read_bytes()
    except OSError:
        return False
