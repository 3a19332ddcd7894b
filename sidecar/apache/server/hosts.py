"""What visitors really get, which a virtual host may have set otherwise than the main server."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sidecar.apache.server.config import Config, Directive, Section, as_seconds
from sidecar.sockets import Listener

ANY_ADDRESS = ("*", "_default_", "0.0.0.0", "[::]")
FASTCGI = re.compile(r"(?:unix:(?://)?(/[^|]+)\|)?fcgi://([^/]*)")


class HostsSummary(NamedTuple):
    """The keep-alive timeouts and PHP pools of all the hosts that a visitor can reach.

    The main server counts as a host, unless virtual hosts cover all of its addresses.
    """

    longest_keep_alive: float  # seconds; 0 if none keeps connections alive
    own_timeouts: list[Directive]  # where a virtual host has a KeepAliveTimeout of its own
    any_takes_main_timeout: bool
    php_pools: frozenset[str]  # a unix socket's path, or HOST:PORT

    @classmethod
    def of(cls, config: Config, listeners: Sequence[Listener]) -> "HostsSummary":
        by_host = defaultdict[Section | None, list[Directive]](list)
        for directive in config.directives:
            by_host[directive.host].append(directive)
        main = by_host.pop(None, [])
        main_switch, main_pools = _last("keepalive", main) or "on", _php_pools(main)
        first_at: dict[str, list[Directive]] = {}
        timeouts, pools, any_takes_main_timeout = [0.0], set[str](), False

        for addresses, own in _serving(by_host, listeners):
            # The first host at an address lends its timeout to those that have none.
            firsts = [first_at.setdefault(address, own) for address in addresses]
            timeout = _last("keepalivetimeout", own) or _last("keepalivetimeout", *firsts)
            if (_last("keepalive", own) or main_switch).lower() != "off":
                timeouts.append(as_seconds(timeout) if timeout else config.setting.keep_alive)
                any_takes_main_timeout |= not timeout
            pools |= _php_pools(own) or main_pools
        own_timeouts = [each for each in config.named("keepalivetimeout") if each.host]
        return cls(max(timeouts), own_timeouts, any_takes_main_timeout, frozenset(pools))


def _serving(
    by_host: dict[Section | None, list[Directive]], listeners: Sequence[Listener]
) -> Iterable[tuple[Sequence[str], list[Directive]]]:
    uncovered = set(listeners)
    for host, directives in by_host.items():
        addresses = host.arguments if host else ()
        reached = {each for each in listeners if any(_may_reach(each, a) for a in addresses)}
        uncovered -= {each for each in reached if any(_covers(each, a) for a in addresses)}
        if reached:
            yield addresses, directives
    if uncovered:
        yield (), []


def _split(address: str) -> tuple[str, str]:
    found = re.fullmatch(r"(.*):(\d+|\*)", address)
    return (found[1], found[2]) if found else (address, "*")


def _may_reach(listener: Listener, address: str) -> bool:
    return _split(address)[1] in ("*", str(listener.port))


def _covers(listener: Listener, address: str) -> bool:
    everywhere = (*ANY_ADDRESS, listener.address, f"[{listener.address}]")
    return _may_reach(listener, address) and _split(address)[0] in everywhere


def _last(name: str, *scopes: list[Directive]) -> str | None:
    values = [each.value for scope in scopes for each in scope if each.name == name]
    return values[-1] if values else None


def _php_pools(directives: list[Directive]) -> set[str]:
    targets = [FASTCGI.search(word) for each in directives for word in each.arguments]
    # Behind a unix socket, the host's name only labels it, and may stand alone elsewhere.
    return {found[1] or found[2] for found in targets if found and (found[1] or ":" in found[2])}
