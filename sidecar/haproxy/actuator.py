"""Sets each server's maxconn, and keeps the ledger of what it has set."""

import logging
import time

from sidecar.client import Advice, Knobs
from sidecar.errors import Hold, Problem
from sidecar.haproxy import runtime
from sidecar.haproxy.ledger import Ledger
from sidecar.haproxy.options import Options
from sidecar.haproxy.sensor import KNOB, HaproxySensor, Server
from sidecar.pool import LEASE_PERIODS
from sidecar.reporting import Reporter

log = logging.getLogger(__name__)

HAS_MINCONN = "it has `minconn`, with which HAProxy varies the limit by itself"


class HaproxyActuator:
    """Sets each server's maxconn within its bounds, and records that in the ledger.

    It sets the limits again after HAProxy reloads. A limit that is not paused goes back to the
    operator's after LEASE_PERIODS with no advice, and when the sidecar stops.
    """

    def __init__(
        self, options: Options, sensor: HaproxySensor, ledger: Ledger, reporter: Reporter
    ) -> None:
        self._options, self._sensor, self._ledger = options, sensor, ledger
        self._reporter = reporter
        self._process = sensor.process.identity  # as of the last period
        self._started = time.monotonic()
        self._advised_at: dict[str, float] = {}
        self._paused: set[str] = set()

    def prepare(self) -> None:
        self._bring_back_lost_limits()
        self._advised_at = {
            n: at for n, at in self._advised_at.items() if n in self._sensor.servers
        }
        lapsed_before = time.monotonic() - LEASE_PERIODS * self._options.period
        for name, server in self._changed().items():
            is_lapsed = self._advised_at.get(name, self._started) < lapsed_before
            own = server.bounds.nearest(server.own)
            if is_lapsed and name not in self._paused and server.limit != own:
                self._try_to_set(name, own, f"back to {own}, as no advice comes")

    def close(self) -> None:
        for name, server in self._changed().items():
            if name in self._paused:
                key, limit = server.address.key, server.limit
                log.warning("%s stays at %d, as it is paused; --undo puts it back", key, limit)
            else:
                self._try_to_set(name, server.own, "back to your own limit")

    def permit(self, name: str, advice: Advice) -> tuple[Knobs, list[str]]:
        server = self._sensor.servers[name]
        self._advised_at[name] = time.monotonic()
        (self._paused.add if advice.paused else self._paused.discard)(name)
        if not server.is_tunable:
            return {KNOB: server.limit}, [f"this backend is not tuned: {HAS_MINCONN}"]
        return {KNOB: server.bounds.nearest(advice.knobs[KNOB])}, []

    def change(self, name: str, knobs: Knobs) -> None:
        self._set(self._sensor.servers[name], int(knobs[KNOB]))

    def _changed(self) -> dict[str, Server]:
        servers = self._sensor.servers.items()
        return {name: server for name, server in servers if server.limit != server.own}

    def _bring_back_lost_limits(self) -> None:
        entries, process = self._ledger.entries, self._sensor.process
        servers = {each.address.key: (name, each) for name, each in self._sensor.servers.items()}
        watched, self._process = self._process, process.identity
        for key, entry in list(entries.items()):
            (name, server), own = servers.get(key, ("", None)), entry.own or process.maxconn
            if entry.process == process.identity:
                # One that this run does not tune, as under another --backend, is kept for --undo.
                if not server or server.own == own:
                    continue
            # If the reload brought another limit of the operator's, tuning starts from that.
            elif entry.process == watched and server and server.is_tunable and server.limit == own:
                limit = server.bounds.nearest(entry.tuned)
                if self._try_to_set(name, limit, f"to {limit} again, as before HAProxy's reload"):
                    continue
            self._ledger.forget(key)

    def _try_to_set(self, name: str, limit: int, what: str) -> bool:
        """Set a limit and return whether that worked, so that one failure stops no others."""
        server = self._sensor.servers[name]
        try:
            self._set(server, limit)
        except (Hold, Problem, OSError) as error:
            log.warning("could not set %s %s: %s", server.address.key, what, error)
            return False
        log.info("set %s %s", server.address.key, what)
        self._reporter.note(name, f"set {KNOB} {what}")
        return True

    def _set(self, server: Server, limit: int) -> None:
        address, ledger = server.address, self._ledger
        with runtime.session(self._options.socket) as haproxy:
            process, found = haproxy.process, haproxy.limit(address)
            is_same = process.identity == self._sensor.process.identity
            if not is_same or (found or process.maxconn) != server.limit:
                raise Hold("HAProxy has just been reloaded or changed by someone else")
            own = ledger.own(address.key, process, found)
            value = own if limit == server.own else limit  # so that no limit is 0 again
            with ledger.changing(address.key, process, found, value):
                haproxy.set_maxconn(address, value)
                server.limit = limit
