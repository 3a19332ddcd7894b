"""Sets each server's maxconn, and keeps the ledger of what it has set."""

import logging
from collections.abc import Collection

from sidecar.client import Advice, Knobs
from sidecar.errors import Hold
from sidecar.haproxy import figures, runtime
from sidecar.haproxy.ledger import Entry, Ledger
from sidecar.haproxy.options import Options
from sidecar.haproxy.rules import Rules
from sidecar.haproxy.sensor import HaproxySensor, Server

log = logging.getLogger(__name__)


class HaproxyActuator:
    def __init__(self, options: Options, sensor: HaproxySensor, ledger: Ledger) -> None:
        self._options, self._sensor, self._ledger = options, sensor, ledger
        self._watched = {sensor.process.identity}  # the processes that this sidecar has seen
        self._rules: dict[str, Rules] = {}
        self._advised: set[str] = set()  # in the last period

    def prepare(self) -> None:
        self._bring_back_lost_limits()
        advised, self._advised = self._advised, set()
        self.abandon_rescues(but=advised)

    def abandon_rescues(self, but: Collection[str] = ()) -> None:
        """A limit on its way down is a probe, which must not be what holds once advice stops."""
        for name, rules in self._rules.items():
            if rules.return_to and name not in but and (server := self._sensor.servers.get(name)):
                self._set(server, min(max(rules.return_to, server.lowest), server.highest))
                log.info("set %s back to %d, as its rescue cannot go on", server.key, server.limit)
                rules.settle()

    def permit(self, name: str, advice: Advice) -> tuple[Knobs, list[str]]:
        servers = self._sensor.servers
        self._advised.add(name)
        if name not in self._rules:
            self._rules = {kept: rules for kept, rules in self._rules.items() if kept in servers}
            self._rules[name] = Rules(self._options.deadline)
        limit, rule = self._rules[name].permit(servers[name], advice)
        return {"maxconn": limit}, [rule] if rule else []

    def change(self, name: str, knobs: Knobs) -> None:
        self._set(self._sensor.servers[name], int(knobs["maxconn"]))

    def _bring_back_lost_limits(self) -> None:
        entries, process = self._ledger.entries, self._sensor.process
        self._watched = {process.identity} | self._watched & {e.process for e in entries.values()}
        servers = {server.key: server for server in self._sensor.servers.values()}
        for key, entry in list(entries.items()):
            server = servers.get(key)
            if entry.process == process.identity:
                # One that this run does not tune, as under another --backend, is kept for --undo.
                if not server or server.own == (entry.own or process.maxconn):
                    continue
            elif server and entry.process in self._watched and self._is_as_before(server, entry):
                self._set(server, min(max(entry.tuned, server.lowest), server.highest))
                log.info("set %s to %d again, as it was before the reload", key, server.limit)
                continue
            del entries[key]
            self._ledger.save()

    def _is_as_before(self, server: Server, entry: Entry) -> bool:
        """If the reload brought another limit of the operator's, tuning starts from that."""
        return server.limit == (entry.own or self._sensor.process.maxconn) and not server.obstacle

    def _set(self, server: Server, limit: int) -> None:
        with runtime.session(self._options.socket) as haproxy:
            process, rows = haproxy.process, haproxy.rows(server.backend)
            found = [figures.number(r, "slim") for r in rows if r.get("svname") == server.name]
            if process != self._sensor.process or [n or process.maxconn for n in found] != [
                server.limit
            ]:
                raise Hold("HAProxy has just been reloaded or changed by someone else")
            own = self._ledger.own(server.key, process.identity, found[0])
            value = own if limit == server.own else limit  # so that no limit is 0 again
            # On disk first, so that a crash cannot make this pass for the operator's own.
            self._note(server, Entry(process.identity, own, value, found[0]))
            haproxy.set_maxconn(server.backend, server.name, value)
            server.limit = limit
            self._note(server, Entry(process.identity, own, value, value))

    def _note(self, server: Server, entry: Entry) -> None:
        self._ledger.entries[server.key] = entry
        if entry.own == entry.tuned == entry.earlier:
            del self._ledger.entries[server.key]
        self._ledger.save()
