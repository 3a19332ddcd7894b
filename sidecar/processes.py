"""Quick looks into /proc, for where psutil's would cost a busy server too much."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

HOW_TO_TRACE = (
    "run the sidecar as root and, in a container, add the capability SYS_PTRACE "
    "(docker run --cap-add SYS_PTRACE)"
)


def named(pattern: str) -> Iterator[int]:
    for folder in Path("/proc").iterdir():
        if folder.name.isdigit():
            name = read(int(folder.name), "comm").rstrip()
            if re.fullmatch(pattern.encode(), name):
                yield int(folder.name)


def read(pid: int, name: str) -> bytes:
    """One of its small files, or nothing if it has gone."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(1024)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def state(pid: int) -> str:
    """R, S, Z and so on. One that has gone is Z too."""
    return read(pid, "stat").rpartition(b") ")[2][:1].decode() or "Z"


def sockets(pid: int) -> dict[int, int]:
    """Its descriptors, by the sockets' inodes."""
    found = {}
    with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                if inode := re.fullmatch(r"socket:\[(\d+)\]", os.fspath(descriptor.readlink())):
                    found[int(inode[1])] = int(descriptor.name)
    return found


def label(pid: int) -> bytes:
    """Its AppArmor profile or SELinux context, or nothing where there is neither."""
    with suppress(OSError):
        return read(pid, "attr/current")
    return b""
