"""PHP-FPM's config files as one text, with the place among them for the sidecar's own."""

import glob
import os
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sidecar.errors import Problem
from sidecar.php_fpm.master import Master

# Includes load in the order of their bytes, and the tilde follows every letter.
OVERRIDE_NAME = "zz~trimtab.conf"
DEEPEST = 5  # files within files, as PHP-FPM allows
INCLUDE = re.compile(r"include\s*=\s*(\"[^\"]*\"|'[^']*'|[^;]*).*")
SECTION = re.compile(r"\[([^]]*)\]")
LIMIT = re.compile(r"pm\.max_children\s*=", re.IGNORECASE)
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class Line(NamedTuple):
    """One line of the config, with the file and the line number that it came from."""

    text: str
    file: Path
    number: int


@dataclass
class ConfigFiles:
    """The operator's config as one list of lines, with every include expanded.

    Comments and the sidecar's own file are left out. `override` is where that file would go.
    """

    lines: list[Line] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    prefix: Path | None = None  # where relative includes start, if there are any
    override: Path | None = None  # in the last include that would take it
    override_at: int = 0  # among the lines

    @classmethod
    def of(cls, master: Master) -> "ConfigFiles":
        files = cls()
        files._add(master.config, master, depth=1)
        return files

    @property
    def texts(self) -> list[str]:
        return [line.text for line in self.lines]

    @cached_property
    def limit_files(self) -> dict[str, Path]:
        """The last file that sets pm.max_children, by the pool's name in lower case."""
        files, pool = {}, ""
        for line in self.lines:
            if section := SECTION.match(line.text):
                pool = self._expanded(section[1]).lower()
            elif LIMIT.match(line.text):
                files[pool] = line.file
        return files

    def with_override(self, text: str) -> list[Line]:
        """Return the lines that the master would read if the sidecar's file held `text`."""
        path, at = self.override or Path(OVERRIDE_NAME), self.override_at
        ours = [Line(line, path, number) for number, line in enumerate(text.splitlines(), 1)]
        return [*self.lines[:at], *ours, *self.lines[at:]]

    def _add(self, path: Path, master: Master, depth: int) -> None:
        if depth > DEEPEST:
            raise Problem(f"{path} is included too deeply, or includes itself")
        self.paths.append(path)
        for number, raw in enumerate(path.read_bytes().split(b"\n"), 1):
            text = os.fsdecode(raw.strip())
            if not text or text.startswith(";"):
                continue
            unknown = {name for name, _ in VARIABLE.findall(text)} - self.variables.keys()
            if unknown:
                ours = {name: os.environ[name] for name in unknown & os.environ.keys()}
                self.variables |= ours | master.variables(unknown)
            if include := INCLUDE.fullmatch(text):
                self._include(self._pattern(include[1], master), master, depth)
            else:
                self.lines.append(Line(text, path, number))

    def _include(self, pattern: Path, master: Master, depth: int) -> None:
        paths = set(_matches(pattern))
        if not glob.has_magic(str(pattern.parent)) and fnmatchcase(OVERRIDE_NAME, pattern.name):
            paths |= {pattern.with_name(OVERRIDE_NAME)} if pattern.parent.is_dir() else set()
        for path in sorted(paths, key=os.fsencode):
            if path.name == OVERRIDE_NAME:
                self.override, self.override_at = path, len(self.lines)
            elif not path.is_dir():
                self._add(path, master, depth + 1)

    def _expanded(self, value: str) -> str:
        bare = value.strip().strip("\"'")
        return VARIABLE.sub(lambda v: self.variables.get(v[1], v[2] or ""), bare)

    def _pattern(self, value: str, master: Master) -> Path:
        pattern = Path(self._expanded(value))
        if pattern.is_absolute():
            return pattern
        # The prefix is built in, or was an argument. The config or the binary lies under it.
        candidates = (*master.config.parents, master.binary.parent.parent)
        holding = (each for each in candidates if (each / pattern).parent.is_dir())
        self.prefix = self.prefix or next(holding, None)
        return (self.prefix or candidates[-1]) / pattern


def _matches(pattern: Path) -> list[Path]:
    # Path.glob would also match hidden files.
    return [Path(name) for name in glob.glob(str(pattern))]  # noqa: PTH207
