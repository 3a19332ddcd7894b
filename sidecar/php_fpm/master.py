"""Finds PHP-FPM's master processes. Their title has overwritten their arguments and variables."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from sidecar import processes
from sidecar.errors import Problem

PROCESS_NAME = r"php[\d.]*-fpm.*"
# The title is cut short where the arguments and variables left too little room for it.
TITLE = re.compile(r"php-fpm: master process \((.*?)(\)?)")


class Master(NamedTuple):
    """A PHP-FPM master process, and the path of its main config."""

    pid: int
    config: Path

    @property
    def binary(self) -> Path:
        """The path of its program. That ends in " (deleted)" once an upgrade has replaced it."""
        return Path(f"/proc/{self.pid}/exe").readlink()

    @property
    def folder(self) -> Path:
        return Path(f"/proc/{self.pid}/cwd")

    def sees(self, path: Path) -> Path:
        """Return a path to what the master, in its own mount namespace, finds at `path`."""
        return Path(f"/proc/{self.pid}/root{path}")

    def variables(self, names: Iterable[str]) -> dict[str, str]:
        """Read these environment variables from the copy that the master keeps on its heap."""
        maps = Path(f"/proc/{self.pid}/maps").read_bytes()
        heap = b""
        with Path(f"/proc/{self.pid}/mem").open("rb", buffering=0) as memory:
            for span in re.findall(rb"(?m)^(\w+)-(\w+) .*\[heap\]$", maps):
                start, end = (int(address, 16) for address in span)
                heap += os.pread(memory.fileno(), end - start, start)
        found = (re.search(rb"\0(%b)=([^\0]*)" % re.escape(name.encode()), heap) for name in names)
        return {os.fsdecode(each[1]): os.fsdecode(each[2]) for each in found if each}


class FoundMasters(NamedTuple):
    """The masters that the sidecar can tune, and a reason for each one that it cannot."""

    masters: list[Master]
    out_of_reach: list[str]  # why each of the others is

    def master_of(self, config: Path) -> Master | None:
        return next((master for master in self.masters if master.config == config), None)


def find_masters(configs: Sequence[Path] = ()) -> FoundMasters:
    """Find all running masters, or only those that read these configs.

    Only this user's count: anyone can give a process that title, and the sidecar runs its binary.
    """
    wanted, found = [config.resolve() for config in configs], FoundMasters([], [])
    titles = {pid: title for pid in processes.named(PROCESS_NAME) if (title := _title(pid))}
    for pid, title in sorted(titles.items()):
        with suppress(psutil.Error, FileNotFoundError, ProcessLookupError):
            if psutil.Process(pid).ppid() in titles:  # a child that has no title of its own yet
                continue
            try:
                master = _identify(pid, title, wanted)
            except Problem as why:
                found.out_of_reach.append(f"PHP-FPM with pid {pid} {why}")
            else:
                if master and not found.master_of(master.config):
                    found.masters.append(master)
    return found


def has_read_its_config(pid: int) -> bool:
    """Return whether a master has its title, which it lacks while a reload reads the config."""
    return _title(pid) is not None


def _title(pid: int) -> re.Match[str] | None:
    with suppress(OSError):
        title = Path(f"/proc/{pid}/cmdline").read_bytes().partition(b"\0")[0]
        return TITLE.fullmatch(os.fsdecode(title).rstrip())
    return None


def _identify(pid: int, title: re.Match[str], wanted: list[Path]) -> Master | None:
    process, (shown, is_whole) = psutil.Process(pid), title.groups()
    is_ours = process.uids().effective == os.geteuid()
    config = Path(process.cwd() if is_ours and not shown.startswith("/") else "/", shown)
    if is_whole:
        config = config.resolve()
        if wanted and config not in wanted:
            return None
    elif wanted:
        if not (matches := [each for each in wanted if str(each).startswith(str(config))]):
            return None
        config = matches[0]
    else:
        raise Problem("does not show its config's whole name; give that with --config")

    if not is_ours:
        user = process.username()
        raise Problem(f"belongs to {user}; run the sidecar with sudo -u {user}")
    master = Master(pid, config)
    if not config.exists() or not _shares_our_view(master):
        raise Problem(f"runs in a container, or {config} has gone; run the sidecar beside it")
    return master


def _shares_our_view(master: Master) -> bool:
    """Return whether the master has the same pids, sockets and config file as the sidecar."""
    try:
        return master.sees(master.config).samefile(master.config) and all(
            Path(f"/proc/{master.pid}/ns/{kind}").samefile(f"/proc/self/ns/{kind}")
            for kind in ("pid", "net")
        )
    except PermissionError:
        raise Problem(f"may not be inspected; {processes.HOW_TO_TRACE}") from None
    except FileNotFoundError:
        return False
