"""One case on one stack, measured from outside.

The site has one core, which the sidecar shares. The visitors and the service have another.
"""

import itertools
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path

import httpx
import psutil

from benchmarks.apache import crowd
from benchmarks.apache.crowd import Page, Stream
from benchmarks.apache.private_server import memory_of
from benchmarks.wordpress.cases import Case
from benchmarks.wordpress.site import PAGES, Site
from benchmarks.wordpress.stack import Stack, serving
from sidecar.waiting import wait_until

CORES = sorted(os.sched_getaffinity(0))
LOOK_SECONDS = 1.0
# Two clients who ask again at once keep the core busy. The first pages fill the opcache.
CLIENTS, WARMING_SECONDS, MEASURING_SECONDS = 2, 3, 15
FINISHING_SECONDS = 30  # for PHP to finish what the last visitors left
READY = {"apache": "now includes", "php-fpm": "registered as"}  # what each sidecar then says


@dataclass
class Record:
    capacity: float
    streams: list[Stream]
    pages: list[Page] = field(default_factory=list)
    # Times are seconds from the first visitor.
    memory: list[tuple[float, float]] = field(default_factory=list)  # when, and MiB
    reloads: list[float] = field(default_factory=list)  # when
    sidecar_cpu: list[tuple[float, float]] = field(default_factory=list)  # when, and seconds so far
    killed: int = 0  # requests that PHP began, and never ended
    memory_ceiling: float | None = None


@contextmanager
def on_the_sites_core() -> Iterator[None]:
    """Processes that start here inherit it."""
    os.sched_setaffinity(0, CORES[:1])
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES[1:])


def run(site: Site, stack: Stack, case: Case, service: str, seed: int, log: Path) -> Record:
    with ExitStack() as running:
        with on_the_sites_core():
            servers = running.enter_context(serving(site, stack))
        port = servers.front.port
        _pages_a_second(port, WARMING_SECONDS)
        if case.follows_advice:
            servers.follow_the_usual_advice()
            _pages_a_second(port, WARMING_SECONDS)
        capacity = _pages_a_second(port, MEASURING_SECONDS)
        record, unfinished = Record(capacity, case.streams(capacity)), site.unfinished_requests()
        starts_at, sidecars = case.sidecar_starts, list[psutil.Process]()
        logs = {kind: log.with_suffix(f".{kind}.log") for kind in stack.sidecars}

        def start_sidecars() -> None:
            for kind, its_log in logs.items():
                flags = ["--config", str(servers.config_of(kind)), "--service", service]
                flags += ["--name", f"{log.stem}-{kind}"]
                if case.memory_ceiling:
                    flags += ["--memory-ceiling", f"{case.memory_ceiling}MiB"]
                sidecars.append(running.enter_context(_sidecar(kind, flags, its_log)))

        if starts_at == 0:
            start_sidecars()
            if not wait_until(lambda: all(READY[k] in logs[k].read_text() for k in logs), 60):
                raise RuntimeError(f"a sidecar did not start; see {log.parent}")

        browser = running.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        browser.submit(crowd.send, port, [], seed).result()  # start it up
        begin, loads = time.monotonic(), servers.loads
        pages = browser.submit(crowd.send, port, record.streams, seed)
        while not wait_until(pages.done, LOOK_SECONDS):
            now = time.monotonic() - begin
            record.memory.append((now, memory_of(*servers.parents)))
            record.sidecar_cpu.append((now, sum(sum(s.cpu_times()[:4]) for s in sidecars)))
            if loads != (loads := servers.loads):
                record.reloads.append(now)
            if starts_at and now >= starts_at:
                start_sidecars()
                starts_at = None
        record.pages = pages.result()
        if sidecars:
            wait_until(lambda: site.unfinished_requests() == unfinished, FINISHING_SECONDS)
            record.killed = site.unfinished_requests() - unfinished
        if "php-fpm" in logs and sidecars:
            said = re.findall(r"under a ceiling of (\d+) MiB", logs["php-fpm"].read_text())
            record.memory_ceiling = float(said[0])
    return record


def _pages_a_second(port: int, seconds: float) -> float:
    def ask_again_and_again(_: int) -> float:
        headers = {"Host": "localhost", "Connection": "close", "Accept-Encoding": "identity"}
        url = f"http://127.0.0.1:{port}"
        with httpx.Client(base_url=url, headers=headers, trust_env=False) as client:
            begin, count, paths = time.monotonic(), 0, itertools.cycle(PAGES)
            while time.monotonic() < begin + seconds:
                client.get(next(paths)).raise_for_status()
                count += 1
            return count / (time.monotonic() - begin)

    with ThreadPoolExecutor(CLIENTS) as clients:
        return sum(clients.map(ask_again_and_again, range(CLIENTS)))


@contextmanager
def _sidecar(kind: str, flags: list[str], log: Path) -> Iterator[psutil.Process]:
    command = [sys.executable, "-m", "cli", "sidecar", kind, "--apply", *flags]
    with log.open("w") as output, on_the_sites_core():
        sidecar = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        yield psutil.Process(sidecar.pid)
    finally:
        sidecar.kill()
        sidecar.wait()
