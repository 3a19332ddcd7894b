"""One PHP-FPM, from one load of its config to the next."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sidecar import backlogs, processes
from sidecar.backlogs import Backlog
from sidecar.errors import Hold, Problem
from sidecar.php_fpm import config, scoreboard
from sidecar.php_fpm.config import Build, Config
from sidecar.php_fpm.config_files import ConfigFiles
from sidecar.php_fpm.ledger import Ledger
from sidecar.php_fpm.master import Master
from sidecar.php_fpm.scoreboard import Scoreboard
from sidecar.waiting import wait_until

SETTLING_SECONDS = 5.0  # for a master that has its title to open its sockets and fork
CLOCK_GRAIN = 1.1  # seconds: a board notes its time rounded down, and from a coarse clock


class OperatorConfig(NamedTuple):
    """The operator's config, as it was when the sidecar read it."""

    files: ConfigFiles
    config: Config
    build: Build

    @classmethod
    def of(cls, master: Master) -> "OperatorConfig":
        files = ConfigFiles.of(master)
        return cls(files, config.read(master, files, files.lines), config.build_of(master))


@dataclass(frozen=True)
class Pool:
    """A running pool: its settings in the config, its scoreboard and its listening socket."""

    written: config.Pool
    board: Scoreboard
    socket: Backlog  # as it was at the load
    own: int  # the operator's limit

    @property
    def name(self) -> str:
        return self.written.name

    @property
    def limit(self) -> int:
        return self.board.limit


class Server:
    """One master with its pools, matched to the config. A reload makes a new `Server` necessary."""

    def __init__(
        self, master: Master, ledger: Ledger, source: OperatorConfig | None = None
    ) -> None:
        """Pass `source` after a reload by the sidecar, which leaves that config as it was."""
        self.master, self.ledger = master, ledger
        wait_until(lambda: processes.state(master.pid) in "SZ", SETTLING_SECONDS, poll=0.01)
        self.boards = scoreboard.boards_of(master.pid)
        if not self.boards or not wait_until(self._are_children_seen, SETTLING_SECONDS):
            raise Problem(f"the scoreboard of PHP-FPM with pid {master.pid} has an unknown layout")
        self.source = source or OperatorConfig.of(master)
        self.pools, self._mismatch = self._match()
        self._edited = None if source else self._newer(self.source.files.paths)

    @property
    def is_current(self) -> bool:
        return self.boards[0].is_current

    @property
    def is_replaced(self) -> bool:
        """Whether the old master has gone. It keeps its title a little past `is_current`."""
        return self.boards[0].is_replaced

    def check_unedited(self) -> None:
        """Raise `Hold` if a reload would load an edit or an upgrade, which may be unfinished."""
        if not self.master.binary.exists():
            raise Hold("PHP-FPM has been upgraded since it started; restart it yourself")
        then, now = self.source.files, ConfigFiles.of(self.master)
        edited = self._edited or self._newer(self.source.build.ini_files)
        if (now.texts, now.override) != (then.texts, then.override):
            lines = set(now.lines) ^ set(then.lines)
            edited = min((line.file for line in lines), default=self.master.config)
        if fault := f"{edited} has changed since PHP-FPM loaded it" if edited else self._mismatch:
            raise Hold(f"{fault}, and a reload would publish that; reload PHP-FPM yourself")

    def _are_children_seen(self) -> bool:
        """Return whether any pool that must have children shows one.

        One is enough, as `process.max` may leave some pools with none.
        """
        never_empty = [board for board in self.boards if not board.is_on_demand]
        return not never_empty or any(board.read().children for board in never_empty)

    def _newer(self, paths: list[Path]) -> Path | None:
        loaded_by = self.boards[0].loaded_at + CLOCK_GRAIN
        return next((p for p in paths if not p.exists() or p.stat().st_mtime > loaded_by), None)

    def _match(self) -> tuple[dict[str, Pool], str | None]:
        """Return the pools that are both written and running, and the first way the two differ."""
        held = processes.sockets(self.master.pid)
        sockets = [each for each in backlogs.every() if each.inode in held]
        boards, set_by_us = list(self.boards), self.ledger.refresh().limits
        pools, faults = {}, []
        for name, written in self.source.config.pools.items():
            board, socket = _take_board(boards, name), _socket_at(written.listen, sockets)
            if not board or not socket:
                faults.append(f"the pool {name} does not run as the config describes it")
                continue
            is_explained = board.limit in (written.limit, *set_by_us.get(name, ()))
            if not is_explained:
                faults.append(
                    f"the config gives {name} {written.limit} children, not {board.limit}"
                )
            pools[name] = Pool(
                written, board, socket, written.limit if is_explained else board.limit
            )
        for name, entries in self.source.config.sections.items():
            if entries.get("pm.status_listen", config.UNDEFINED) != config.UNDEFINED:
                _take_board(boards, f"{name}_status")
        faults += [
            f"the pool {b.name.decode(errors='replace')} is not in the config" for b in boards
        ]
        return pools, next(iter(faults), None)


def _take_board(boards: list[Scoreboard], pool: str) -> Scoreboard | None:
    name = pool.encode(errors="surrogateescape")[: scoreboard.LONGEST_NAME]
    board = next((each for each in boards if each.name == name), None)
    if board:
        boards.remove(board)
    return board


def _socket_at(listen: str, sockets: list[Backlog]) -> Backlog | None:
    if listen.startswith("/"):
        return next((each for each in sockets if Path(each.address) == Path(listen)), None)
    host, _, port = listen.rpartition(":")
    on_port = [each for each in sockets if str(each.port) == port.lstrip("0")]
    at_address = [each for each in on_port if each.address == host.strip("[]")]
    return next(iter(at_address or on_port), None)
