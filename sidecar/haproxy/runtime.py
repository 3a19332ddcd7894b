"""HAProxy's runtime API. One session talks to one process, even across a reload."""

import csv
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sidecar.errors import Hold, Problem
from sidecar.waiting import wait_until

TIMEOUT_SECONDS = 3.0
PROMPT = b"\n> "
# What HAProxy allows in a name. Nothing else is ever written into a command.
NAME = re.compile(r"[A-Za-z0-9_.:-]+")
BACKENDS_AND_SERVERS = 2 + 4  # a mask for `show stat`

BACKEND_TYPE = "1"
BACKEND = ""  # the name of a backend's own row here, as a server may be called BACKEND

Row = dict[str, str]


class Process(NamedTuple):
    """The HAProxy process that answers on the socket, as `show info` describes it."""

    identity: str  # another after each reload
    pid: int
    version: str
    maxconn: int  # of the whole process, and so of a server that has no limit of its own
    started: float  # on the wall clock


class Address(NamedTuple):
    """The names by which the runtime API knows one server of one backend."""

    backend: str
    server: str
    backend_id: int  # a frontend may have the same name

    @classmethod
    def of(cls, row: Row) -> "Address":
        return cls(row["pxname"], row["svname"], number(row, "iid"))

    @property
    def key(self) -> str:
        return f"{self.backend}/{self.server}"


def number(row: Row, column: str) -> int:
    return int(row.get(column) or 0)


def name_of(row: Row) -> str:
    return BACKEND if row["type"] == BACKEND_TYPE else row["svname"]


class Session:
    """One connection to the stats socket. Every command goes to the same `process`."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._ask("prompt")
        lines = self._ask("show info float").splitlines()
        info = dict(line.split(": ", 1) for line in lines if ": " in line)
        if not {"Pid", "Version", "Maxconn"} <= info.keys():
            raise ConnectionError("it does not answer as HAProxy's stats socket does")
        # In a container every process may have the same pid.
        started = info.get("Start_time_sec", "")
        identity = f"{info['Pid']} {started.partition('.')[0]}"
        self.process = Process(
            identity,
            int(info["Pid"]),
            info["Version"],
            int(info["Maxconn"]),
            float(started or "inf"),
        )

    def is_admin(self) -> bool:
        return self._ask("show cli level") == "admin"

    def environment(self) -> dict[str, str] | None:
        """Return HAProxy's environment variables, or None if this socket may not see them."""
        if self._ask("show cli level") == "user":
            return None
        return dict(
            line.split("=", 1) for line in self._ask("show env").splitlines() if "=" in line
        )

    def rows(self, backend_id: int = -1) -> list[Row]:
        """Return the rows of `show stat` for one backend and its servers, or by default for all."""
        text = self._ask(f"show stat {backend_id:d} {BACKENDS_AND_SERVERS} -1")
        return list(csv.DictReader(text.removeprefix("# ").splitlines()))

    def limit(self, address: Address) -> int:
        return number(self._rows_of(address)[address.server], "slim")

    def set_maxconn(self, address: Address, limit: int) -> None:
        """Set a server's limit, or with 0 remove it. Raise `Hold` if that cannot be done.

        With no limit HAProxy releases nobody from the queue, and with roundrobin every later
        request joins it. So the queue is emptied first.
        """

        def has_emptied() -> bool:
            self._set(address, self.process.maxconn)  # each call releases up to 200
            rows = self._rows_of(address)
            return not number(rows[address.server], "qcur") + number(rows[BACKEND], "qcur")

        if not limit and not wait_until(has_emptied, TIMEOUT_SECONDS, poll=0.01):
            raise Hold("requests still queue, so for now it has a limit too large to reach")
        self._set(address, limit)

    def _rows_of(self, address: Address) -> dict[str, Row]:
        rows = {name_of(row): row for row in self.rows(address.backend_id)}
        if address.server not in rows:
            raise Hold(f"HAProxy no longer has {address.key}")
        return rows

    def _set(self, address: Address, limit: int) -> None:
        server = f"{_checked(address.backend)}/{_checked(address.server)}"
        if refusal := self._ask(f"set maxconn server {server} {limit:d}"):
            raise Hold(f"HAProxy refused: {refusal}")

    def _ask(self, command: str) -> str:
        self._connection.sendall(f"{command}\n".encode())
        answer = bytearray(b"\n")
        while not answer.endswith(PROMPT):
            if not (chunk := self._connection.recv(2**16)):
                raise ConnectionError("it closed the connection")
            answer += chunk
        return answer.removesuffix(PROMPT).decode(errors="replace").strip()


@contextmanager
def session(address: str) -> Iterator[Session]:
    """Connect to the stats socket at a path or at HOST:PORT, or raise `Problem`."""
    try:
        with _connect(address) as connection:
            yield Session(connection)
    except (ConnectionError, TimeoutError) as error:
        raise Problem(
            f"cannot use HAProxy's socket {address} ({error.strerror or error}). Is it running, "
            "with `stats socket PATH level admin` in its global section? --socket names another"
        ) from None


def _connect(address: str) -> socket.socket:
    try:
        if tcp := re.fullmatch(r"\[?([^/\[\]]+)\]?:(\d{1,5})", address):
            return socket.create_connection((tcp[1], int(tcp[2])), TIMEOUT_SECONDS)
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(TIMEOUT_SECONDS)
        try:
            connection.connect(address)
        except OSError:
            connection.close()
            raise
        return connection
    except (OSError, OverflowError) as error:
        raise ConnectionError(getattr(error, "strerror", None) or error) from None


def _checked(name: str) -> str:
    if not NAME.fullmatch(name):
        raise Hold(f"{name!r} is not a name that HAProxy allows")
    return name
