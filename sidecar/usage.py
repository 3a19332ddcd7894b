"""The CPU time and memory of a process and its descendants."""

import math
import re
import statistics
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

# Reading a process's memory takes about 0.5 ms, so a larger pool is sampled.
MOST_PROCESSES_READ = 48


class Memory(NamedTuple):
    """In MiB."""

    total: float  # PSS: summed RSS counts every shared page again for each process
    shared: float  # what would remain with no workers
    per_process: float  # what one more worker process would add


def cpu_seconds(parent: psutil.Process, descendants: list[psutil.Process]) -> float:
    """With the time of children that have ended, without which it would fall at a reload."""
    total = sum(parent.cpu_times()[:4])
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def memory(parent: psutil.Process, descendants: list[psutil.Process]) -> Memory:
    total, _ = _pss_and_private(parent.pid)
    sample = descendants[:: math.ceil(len(descendants) / MOST_PROCESSES_READ) or 1]
    sizes = []
    for process in sample:
        with suppress(FileNotFoundError, ProcessLookupError):
            sizes.append(_pss_and_private(process.pid))
    if not sizes:
        return Memory(total, total, 0.0)
    pss, private = zip(*sizes, strict=True)
    scale = len(descendants) / len(sample)
    total += scale * sum(pss)
    # Workers that have not served yet are small, and pull the mean down but seldom the median.
    per_process = max(statistics.mean(private), statistics.median(private))
    return Memory(total, total - scale * sum(private), per_process)


def _pss_and_private(pid: int) -> tuple[float, float]:
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()

    def mebibytes(fields: str) -> float:
        return sum(map(int, re.findall(rf"^(?:{fields}):\s+(\d+)", rollup, re.MULTILINE))) / 1024

    return mebibytes("Pss"), mebibytes("Private_Clean|Private_Dirty")
