"""Apache's configuration, as Apache itself reads it.

mod_info prints the directives with every Include, variable, macro and condition resolved, so
none of that is done again here.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sidecar.errors import Problem

SECONDS_IN = {"": 1.0, "s": 1.0, "ms": 0.001, "mi": 60.0, "h": 3600.0}
DEFAULT_KEEP_ALIVE = "5"
PREFORK_DEFAULTS = {
    "serverlimit": 256,
    "maxrequestworkers": 256,
    "startservers": 5,
    "minspareservers": 5,
    "maxspareservers": 10,
}
THREADED_DEFAULTS = {
    "serverlimit": 16,
    "maxrequestworkers": 400,
    "startservers": 3,
    "minsparethreads": 75,
    "maxsparethreads": 250,
    "threadsperchild": 25,
    "threadlimit": 64,
}


class Setting(NamedTuple):
    """A value for each of the two knobs: KeepAliveTimeout and MaxRequestWorkers."""

    keep_alive: float  # seconds
    workers: int


class PoolSize(NamedTuple):
    """How many workers Apache starts, and the fewest and most that it keeps spare.

    On the worker and event MPMs, the workers are threads.
    """

    start: int
    min_spare: int
    max_spare: int


class Section(NamedTuple):
    """A container in the config, such as <VirtualHost *:80> or <Location />."""

    name: str  # in lower case
    arguments: tuple[str, ...]
    number: int  # in the order of the config, as two may read alike


class Directive(NamedTuple):
    """One directive of the config, with its place in the files and the sections around it."""

    name: str  # in lower case
    arguments: tuple[str, ...]
    file: str
    line: int
    sections: tuple[Section, ...]  # around it, outermost first

    @property
    def value(self) -> str:
        return self.arguments[0] if self.arguments else ""

    @property
    def host(self) -> Section | None:
        return next((each for each in self.sections if each.name == "virtualhost"), None)

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"


@dataclass(frozen=True)
class Config:
    """One reading of Apache's whole config. Values that it does not set have Apache's defaults."""

    directives: tuple[Directive, ...]
    files: tuple[Path, ...]
    modules: frozenset[str]
    server_root: Path
    pid_file: Path
    user: int
    group: int

    @classmethod
    def parse(cls, dump: str) -> "Config":
        def found(pattern: str) -> list[str]:
            return re.findall(pattern, dump, re.MULTILINE)

        return cls(
            directives=_directives(dump[dump.index("# In file:") : dump.rindex("\nServerRoot: ")]),
            files=tuple(map(Path, found(r"^ +\((?:\*|\d+)\) (/.*)$"))),
            modules=frozenset(found(r"^ (\w+)_module \(")),
            server_root=Path(found(r'^ServerRoot: "(.*)"$')[-1]),
            pid_file=Path(found(r'^PidFile: "(.*)"$')[-1]),
            user=int(found(r"^User: .* id=(\d+)")[-1]),
            group=int(found(r"^Group: .* id=(\d+)")[-1]),
        )

    def without(self, file: Path) -> "Config":
        return replace(self, directives=tuple(d for d in self.directives if d.file != str(file)))

    @cached_property
    def mpm(self) -> str:
        for name in ("prefork", "worker", "event"):
            if f"mpm_{name}" in self.modules:
                return name
        raise Problem("only the prefork, worker and event MPMs can be tuned")

    @cached_property
    def setting(self) -> Setting:
        """The knobs' values after the rounding and capping that Apache itself does."""
        threads = self.threads_per_child
        workers = min(self._number("maxrequestworkers"), self.worker_limit)
        timeout = self._last("keepalivetimeout") or DEFAULT_KEEP_ALIVE
        return Setting(as_seconds(timeout), max(workers // threads, 1) * threads)

    @cached_property
    def threads_per_child(self) -> int:
        if self.mpm == "prefork":
            return 1
        return min(self._number("threadsperchild"), self._number("threadlimit"))

    @cached_property
    def worker_limit(self) -> int:
        """The most workers that ServerLimit allows. Only a full restart can raise it."""
        return self._number("serverlimit") * self.threads_per_child

    @cached_property
    def pool(self) -> PoolSize:
        unit = "servers" if self.mpm == "prefork" else "threads"
        start = self._number("startservers") * self.threads_per_child
        return PoolSize(start, self._number(f"minspare{unit}"), self._number(f"maxspare{unit}"))

    @cached_property
    def http2_threads(self) -> int:
        """The most threads that each process starts for HTTP/2 requests, beside its workers."""
        fewest = int(self._last("h2minworkers") or self.threads_per_child)
        return int(self._last("h2maxworkers") or max(3 * fewest // 2, 4))

    @cached_property
    def counts_requests(self) -> bool:
        """Whether the scoreboard counts requests. Loading mod_status turns that on by default."""
        usual = "on" if "status" in self.modules else "off"
        return (self._last("extendedstatus") or usual).lower() == "on"

    @cached_property
    def status_paths(self) -> list[str]:
        handlers = [d for d in self.named("sethandler") if d.value == "server-status"]
        return [s.arguments[0] for d in handlers for s in d.sections if s.name == "location"]

    def named(self, *names: str) -> list[Directive]:
        return [directive for directive in self.directives if directive.name in names]

    def sets_a_knob(self, file: str) -> bool:
        knobs = {"keepalivetimeout", "maxrequestworkers", "serverlimit", "threadsperchild"}
        return any(d.file == file and d.name in knobs for d in self.directives)

    def last(self, name: str) -> Directive | None:
        """Return the directive of this name that counts for the main server."""
        return next((d for d in reversed(self.named(name)) if not d.sections), None)

    def _last(self, name: str) -> str | None:
        return directive.value if (directive := self.last(name)) else None

    def _number(self, name: str) -> int:
        written = self._last(name)
        if written is None:
            return (PREFORK_DEFAULTS if self.mpm == "prefork" else THREADED_DEFAULTS)[name]
        digits = re.match(r"\+?\d+", written)  # as atoi reads it, so "nan" means 1
        return max(int(digits[0]), 1) if digits else 1


def as_seconds(timeout: str) -> float:
    found = re.match(r"(\d+)\s*(ms|mi|s|h|)", timeout.lower())
    return round(int(found[1]) * SECONDS_IN[found[2]], 3) if found else 0.0


def _directives(dump: str) -> tuple[Directive, ...]:
    directives, sections, file, line = [], list[Section](), "", 0
    for number, text in enumerate(map(str.strip, dump.splitlines())):
        if text.startswith("# In file: "):
            file = text.removeprefix("# In file: ")
        elif found := re.fullmatch(r"# *(\d+):", text):
            line = int(found[1])
        elif text.startswith("</"):
            del sections[-1:]
        elif found := re.fullmatch(r"<(\w+)(.*)>", text):
            sections.append(Section(found[1].lower(), _words(found[2]), number))
        elif found := re.fullmatch(r"(\w+)(.*)", text):
            name = found[1].lower().replace("maxclients", "maxrequestworkers")
            directives.append(Directive(name, _words(found[2]), file, line, tuple(sections)))
    return tuple(directives)


def _words(text: str) -> tuple[str, ...]:
    return tuple(map("".join, re.findall(r"""'([^']*)'|"([^"]*)"|(\S+)""", text)))
