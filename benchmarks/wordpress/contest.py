"""One case on one stack, measured from outside.

The site has one core, which the sidecar shares. The visitors and the service have another.
"""

import itertools
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import httpx
import psutil

from benchmarks.apache import crowd
from benchmarks.apache.crowd import Page, Stream
from benchmarks.apache.private_server import PrivateApache, memory_of
from benchmarks.wordpress.cases import Case
from benchmarks.wordpress.site import PAGES, Site
from benchmarks.wordpress.stack import serving
from sidecar.waiting import wait_until

CORES = sorted(os.sched_getaffinity(0))
LOOK_SECONDS = 1.0
# Two clients who ask again at once keep the core busy. The first pages fill the opcache.
CLIENTS, WARMING_SECONDS, MEASURING_SECONDS = 2, 3, 15


@dataclass
class Record:
    capacity: float
    streams: list[Stream]
    pages: list[Page]
    memory: list[tuple[float, float]]  # seconds from the first visitor, and MiB
    reloads: list[float]  # when
    sidecar_cpu: list[tuple[float, float]]  # when, and its seconds of CPU so far


@contextmanager
def on_the_sites_core() -> Iterator[None]:
    """Processes that start here inherit it."""
    os.sched_setaffinity(0, CORES[:1])
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES[1:])


def run(site: Site, mpm: str, case: Case, service: str, seed: int, log: Path) -> Record:
    with ExitStack() as stack:
        with on_the_sites_core():
            servers = stack.enter_context(serving(site, mpm))
        apache = servers.apache
        _pages_a_second(apache, WARMING_SECONDS)
        capacity = _pages_a_second(apache, MEASURING_SECONDS)
        record = Record(capacity, case.streams(capacity), [], [], [], [])
        starts_at, sidecar = case.sidecar_starts, None
        if starts_at == 0:
            sidecar = stack.enter_context(_sidecar(apache, service, log))
            if not wait_until(lambda: "now includes" in log.read_text(), 60):
                raise RuntimeError(f"the sidecar did not start:\n{log.read_text()}")

        browser = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        browser.submit(crowd.send, apache.port, [], seed).result()  # start it up
        begin, loaded_at = time.monotonic(), apache.loaded_at
        pages = browser.submit(crowd.send, apache.port, record.streams, seed)
        while not wait_until(pages.done, LOOK_SECONDS):
            now = time.monotonic() - begin
            record.memory.append((now, memory_of(*servers.parents)))
            record.sidecar_cpu.append((now, sum(sidecar.cpu_times()[:4]) if sidecar else 0))
            if loaded_at != (loaded_at := apache.loaded_at):
                record.reloads.append(now)
            if starts_at and now >= starts_at:
                sidecar = stack.enter_context(_sidecar(apache, service, log))
                starts_at = None
        record.pages = pages.result()
    return record


def _pages_a_second(apache: PrivateApache, seconds: float) -> float:
    def ask_again_and_again(_: int) -> float:
        headers = {"Host": "localhost", "Connection": "close", "Accept-Encoding": "identity"}
        with httpx.Client(base_url=apache.url, headers=headers, trust_env=False) as client:
            begin, count, paths = time.monotonic(), 0, itertools.cycle(PAGES)
            while time.monotonic() < begin + seconds:
                client.get(next(paths)).raise_for_status()
                count += 1
            return count / (time.monotonic() - begin)

    with ThreadPoolExecutor(CLIENTS) as clients:
        return sum(clients.map(ask_again_and_again, range(CLIENTS)))


@contextmanager
def _sidecar(apache: PrivateApache, service: str, log: Path) -> Iterator[psutil.Process]:
    """Its other flags only say where things are."""
    command = [sys.executable, "-m", "cli", "sidecar", "apache", "--apply"]
    command += ["--config", str(apache.config), "--service", service]
    with log.open("w") as output, on_the_sites_core():
        sidecar = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        yield psutil.Process(sidecar.pid)
    finally:
        sidecar.kill()
        sidecar.wait()
