"""Every PHP-FPM that the sidecar looks after, as they start, reload and stop."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sidecar import pool as pool_kind
from sidecar.errors import Problem
from sidecar.machine import Machine
from sidecar.names import controller_name, digest, host_name
from sidecar.php_fpm.ledger import Ledger
from sidecar.php_fpm.master import Master, find_masters
from sidecar.php_fpm.options import Options
from sidecar.php_fpm.scoreboard import Reloaded
from sidecar.php_fpm.server import Pool, Server

log = logging.getLogger(__name__)

# Each child may hold a database connection, and MySQL allows 151 by default, PostgreSQL 100.
MOST_CHILDREN = 64
# Debian's own limit. Fewer are no quicker, and a few slow pages would take them all.
FEWEST_CHILDREN = 5
# Seconds between searches for masters: for new ones, and for one that has just gone.
SEARCH_SECONDS, QUICK_SEARCH_SECONDS = 10.0, 0.5


class Site(NamedTuple):
    """A pool that is being tuned, with its server, the bounds of its limit, and its cores."""

    server: Server
    pool: Pool
    bounds: pool_kind.Bounds
    cores: float


class Host:
    """Finds the PHP-FPM masters on this machine, and keeps `servers` and `sites` up to date.

    Both dictionaries are replaced and never changed, as the monitor reads them from its thread.
    """

    def __init__(self, options: Options) -> None:
        self._options, self._prefix = options, options.name or f"{host_name()}-php-fpm"
        self.servers: dict[Path, Server] = {}  # by config. One that has stopped stays, stale
        self.sites: dict[str, Site] = {}  # by the name of its controller
        self._labels: dict[Path, str] = {}
        self._searched_at = -math.inf
        self.faults: list[str] = []  # why each of the other masters is left out
        self._admit: Callable[[Server], None] = lambda _: None
        self.refresh()

    def admit_by(self, admit: Callable[[Server], None]) -> None:
        """Call `admit` once for each master, now or when it appears. It may raise `Problem`."""
        self._admit = admit
        for server in self.servers.values():
            admit(server)

    def require_one(self) -> None:
        named = {config.resolve() for config in self._options.config or []}
        if self.servers and named <= self.servers.keys():
            return
        if self.faults:
            raise Problem("; ".join(self.faults))
        if named:
            raise Problem(f"no running PHP-FPM reads {min(named - self.servers.keys())}")
        raise Problem("no running PHP-FPM was found; start it first")

    def refresh(self) -> None:
        stale = {config for config, server in self.servers.items() if server.is_replaced}
        interval = QUICK_SEARCH_SECONDS if stale and not self.faults else SEARCH_SECONDS
        if time.monotonic() - self._searched_at < interval:
            return
        masters, self.faults = find_masters(self._options.config or ())
        for master in sorted(masters, key=lambda each: each.config):
            if master.config in stale or master.config not in self.servers:
                self._load(master)
        self._searched_at = time.monotonic()

    def adopt(self, server: Server) -> None:
        config, options = server.master.config, self._options
        cores = Machine.of(server.master.pid).cores
        label = self._labels.get(config) or server.source.build.version
        if config not in self._labels and label in self._labels.values():
            label += f"-{digest(str(config))}"
        self._labels[config] = label
        wanted = [name.lower() for name in options.pool or server.pools]
        others = {n: site for n, site in self.sites.items() if site.server.master.config != config}
        self.servers = self.servers | {config: server}
        self.sites = others | {
            controller_name(self._prefix, label, name): Site(
                server, pool, _bounds(pool.own, cores, options), cores
            )
            for name, pool in server.pools.items()
            if name.lower() in wanted
        }

    def _load(self, master: Master) -> None:
        earlier = self.servers.get(master.config)
        try:
            server = Server(master, earlier.ledger if earlier else Ledger(master.config))
            if not earlier:
                self._admit(server)
            self.adopt(server)
        except Reloaded:
            return  # the next search finds it again
        except (Problem, OSError) as why:
            self.faults.append(str(why))
        else:
            if earlier:
                log.info("someone else has reloaded or restarted the PHP-FPM of %s", master.config)


def _bounds(own: int, cores: float, options: Options) -> pool_kind.Bounds:
    highest = options.max_children or max(own, MOST_CHILDREN, options.min_children or 0)
    lowest = options.min_children or min(own, max(FEWEST_CHILDREN, math.ceil(cores)))
    return pool_kind.Bounds(min(lowest, highest), highest)
