"""The CPU time and memory of a process and its descendants."""

import math
import re
import statistics
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from sidecar.errors import Problem

# Reading a process's memory takes about 0.5 ms, so a larger pool is sampled.
MOST_PROCESSES_READ = 32


class Family(NamedTuple):
    parent: psutil.Process
    workers: list[psutil.Process]
    helpers: list[psutil.Process]  # log pipes, CGI scripts


class Memory(NamedTuple):
    """In MiB."""

    total: float  # PSS: summed RSS counts every shared page again for each process
    shared: float  # what would remain with no workers
    per_process: float  # what one more worker process would add


def cpu_seconds(family: Family) -> float:
    """With the time of children that have ended, without which it would fall at a reload."""
    total = sum(family.parent.cpu_times()[:4])
    for process in family.workers + family.helpers:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def memory(family: Family) -> Memory:
    parent, workers, helpers = family
    others = _pss_and_private(parent.pid)[0] + len(helpers) * _sizes(helpers)[0]
    pss, private, median_private = _sizes(workers)
    # Workers that have not served yet are small, and pull the mean down but seldom the median.
    per_process = max(private, median_private)
    return Memory(others + len(workers) * pss, others + len(workers) * (pss - private), per_process)


def _sizes(processes: list[psutil.Process]) -> tuple[float, float, float]:
    """The mean PSS, and the mean and the median of private memory."""
    sizes = []
    for process in processes[:: math.ceil(len(processes) / MOST_PROCESSES_READ) or 1]:
        with suppress(FileNotFoundError, ProcessLookupError):
            sizes.append(_pss_and_private(process.pid))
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
