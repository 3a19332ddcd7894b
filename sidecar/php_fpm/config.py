"""What PHP-FPM makes of a config, by its own account: `php-fpm -tt`.

That account holds the secrets in `env[]`, so no part of it is ever shown.
"""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sidecar import programs
from sidecar.errors import Problem
from sidecar.php_fpm.config_files import ConfigFiles, Line
from sidecar.php_fpm.master import Master

# The account is left out under a higher log level, and is copied into the error log.
FOR_THE_ACCOUNT = ["[global]", "log_level = notice", "error_log = /dev/null", "log_limit = 65536"]
ENTRY = re.compile(r"(?m)^\[[^]\n]*\] NOTICE: (?:\[(.*)\]|\t(\S+) = (.*))$")
UNDEFINED = "undefined"


class Pool(NamedTuple):
    """One pool's settings as the config has them. `limit` is its pm.max_children."""

    name: str
    listen: str
    manager: str
    limit: int
    start: int  # these three are for a dynamic pool
    min_spare: int
    max_spare: int
    access_log: str | None
    access_format: str
    timeout: int  # seconds after which the master ends a request; 0 for never


@dataclass(frozen=True)
class Config:
    """Every setting as PHP-FPM resolves it, by section and key. The values may hold secrets."""

    sections: dict[str, dict[str, str]] = field(repr=False)

    @property
    def most_processes(self) -> int:
        """The limit on the children of all pools together (process.max), or 0 if there is none."""
        return int(self.sections["global"]["process.max"])

    @property
    def pools(self) -> dict[str, Pool]:
        return {name: _pool(name, each) for name, each in self.sections.items() if name != "global"}

    def entries(self) -> set[tuple[str, str, str]]:
        return {(name, *entry) for name, each in self.sections.items() for entry in each.items()}


class Build(NamedTuple):
    """The PHP version of a master's binary, and the ini files that it reads."""

    version: str
    ini_files: list[Path]  # with the folder in which it looks for more


def read(master: Master, files: ConfigFiles, lines: Sequence[Line]) -> Config:
    """Have PHP-FPM parse these lines. Raise `Problem` if a master would die of them."""
    result = _test(master, files, lines, "-tt", FOR_THE_ACCOUNT)
    sections: dict[str, dict[str, str]] = {}
    section: dict[str, str] = {}
    for name, key, value in ENTRY.findall(result.stderr):
        if key:
            section[key] = value
        else:
            section = sections.setdefault(name, {})
    if "global" not in sections:
        raise Problem(f"`{master.binary} -tt` does not print the config in a known form")
    return Config(sections)


def check_startable(master: Master, files: ConfigFiles, config: Config) -> None:
    """Raise `Problem` if the master could not start again with the operator's config.

    This test opens the real error log. It adds a line there, but unlike `-tt` no secret.
    """
    _test(master, files, files.lines, "-t", [])
    pid_file = config.sections["global"]["pid"]
    if pid_file != UNDEFINED and not master.sees(Path(pid_file).parent).is_dir():
        raise Problem(f"the folder of {pid_file} has gone, so a reload would kill PHP-FPM")


def _test(
    master: Master, files: ConfigFiles, lines: Sequence[Line], flag: str, last_lines: list[str]
) -> subprocess.CompletedProcess[str]:
    text = "\n".join([*(line.text for line in lines), *last_lines, ""])
    prefix = ["--prefix", str(files.prefix)] if files.prefix else []
    with os.fdopen(os.memfd_create("php-fpm.conf"), "wb") as memory:
        memory.write(os.fsencode(text))
        memory.flush()
        config = f"/proc/self/fd/{memory.fileno()}"
        arguments = [flag, "--allow-to-run-as-root", "--fpm-config", config, *prefix]
        result = _run(master, arguments, files.variables, [memory.fileno()])
    if result.returncode:
        raise Problem(_refusal(master, result.stderr, lines))
    return result


def build_of(master: Master) -> Build:
    info = _run(master, ["-i"], master.variables(["PHPRC", "PHP_INI_SCAN_DIR"]), []).stdout
    version = re.search(r"PHP Version => (\d+\.\d+)", info)
    listed = re.findall(r"(?m)(?:Loaded Configuration File => |parsed => |^)(/.*\.ini),?$", info)
    folders = re.findall(r"(?m)^Scan this dir for additional .ini files => (/[^:\n]*)", info)
    paths = [Path(name) for name in listed + folders]
    return Build(version[1] if version else "unknown", [path for path in paths if path.exists()])


def _run(
    master: Master, arguments: list[str], variables: dict[str, str], descriptors: list[int]
) -> subprocess.CompletedProcess[str]:
    # After an upgrade, the link is the only way to the binary that is running.
    binary = master.binary if master.binary.exists() else f"/proc/{master.pid}/exe"
    command, environment = (binary, *arguments), os.environ | variables
    return programs.run(command, master.binary, environment, master.folder, descriptors)


def _refusal(master: Master, output: str, lines: Sequence[Line]) -> str:
    """Say why PHP-FPM refused its config, without repeating any secret.

    Its messages about a line may quote that line. Those about a pool only name settings.
    """
    where = ""
    if (at := re.search(r"ERROR: \[/proc/self/fd/\d+:(\d+)\]", output)) and int(at[1]) <= len(
        lines
    ):
        _, file, number = lines[int(at[1]) - 1]
        where = f" at line {number} of {file}"
    elif about_pool := re.search(
        r"(?:ERROR|ALERT): (\[pool .*|failed to open (?:access |error_)log.*)", output
    ):
        where = f" ({about_pool[1]})"
    command = f"{master.binary} --test --fpm-config {master.config}"
    return f"PHP-FPM refuses its config{where}, and a reload would kill it; see `{command}`"


def _pool(name: str, entries: dict[str, str]) -> Pool:
    numbers = ("max_children", "start_servers", "min_spare_servers", "max_spare_servers")
    limit, start, min_spare, max_spare = (int(entries[f"pm.{key}"]) for key in numbers)
    log = entries["access.log"] if entries["access.log"] not in (UNDEFINED, "") else None
    listen, manager, form = entries["listen"], entries["pm"], entries["access.format"]
    timeout = int(entries["request_terminate_timeout"].removesuffix("s"))
    return Pool(name, listen, manager, limit, start, min_spare, max_spare, log, form, timeout)
