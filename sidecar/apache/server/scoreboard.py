"""Apache's scoreboard, read from the memory that its processes share.

mod_status shows the same table, but needs a free worker and a path that no rewrite rule or proxy
takes away. The layout is that of include/scoreboard.h, which is part of Apache's module ABI, and
has not changed since 2.4.35.
"""

import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from sidecar.apache.server.status import Status

# Native sizes and alignment. "0q" pads a struct to eight bytes, as Apache does.
GLOBAL = struct.Struct("iiiq4l0q")  # global_score: server_limit, thread_limit
PROCESS = struct.Struct("i36x")  # process_score: pid
WORKER = struct.Struct("PiiiBHqLqLqqqq4l128x16sq64x0q")  # worker_score, and its fields that count:
THREAD_NUM, STATUS, ACCESS_COUNT, START_TIME, PROTOCOL, DURATION = 1, 4, 7, 11, 18, 19
# APR keeps the size of an anonymous segment in its first bytes, and that of a named one elsewhere.
HEADER_SIZES = (8, 0)
LETTERS = ".S_RWKLDCGI"  # as mod_status shows each status
MICROSECONDS = 1e6


class Slot(NamedTuple):
    """One worker's entry in the scoreboard. `letter` is its state, as mod_status shows it."""

    number: int
    letter: str
    started: float  # its latest request, on the wall clock
    accesses: int
    seconds: float  # that all of those took
    is_http2: bool  # then other threads run its requests, which are counted but not timed

    @property
    def is_busy(self) -> bool:
        return self.letter in "RWKLDCG"


class ScoreboardSnapshot(NamedTuple):
    """A copy of the scoreboard at one moment."""

    threads_per_child: int
    pids: list[int]  # for each process that ServerLimit allows; 0 for none
    slots: list[Slot]  # that have ever been used

    def as_status(self) -> Status:
        letters = ["."] * (len(self.pids) * self.threads_per_child)
        for slot in self.slots:
            letters[slot.number] = slot.letter
        return Status(
            accesses=sum(slot.accesses for slot in self.slots),
            busy=sum(slot.is_busy for slot in self.slots),
            scoreboard="".join(letters),
            seconds=sum(slot.seconds for slot in self.slots),
        )

    def pid_of(self, slot: Slot) -> int:
        return self.pids[slot.number // self.threads_per_child]


class Scoreboard:
    """Reads the scoreboard through /proc/PID/mem of Apache's parent, and never writes to it."""

    def __init__(self, pid: int, address: int, processes: int, threads: int) -> None:
        self._memory, self._address = Path(f"/proc/{pid}/mem"), address
        self._processes, self._threads = processes, threads
        self._used = processes  # rows; the first reading finds out how many

    @classmethod
    def find(cls, parent: psutil.Process) -> "Scoreboard | None":
        """Locate the scoreboard. Return None if access is denied, or no segment has its layout."""
        with suppress(OSError, psutil.Error):
            for start, size in _shared_segments(parent.pid):
                for address in (start + header for header in HEADER_SIZES):
                    head = _read(Path(f"/proc/{parent.pid}/mem"), address, GLOBAL.size)
                    board = cls(parent.pid, address, *GLOBAL.unpack(head)[:2])
                    unused = start + size - address - board._size
                    if 0 <= unused < mmap.PAGESIZE and board._is_consistent():
                        return board
        return None

    def read(self, threads_per_child: int) -> ScoreboardSnapshot:
        head = _read(self._memory, self._address, self._workers_offset)
        pids = [pid for (pid,) in PROCESS.iter_unpack(head[GLOBAL.size :])]
        # A row keeps its counts when its process ends.
        rows = max([self._used, *(index + 1 for index, pid in enumerate(pids) if pid)])
        row, threads = self._threads * WORKER.size, min(threads_per_child, self._threads)
        data = _read(self._memory, self._address + self._workers_offset, rows * row)
        slots = []
        for number in range(rows * threads):
            process, thread = divmod(number, threads)
            worker = WORKER.unpack_from(data, process * row + thread * WORKER.size)
            if worker[STATUS] or worker[ACCESS_COUNT]:
                slots.append(_slot(number, worker))
        self._used = slots[-1].number // threads + 1 if slots else 0
        return ScoreboardSnapshot(threads, pids, slots)

    @property
    def _workers_offset(self) -> int:
        return GLOBAL.size + self._processes * PROCESS.size

    @property
    def _size(self) -> int:
        return self._workers_offset + self._processes * self._threads * WORKER.size

    def _is_consistent(self) -> bool:
        """Check the layout: only the right one finds each slot's own number in that slot."""
        if min(self._processes, self._threads) < 1:
            return False
        data = _read(self._memory, self._address, self._size)[self._workers_offset :]
        return all(
            worker[THREAD_NUM] in (0, index) and worker[STATUS] < len(LETTERS)
            for index, worker in enumerate(WORKER.iter_unpack(data))
        )


def _slot(number: int, worker: tuple[Any, ...]) -> Slot:
    return Slot(
        number,
        LETTERS[worker[STATUS]],
        worker[START_TIME] / MICROSECONDS,
        worker[ACCESS_COUNT],
        worker[DURATION] / MICROSECONDS,
        is_http2=worker[PROTOCOL].startswith(b"h2"),
    )


def _shared_segments(pid: int) -> Iterator[tuple[int, int]]:
    maps = Path(f"/proc/{pid}/maps").read_bytes()
    for start, end in re.findall(rb"(?m)^(\w+)-(\w+) rw-s ", maps):
        yield int(start, 16), int(end, 16) - int(start, 16)


def _read(memory: Path, address: int, size: int) -> bytes:
    with memory.open("rb", buffering=0) as file:
        file.seek(address)
        if len(data := file.read(size)) < size:
            raise ProcessLookupError("Apache has stopped")
        return data
