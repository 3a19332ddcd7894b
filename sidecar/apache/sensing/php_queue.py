"""Counts the requests that Apache has passed to PHP-FPM, and that wait there for a child."""

from collections.abc import Collection

from sidecar import backlogs

LOOPBACK = ("localhost", "127.", "[::1]")


def php_queue(pools: Collection[str]) -> int | None:
    """Return the length of the pool's queue, or None unless there is one pool, on this machine.

    The flag sheds for every site. With several pools, one site's queue is no reason to refuse
    another's visitors, until it has taken the cores or the workers that they share.
    """
    if len(pools) != 1:
        return None
    (pool,) = pools
    if pool.startswith("/"):
        return backlogs.unix_queue(pool)
    port = pool.rpartition(":")[2]
    return backlogs.tcp_queue(int(port)) if pool.startswith(LOOPBACK) and port.isdigit() else None
