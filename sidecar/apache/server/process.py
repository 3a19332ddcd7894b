"""Finds Apache's parent process, and runs its binary just as it was run."""

import getopt
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from sidecar import priority, processes, programs, systemd
from sidecar.apache.server.config import Config
from sidecar.errors import Problem, quoting
from sidecar.sockets import Listener
from sidecar.usage import ProcessFamily

HTTPD_OPTIONS = "C:c:D:d:E:e:f:k:vVlLtTSMhX"
# The options that decide which configuration Apache reads.
CONFIG_OPTIONS = ("-C", "-c", "-D", "-d", "-f")
DUMPS = ("DUMP_CONFIG", "DUMP_INCLUDES", "DUMP_RUN_CFG", "DUMP_MODULES")


class NotRunning(Problem):
    """No running Apache was found."""


class Httpd:
    """Apache's parent process, with the binary, arguments and environment that started it."""

    def __init__(self, parent: psutil.Process) -> None:
        self.parent = parent
        self.binary = parent.exe()
        self._started_with = parent.cmdline()[1:]
        # It holds the variables that Debian's apache2ctl supplies, and the config needs.
        self._environment = parent.environ()
        folder = self._environment.get("PWD", "/")
        self._folder = Path(folder if Path(folder).is_dir() else "/")
        options, _ = getopt.getopt(self._started_with, HTTPD_OPTIONS)
        self._arguments = [word for pair in options if pair[0] in CONFIG_OPTIONS for word in pair]
        self.config_path = self._config_path(dict(options))
        self._unit = systemd.unit_of(parent.pid)

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [self.binary, *self._arguments, *arguments]
        return programs.run(command, self.binary, self._environment, self._folder)

    def read_config(self) -> Config:
        """Read the config that is on disk, which Apache may not have loaded yet."""
        mod_info = self.module("mod_info.so")
        load = ["-C", f'LoadModule info_module "{mod_info}"'] if mod_info else []
        dump = self.run("-t", *load, *(f"-D{name}" for name in DUMPS))
        if dump.returncode:
            raise Problem(quoting("Apache's config test fails", dump.stderr))
        if "# In file:" not in dump.stdout:
            raise Problem(
                "mod_info.so must be installed (it need not be enabled) to read the config"
            )
        return Config.parse(dump.stdout)

    @property
    def alive(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            return self.parent.is_running() and self.parent.status() != psutil.STATUS_ZOMBIE
        return False

    def listeners(self) -> list[Listener]:
        sockets = self.parent.net_connections("tcp")
        return sorted({Listener(s.family, *s.laddr) for s in sockets if s.status == "LISTEN"})

    def family(self) -> ProcessFamily:
        """List the workers and helpers. This is slow, as it looks at every process."""
        family = ProcessFamily(self.parent, [], [])
        with suppress(psutil.NoSuchProcess):
            name = self.parent.name()
            for process in self.parent.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    (family.workers if process.name() == name else family.helpers).append(process)
        return family

    def workers(self) -> list[psutil.Process]:
        return self.family().workers

    def module(self, name: str) -> Path | None:
        """Return the path of a module's file, if it lies beside those that Apache has loaded."""
        maps = Path(f"/proc/{self.parent.pid}/maps").read_text(errors="surrogateescape")
        folders = sorted(set(re.findall(r" (/.*)/mod_\w+\.so", maps)))
        return next((Path(f, name) for f in folders if Path(f, name).is_file()), None)

    def start_again(self) -> None:
        # Children that outlive their parent would keep the port.
        for process in psutil.process_iter(["exe"]):
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if (
                    process.info["exe"] == self.binary
                    and os.getpgid(process.pid) == self.parent.pid
                ):
                    process.terminate()
        by_systemd = ["systemctl", "restart", self._unit] if self._unit else None
        with priority.as_usual():
            subprocess.Popen(
                by_systemd or [self.binary, *self._started_with],
                env=None if by_systemd else self._environment,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def _config_path(self, options: dict[str, str]) -> Path:
        if Path(options.get("-f", "")).is_absolute():
            return Path(options["-f"])
        built_in = dict(re.findall(r'-D (\w+)="(.*)"', self.run("-V").stdout))
        root = options.get("-d") or built_in.get("HTTPD_ROOT", "")
        return self._folder / root / (options.get("-f") or built_in.get("SERVER_CONFIG_FILE", ""))


def running(config: Path | None) -> tuple[list[Httpd], set[str]]:
    """Return this user's running servers, and the names of other users who run one.

    With `config`, only the servers that read that file are returned.

    Only this user's servers count: anyone can start a process named apache2, and the sidecar would
    run its binary.
    """
    named = {
        process.pid: process
        for process in psutil.process_iter(["name", "exe", "ppid", "uids", "username", "status"])
        if re.fullmatch(
            processes.APACHE, Path(process.info["exe"] or process.info["name"] or "").name
        )
        and process.info["status"] != psutil.STATUS_ZOMBIE
    }
    servers, other_users = [], set()
    for process in named.values():
        if process.info["ppid"] in named:
            continue
        if process.info["uids"].effective != os.geteuid():
            other_users.add(process.info["username"])
            continue
        with suppress(psutil.Error, OSError, getopt.GetoptError):
            server = Httpd(process)
            # A server in a container has a config of the same name, but not the same file.
            its_own = Path(f"/proc/{process.pid}/root{server.config_path}")
            if its_own.samefile(config or server.config_path) and server.listeners():
                servers.append(server)
    return servers, other_users


def find(config: Path | None) -> Httpd:
    """Return the one running server, or the one that reads `config`, or raise `Problem`."""
    servers, other_users = running(config)
    if len({server.config_path for server in servers}) > 1 and not config:
        paths = ", ".join(sorted(str(server.config_path) for server in servers))
        raise Problem(f"several Apache servers are running; choose one with --config: {paths}")
    if servers:
        return min(servers, key=lambda server: server.parent.create_time())
    missing = f"no running Apache reads {config}" if config else "no running Apache was found"
    if other_users:
        user = min(other_users)
        raise Problem(
            f"{missing} under this user, and the sidecar lacks the rights of {user}, who runs one: "
            f"run it with sudo -u {user}"
        )
    raise NotRunning(f"{missing}; start Apache first")


def started_at(process: psutil.Process) -> float:
    """Return when a process started, on the wall clock.

    psutil's own figure can be a second out, as it rounds the boot time.
    """
    since_boot = process.create_time() - psutil.boot_time()
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + since_boot
