"""Reads from HAProxy's config files what its socket does not tell."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import psutil

PROXIES = {"defaults", "backend", "listen"}
OTHER_SECTIONS = {"global", "frontend", "peers", "resolvers", "ring", "program", "cache"}
UNQUOTED = str.maketrans("", "", "\"'")

NO_QUEUE_TIMEOUT = "it has no `timeout queue`, so requests that wait for a slot would soon fail"
HAS_MINCONN = "it has `minconn`, with which HAProxy varies the limit by itself"


def obstacles(pid: int) -> dict[str, str] | None:
    """Why a backend must not be tuned, by its name. None if the files cannot be read."""
    try:
        texts = [file.read_text(errors="replace") for file in _files(psutil.Process(pid))]
    except (OSError, psutil.Error):
        return None
    return _obstacles_in("\n".join(texts)) if texts else None


def _files(process: psutil.Process) -> Iterator[Path]:
    if "haproxy" not in process.name():  # it runs in another container, or on another host
        return
    words = process.cmdline()
    named = [value for flag, value in pairwise(words) if flag == "-f"]
    for name in named + (words[words.index("--") + 1 :] if "--" in words else []):
        path = Path(name) if name.startswith("/") else Path(process.cwd(), name)
        yield from sorted(path.glob("[!.]*.cfg")) if path.is_dir() else [path]


def _obstacles_in(text: str) -> dict[str, str]:
    defaults: dict[str | None, set[str]] = {None: set()}  # by name; None is the latest
    backends: dict[str, set[str]] = {}
    settings: set[str] = set()
    for line in text.splitlines():
        keyword, *rest = line.partition("#")[0].translate(UNQUOTED).split() or [""]
        if keyword in PROXIES:
            name, parent = next(iter(rest), ""), dict(pairwise(rest)).get("from")
            fresh = keyword == "defaults" and not parent
            settings = set() if fresh else set(defaults.get(parent, ()))
            if keyword == "defaults":
                defaults[None] = defaults[name] = settings
            else:
                backends[name] = settings
        elif keyword in OTHER_SECTIONS:
            settings = set()
        elif [keyword, *rest[:1]] == ["timeout", "queue"]:
            settings.add("queue")
        elif "server" in keyword and "minconn" in rest:
            settings.add("minconn")
    return {
        name: HAS_MINCONN if "minconn" in found else NO_QUEUE_TIMEOUT
        for name, found in backends.items()
        if found != {"queue"}
    }
