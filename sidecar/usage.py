"""The CPU time and memory of a process and its descendants."""

import math
import re
import statistics
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from sidecar.errors import Problem
from sidecar.machine import MIB, Machine

# Reading a process's memory takes about 0.5 ms, so a larger pool is sampled.
MOST_PROCESSES_READ = 32
MEMORY_SHARE = 0.8  # the rest is for the page cache, and for other programs to grow into


class ProcessFamily(NamedTuple):
    """A server's parent process, its workers, and its other descendants."""

    parent: psutil.Process
    workers: list[psutil.Process]
    helpers: list[psutil.Process]  # log pipes, CGI scripts

    @classmethod
    def of(cls, parent: int, workers: list[int]) -> "ProcessFamily":
        family = cls(psutil.Process(parent), [], [])
        for pid in workers:
            with suppress(psutil.NoSuchProcess):
                family.workers.append(psutil.Process(pid))
        return family


class Memory(NamedTuple):
    """The memory that a server's processes take, in MiB."""

    total: float  # PSS: summed RSS counts every shared page again for each process
    shared: float  # what would remain with no workers
    per_process: float  # what one more worker process would add


def cpu_seconds(family: ProcessFamily) -> float:
    """Return the CPU time so far. It includes ended children, or it would fall at a reload."""
    total = sum(family.parent.cpu_times()[:4])
    for process in family.workers + family.helpers:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def memory(family: ProcessFamily) -> Memory:
    parent, workers, helpers = family
    others = (
        _pss_and_private(parent.pid)[0] + len(helpers) * _sizes([each.pid for each in helpers])[0]
    )
    pss, private, median_private = _sizes([each.pid for each in workers])
    # Workers that have not served yet are small, and pull the mean down but seldom the median.
    per_process = max(private, median_private)
    return Memory(others + len(workers) * pss, others + len(workers) * (pss - private), per_process)


def private_memory(pids: list[int]) -> float:
    """Return the mean private memory of these processes, in MiB."""
    return _sizes(pids)[1]


def usual_ceiling(in_use: float, machine: Machine) -> float:
    """Return the default memory ceiling in MiB, for a server that now has `in_use`.

    min(MEMORY_SHARE * the machine's memory, in_use + MEMORY_SHARE * available memory)
    """
    obtainable = in_use + MEMORY_SHARE * psutil.virtual_memory().available / MIB
    return round(min(MEMORY_SHARE * machine.memory, obtainable))


def _sizes(pids: list[int]) -> tuple[float, float, float]:
    """Return the mean PSS, and the mean and the median of private memory, from a sample."""
    sizes = []
    for pid in pids[:: math.ceil(len(pids) / MOST_PROCESSES_READ) or 1]:
        with suppress(FileNotFoundError, ProcessLookupError):
            sizes.append(_pss_and_private(pid))
    pss, private = zip(*sizes or [(0.0, 0.0)], strict=True)
    return statistics.fmean(pss), statistics.fmean(private), statistics.median(private)


def _pss_and_private(pid: int) -> tuple[float, float]:
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    except PermissionError:
        raise Problem(
            "this user lacks the rights to read the workers' memory; in a container, add the "
            "capability SYS_PTRACE (docker run --cap-add SYS_PTRACE)"
        ) from None

    def mebibytes(fields: str) -> float:
        return sum(map(int, re.findall(rf"^(?:{fields}):\s+(\d+)", rollup, re.MULTILINE))) / 1024

    return mebibytes("Pss"), mebibytes("Private_Clean|Private_Dirty")
