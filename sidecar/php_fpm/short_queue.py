"""Sheds one pool's surplus, by keeping its listen queue as short as the shedder's bound.

Those who have waited longest are turned away, as they are the nearest to leaving. The kernel holds
the queue between looks. It is not left to do it all, as over TCP it refuses nobody: they try again.
"""

import logging
import math

from reflexes.shedding import Pressure, Shedder
from sidecar import backlogs, processes
from sidecar.backlogs import Backlog
from sidecar.php_fpm import listener
from sidecar.php_fpm.host import Site
from sidecar.php_fpm.options import Options

log = logging.getLogger(__name__)

BEHIND_APACHE = (
    "Apache waits for room in a short queue, so that would not help; "
    "`trimtab sidecar apache --apply` sheds in front of it"
)
# The kernel's length leaves room for those who come between two looks: so many times the bound,
# and so many more.
ROOM, LEAST_ROOM = 2, 8
# The length follows the bound once they differ by this share, as each change costs a little.
SLACK = 0.2


class ShortQueue:
    """Sheds for one pool during an overload, and gives the queue its old length afterwards.

    Meanwhile, the kernel's limit on the queue is about

        min(ROOM * the shedder's bound + LEAST_ROOM, its old length)
    """

    def __init__(self, site: Site, options: Options) -> None:
        self.site, self._options = site, options
        self.shedder = Shedder(site.cores, options.deadline)
        self._was_in_episode = self._may_shed = False
        self.length: int | None = None  # while it is short

    def react(
        self, pressure: Pressure, backlog: Backlog, waits: list[float], seconds: float
    ) -> int:
        """Shed if need be, and return how many were turned away.

        `waits` has the seconds that each request in the queue has waited, longest first.
        """
        self.shedder.look(pressure, seconds)
        if self._was_in_episode != self.shedder.in_episode:
            self._was_in_episode = self.shedder.in_episode
            self._may_shed = self._announce(backlog)
        if not self._may_shed:
            self.restore()
            return 0
        self._shorten(backlog)
        # The bound lags when a pool speeds up, so nobody goes who has not waited too long.
        surplus = waits[: max(len(waits) - math.floor(self.shedder.bound), 0)]
        stale = sum(wait > self.shedder.target_wait for wait in surplus)
        return listener.turn_away(backlog.inode, stale, self.site.server.master.pid) if stale else 0

    def restore(self) -> None:
        if self.length is None:
            return
        server, inode = self.site.server, self.site.pool.socket.inode
        listener.set_length(inode, server.ledger.notes.queue_lengths[str(inode)], server.master.pid)
        self.length = None
        with server.ledger.writing() as notes:
            del notes.queue_lengths[str(inode)]

    def _shorten(self, backlog: Backlog) -> None:
        server, key = self.site.server, str(backlog.inode)
        if self.length is None:
            with server.ledger.writing() as notes:
                notes.queue_lengths.setdefault(key, backlog.length)
        wanted = math.ceil(ROOM * self.shedder.bound) + LEAST_ROOM
        wanted = min(wanted, server.ledger.notes.queue_lengths[key])
        if self.length is None or abs(wanted - self.length) > SLACK * self.length:
            self.length = wanted
            listener.set_length(backlog.inode, wanted, server.master.pid)

    def _announce(self, backlog: Backlog) -> bool:
        """Log that an overload has begun or ended, and return whether shedding is now allowed."""
        pool = self.site.pool.name
        if not self.shedder.in_episode:
            log.info("the overload of %s is over", pool)
            return False
        obstacle = self._obstacle(backlog)
        what = f"{backlog.waiting} requests queue for {pool}, for longer than visitors wait"
        log.warning("overloaded: %s; %s", what, obstacle or "shedding the surplus")
        return not obstacle

    def _obstacle(self, backlog: Backlog) -> str | None:
        if self._options.no_shed:
            return "--no-shed forbids shedding"
        clients = backlogs.local_clients(backlog)
        if any(
            clients & processes.sockets(pid).keys() for pid in processes.named(processes.APACHE)
        ):
            return BEHIND_APACHE
        if why := why_not_possible(self.site):
            return why
        return None if self.site.server.ledger.is_ours else "--apply would shed the surplus"


def why_not_possible(site: Site) -> str | None:
    try:
        with listener.borrowed(site.pool.socket.inode, site.server.master.pid):
            return None
    except OSError as error:
        return (
            f"its queue cannot be shortened ({error.strerror}), which takes Linux 5.6 and the "
            "right to trace PHP-FPM; a `listen.backlog` of about a second of answers, with a "
            "restart, sheds too, but also in a harmless burst"
        )
