"""Where the config has each server, so that a report can give a line for it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from sidecar.haproxy import syntax


class Place(NamedTuple):
    """The file that has a server's line, and the address just as that line spells it."""

    file: Path | None = None
    address: str | None = None


class Places:
    """The place of each server. One with no line of its own, as from a template, has no address."""

    def __init__(
        self, lines: Sequence[tuple[Path, str]], heeded: Iterable[tuple[int, list[str]]]
    ) -> None:
        """`heeded` is what `syntax.numbered` makes of the `lines`."""
        self._backends: dict[str, Place] = {}
        self._servers: dict[tuple[str, str], Place] = {}
        backend = None
        for number, (keyword, *rest) in heeded:
            file, text = lines[number]
            if keyword in ("backend", "listen") and rest:
                backend, self._backends[rest[0]] = rest[0], Place(file)
            elif keyword in syntax.SECTIONS:
                backend = None
            elif keyword == "server" and backend and len(rest) > 1:
                # What a variable holds is not the config's, and may be a secret.
                is_spelt_out = text.split()[2:3] == [rest[1]]
                self._servers[backend, rest[0]] = Place(file, rest[1] if is_spelt_out else None)

    def of(self, backend: str, server: str) -> Place:
        return self._servers.get((backend, server)) or self._backends.get(backend, Place())
