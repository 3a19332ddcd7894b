"""Reads from HAProxy's config files what its socket does not tell."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import psutil

from sidecar.haproxy import syntax
from sidecar.haproxy.places import Places
from sidecar.haproxy.runtime import Session

SECONDS = {"us": 1e-6, "ms": 1e-3, "": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass
class BackendSettings:
    """The timeouts and `minconn` of one backend, including what it inherits from `defaults`."""

    queue_timeout: float = 0.0  # seconds; 0 if there is none
    connect_timeout: float = 0.0
    default_minconn: bool = False
    has_minconn: bool = False  # on any of its servers


class Config(NamedTuple):
    """The settings of each backend by name, as far as the config files could be read."""

    backends: dict[str, BackendSettings]
    doubt: str = ""  # why the files may not say what is in force
    places: Places = Places([], [])


def read(haproxy: Session) -> Config:
    try:
        files = list(_files(psutil.Process(haproxy.process.pid)))
        lines = _lines(files)
        edited = [file for file in files if file.stat().st_mtime > haproxy.process.started]
    except (OSError, psutil.Error):
        files = []
    if not files:
        return Config({}, "HAProxy's config files cannot be read from here")
    try:
        heeded = list(syntax.numbered((text for _, text in lines), haproxy.environment()))
        backends = settings_in(words for _, words in heeded)
    except syntax.UnclearConfig as why:
        return Config({}, f"HAProxy's config cannot be followed ({why})")
    doubt = f"{edited[0]} has changed since HAProxy loaded it" if edited else ""
    return Config(backends, doubt, Places(lines, heeded))


def stats_socket(process: psutil.Process) -> str | None:
    """Return the first admin socket in the process's config, or else its first stats socket."""
    try:
        # Anyone can give a process that name, and a config that names any address.
        files = [file for file in _files(process) if file.stat().st_uid in (0, os.geteuid())]
        statements = list(syntax.statements((text for _, text in _lines(files)), process.environ()))
    except (OSError, psutil.Error, syntax.UnclearConfig):
        return None
    sockets = [words[2:] for words in statements if words[:2] == ["stats", "socket"] and words[2:]]
    best = max(sockets, key=lambda words: ("level", "admin") in pairwise(words), default=None)
    return re.sub(r"^(unix|ipv[46])@", "", best[0]) if best else None


def _lines(files: list[Path]) -> list[tuple[Path, str]]:
    return [
        (file, line) for file in files for line in file.read_text(errors="replace").splitlines()
    ]


def _files(process: psutil.Process) -> Iterator[Path]:
    if "haproxy" not in process.name():  # it runs in another container, or on another host
        return
    words = process.cmdline()
    named = [value for flag, value in pairwise(words) if flag == "-f"]
    folder = dict(pairwise(words)).get("-C", "")
    for name in named + (words[words.index("--") + 1 :] if "--" in words else []):
        path = Path(folder, name)
        path = path if path.is_absolute() else Path(process.cwd(), name)
        yield from sorted(path.glob("[!.]*.cfg")) if path.is_dir() else [path]


def settings_in(statements: Iterable[list[str]]) -> dict[str, BackendSettings]:
    defaults: dict[str | None, BackendSettings] = {
        None: BackendSettings()
    }  # by name; None is the latest
    backends: dict[str, BackendSettings] = {}
    settings = BackendSettings()
    for keyword, *rest in statements:
        options = dict(pairwise(rest))
        if keyword in syntax.PROXIES:
            name, parent = next(iter(rest), ""), options.get("from")
            is_fresh = keyword == "defaults" and not parent
            settings = (
                BackendSettings() if is_fresh else replace(defaults.get(parent, BackendSettings()))
            )
            if keyword == "defaults":
                defaults[None] = defaults[name] = settings
            else:
                backends[name] = settings
        elif keyword in syntax.SECTIONS:
            settings = BackendSettings()
        elif keyword == "timeout" and "queue" in options:
            settings.queue_timeout = _seconds(options["queue"])
        elif keyword == "timeout" and "connect" in options:
            settings.connect_timeout = _seconds(options["connect"])
        elif keyword in ("server", "server-template", "default-server"):
            minconn = (
                options["minconn"] != "0" if "minconn" in options else settings.default_minconn
            )
            if keyword == "default-server":
                settings.default_minconn = minconn
            else:
                settings.has_minconn |= minconn
    return backends


def _seconds(text: str) -> float:
    found = re.fullmatch(r"(\d+)([a-z]*)", text)
    if not found or found[2] not in SECONDS:
        raise syntax.UnclearConfig("a timeout is no time")
    return int(found[1]) * SECONDS[found[2]]
