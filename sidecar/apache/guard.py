"""When to turn keep-alive off, judged from the connections alone."""

from dataclasses import dataclass

from sidecar.sockets import Connections

# Shares of the workers. The gap keeps the guard from flapping at every look.
ON_ABOVE = 0.9
OFF_BELOW = 0.75
# Below this share of idle connections the workers are really busy, and keep-alive is not why.
IDLE_SHARE = 0.25
# A browser opens at most this many connections to a host. A peer with more is a proxy.
BROWSER_CONNECTIONS = 6


@dataclass
class Guard:
    on: bool = False
    behind_proxy: bool = False
    _was_queueing: bool = False

    def look(self, seen: Connections, workers: int, despite_proxy: bool) -> None:
        from_proxies = sum(n for n in seen.by_peer.values() if n > BROWSER_CONNECTIONS)
        # A quiet moment tells nothing about who the peers are, so the last verdict stands.
        if from_proxies or seen.held > 2 * BROWSER_CONNECTIONS:
            self.behind_proxy = from_proxies > seen.held / 2

        # A queue that lasts means that the pool is all taken, even if it has yet to grow.
        queueing, self._was_queueing = self._was_queueing and seen.queued > 0, seen.queued > 0
        full = seen.held + seen.queued >= (OFF_BELOW if self.on else ON_ABOVE) * workers
        idle = seen.idle > 0 and seen.idle >= IDLE_SHARE * seen.held
        self.on = (full or queueing) and idle and (despite_proxy or not self.behind_proxy)
