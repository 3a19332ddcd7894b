"""Tells a load balancer from a crowd of browsers, by the connections alone."""

from dataclasses import dataclass

from sidecar.sockets import Connections

# A browser opens at most this many connections to a host. A peer with more is a proxy.
BROWSER_CONNECTIONS = 6
# The verdict rests on about this many of the latest connection-seconds, so that a quiet spell
# changes nothing and a crowd soon does. It takes a fifth of them to give one at all.
EVIDENCE = 300.0


def from_proxies(seen: Connections) -> int:
    return sum(count for count in seen.by_peer.values() if count > BROWSER_CONNECTIONS)


def mostly_proxied(seen: Connections) -> bool:
    return from_proxies(seen) > seen.held / 2


@dataclass
class ProxyDetector:
    """Judges from many observations whether Apache is behind a proxy or a load balancer.

    It keeps a fading share of the connection-seconds that come from peers with more connections
    than a browser opens. `behind_proxy` turns true above a half, and false again below a quarter.
    """

    behind_proxy: bool = False
    _proxied: float = 0.0
    _all: float = 0.0

    def look(self, seen: Connections, seconds: float) -> None:
        # Behind a proxy, a handful of connections may well be its own.
        if self.behind_proxy and seen.held <= BROWSER_CONNECTIONS:
            return
        kept = EVIDENCE / (EVIDENCE + seen.held * seconds)
        self._proxied = kept * (self._proxied + from_proxies(seen) * seconds)
        self._all = kept * (self._all + seen.held * seconds)
        needed = self._all / 4 if self.behind_proxy else max(self._all / 2, EVIDENCE / 5)
        self.behind_proxy = self._proxied > needed
