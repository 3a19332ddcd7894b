"""How many workers Apache should start after a reload, which begins its pool afresh."""

import math

from sidecar.apache.server.config import PoolSize, Setting

POOL_HEADROOM = 1.25  # over the most workers lately in use
# A longer keep-alive holds more workers: about as its square root, and one move doubles it.
MOST_POOL_GROWTH = 1.5


def workers_for(in_use: float, own: PoolSize) -> int:
    """Return ceil(POOL_HEADROOM * in_use), plus the operator's minimum of spare workers."""
    return math.ceil(POOL_HEADROOM * in_use) + own.min_spare


def pool_for(
    in_use: int, now: Setting, wanted: Setting, own: PoolSize, affordable: float
) -> PoolSize:
    """Size a pool that can carry the traffic at once after a reload.

        growth = sqrt(wanted keep-alive / present keep-alive), within 1 and MOST_POOL_GROWTH
        size = min(workers_for(growth * in_use), wanted workers, affordable)

    The result is never smaller than `own`, the operator's pool.
    """
    longer = wanted.keep_alive / now.keep_alive if now.keep_alive else 1
    growth = min(max(math.sqrt(longer), 1), MOST_POOL_GROWTH)
    size = int(min(workers_for(growth * in_use, own), wanted.workers, affordable))
    return PoolSize(max(size, own.start), own.min_spare, max(size, own.max_spare))
