"""Quick looks into /proc, for where psutil's would cost a busy server too much."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# Patterns for the names of processes.
APACHE = r"(apache2|httpd2?)([.-]\w+)?"
DATABASES = r"mariadbd|mysqld|postgres"

STAT = re.compile(rb"\((.*)\) (\S) (\d+)", re.DOTALL)  # /proc/PID/stat: name, state, parent
HOW_TO_TRACE = (
    "run the sidecar as root and, in a container, add the capability SYS_PTRACE "
    "(docker run --cap-add SYS_PTRACE)"
)


class Stat(NamedTuple):
    """The name of a process or thread, its state (R, S, Z and so on), and its parent's pid."""

    name: str
    state: str
    parent: int


def pids() -> Iterator[int]:
    return (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit())


def named(pattern: str) -> Iterator[int]:
    """Yield the pids of the processes whose whole name matches the pattern."""
    return (pid for pid in pids() if re.fullmatch(pattern.encode(), read(pid, "comm").rstrip()))


def threads(pid: int) -> list[int]:
    """Return the ids of a process's threads, or none if it has gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return [int(entry.name) for entry in Path(f"/proc/{pid}/task").iterdir()]
    return []


def read(pid: int, name: str) -> bytes:
    """Return the first KiB of /proc/PID/`name`, or nothing if it has gone or may not be read."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(1024)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def stat(pid: int, thread: int | None = None) -> Stat | None:
    """Describe a process, or one of its threads. Return None if it has gone."""
    found = STAT.search(read(pid, f"task/{thread}/stat" if thread else "stat"))
    return Stat(os.fsdecode(found[1]), found[2].decode(), int(found[3])) if found else None


def state(pid: int) -> str:
    """Return the letter of a process's state, such as R or S. One that has gone counts as Z."""
    return found.state if (found := stat(pid)) else "Z"


def sockets(pid: int) -> dict[int, int]:
    """Map the inode of each socket that a process has open to its descriptor."""
    found = {}
    with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                if inode := re.fullmatch(r"socket:\[(\d+)\]", os.fspath(descriptor.readlink())):
                    found[int(inode[1])] = int(descriptor.name)
    return found


def label(pid: int) -> bytes:
    """Return a process's AppArmor profile or SELinux context, or nothing if it has neither."""
    with suppress(OSError):
        return read(pid, "attr/current")
    return b""
