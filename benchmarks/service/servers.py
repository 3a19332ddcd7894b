"""Starts servers on one core, and keeps the load and the database on the others."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from benchmarks import postgres

CORES = sorted(os.sched_getaffinity(0))
TRIMTAB = ("cli", "serve", "--port", "0", "--db")


class RunningServer(NamedTuple):
    """The address and the process id of a server that a benchmark has started."""

    url: str
    pid: int


@contextmanager
def running(module: str, *arguments: str, core: int = 0) -> Iterator[RunningServer]:
    """Run a module on one core for the length of the block. Its first line must give its URL."""
    command = ["taskset", "--cpu-list", str(CORES[core]), sys.executable, "-m", module, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            if not (url := re.search(r"http://[^,\s]+", process.stdout.readline())):
                raise SystemExit(f"{module} did not start")
            yield RunningServer(url[0], process.pid)
        finally:
            process.kill()


@contextmanager
def new_databases(backend: str, count: int) -> Iterator[list[str]]:
    os.sched_setaffinity(0, CORES[1:] or CORES)
    with ExitStack() as stack:
        if backend == "postgresql":
            cluster = stack.enter_context(postgres.running_cluster())
            yield [cluster.new_database() for _ in range(count)]
        else:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="trimtab-benchmark-"))
            yield [f"sqlite:///{folder}/{number}.db" for number in range(count)]
