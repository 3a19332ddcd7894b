"""The memory and CPU that a process may use: the machine's, or its container's if less."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from sidecar.errors import Problem

MIB = 2**20
CGROUPS = Path("/sys/fs/cgroup")


class Machine(NamedTuple):
    """The memory and the cores that are available to a process, within its cgroups' limits."""

    memory: float  # MiB
    cores: float

    @classmethod
    def of(cls, pid: int) -> "Machine":
        whole = cls(psutil.virtual_memory().total / MIB, len(os.sched_getaffinity(pid)))
        return whole.within(Path(f"/proc/{pid}/cgroup").read_text(), CGROUPS)

    def within(self, membership: str, root: Path) -> "Machine":
        """Apply the limits of the cgroups (v1 or v2) that /proc/PID/cgroup lists."""
        memory, cores = self
        for group in _groups(membership, root):
            for limit in _numbers(group, "memory.max") + _numbers(group, "memory.limit_in_bytes"):
                memory = min(memory, limit / MIB)
            quota = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
            if len(quota) == 2:
                cores = min(cores, quota[0] / quota[1])
        return Machine(memory, cores)


def _groups(membership: str, root: Path) -> Iterator[Path]:
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        yield from (root / controllers / group for group in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Read the numbers in a cgroup's files. "max" and -1 mean no limit, and are left out."""
    words = [w for n in names if (group / n).is_file() for w in (group / n).read_text().split()]
    return [int(word) for word in words if word.isdigit()]


def parse_share(text: str, flag: str) -> float:
    """Parse a share above 0 and up to 1, such as 0.6 or 60%, or raise `Problem`."""
    found = re.fullmatch(r"(\d*\.?\d+)\s*(%?)", text.strip())
    share = float(found[1]) / (100 if found[2] else 1) if found else 0
    if not 0 < share <= 1:
        raise Problem(f"{flag}: {text!r} is not a share such as 60% or 0.6")
    return share


def parse_memory(text: str, flag: str, machine: Machine) -> float:
    """Parse 230MiB, 230M, 1.5GB or a share of the machine's memory, and return it in MiB."""
    if found := re.fullmatch(r"(\d*\.?\d+)\s*([kmgt])(i?b|i|)", text.strip().lower()):
        base = 1000 if found[3] == "b" else 1024
        if size := float(found[1]) * float(base ** ("kmgt".index(found[2]) + 1)) / MIB:
            return size
    try:
        return parse_share(text, flag) * machine.memory
    except Problem:
        raise Problem(f"{flag}: {text!r} is not a size such as 230MiB, 2GB or 60%") from None
