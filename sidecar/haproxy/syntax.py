"""HAProxy's quoting, variables and conditional blocks (its configuration manual, 2.2 to 2.4)."""

import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from sidecar.haproxy.runtime import TIMEOUT_SECONDS

PART = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\#]+"""
WORD_OR_COMMENT = re.compile(rf"(?:{PART})+|#.*")
ESCAPE_OR_VARIABLE = re.compile(r"\\(.)|\$(\w+)|\$\{([\w.]+)(?:-([^}]*?))?(\[\*\])?\}")
BREAK = "\0"  # between the words of a list in a variable

PROXIES = {"defaults", "backend", "listen"}
SECTIONS = PROXIES | {
    *("global", "frontend", "peers", "resolvers", "ring", "program", "cache", "userlist"),
    *("mailers", "http-errors", "log-forward", "fcgi-app", "namespace_list", "crt-store", "traces"),
}

Variables = Mapping[str, str] | None  # None if the socket does not show them


class UnclearConfig(Exception):
    """The sidecar cannot tell how HAProxy reads its config.

    The message never quotes the config or a variable, which may hold secrets.
    """


@dataclass
class _Block:
    """The state of one `.if` block that has not reached its `.endif`."""

    is_taken: bool = False  # the present branch
    is_settled: bool = False  # no later branch can be


def statements(lines: Iterable[str], variables: Variables) -> Iterator[list[str]]:
    """Yield the words of each line that HAProxy heeds."""
    return (words for _, words in numbered(lines, variables))


def numbered(lines: Iterable[str], variables: Variables) -> Iterator[tuple[int, list[str]]]:
    """Yield the same, each with the index of its line."""
    blocks: list[_Block] = []
    for number, line in enumerate(lines):
        keyword, *rest = _words(line, variables) or [""]
        is_heeded = all(block.is_taken for block in blocks)
        if keyword == ".if":
            blocks.append(_Block(is_settled=not is_heeded))
        if keyword in (".if", ".elif", ".else") and blocks:
            block = blocks[-1]
            block.is_taken = not block.is_settled and (
                keyword == ".else" or _holds(rest, variables)
            )
            block.is_settled |= block.is_taken
        elif keyword == ".endif" and blocks:
            blocks.pop()
        elif keyword and is_heeded:
            yield number, [keyword, *rest]


def installed_haproxy() -> str | None:
    """Find HAProxy's binary, which Debian keeps off an ordinary user's path."""
    return shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")


def _shown(variables: Variables) -> Mapping[str, str]:
    if variables is None:
        raise UnclearConfig("it has variables, which this socket does not show")
    return variables


def _words(line: str, variables: Variables) -> list[str]:
    def expanded(found: re.Match[str]) -> str:
        escaped, bare, braced, default, is_list = found.groups()
        if escaped:
            return escaped
        value = _shown(variables).get(bare or braced, default or "")
        return BREAK.join(value.split()) if is_list else value

    def unquoted(found: re.Match[str]) -> str:
        part = found[0]
        if part[0] == '"':
            return ESCAPE_OR_VARIABLE.sub(expanded, part[1:-1])
        return part[1:-1] if part[0] == "'" else part.removeprefix("\\")

    quoted = (word for word in WORD_OR_COMMENT.findall(line) if word[0] != "#")
    return [word for text in quoted for word in re.sub(PART, unquoted, text).split(BREAK)]


def _holds(condition: list[str], variables: Variables) -> bool:
    """Have HAProxy evaluate a condition. It gets no variables, which could make it run anything."""

    def is_defined(found: re.Match[str]) -> str:
        return str(int(found[1] in _shown(variables)))

    text = re.sub(r"defined\((\w*)\)", is_defined, " ".join(condition)).strip()
    if not text:
        return False
    if program := installed_haproxy():
        command = [program, "-cc", re.sub(r"""['"\\#]""", r"\\\g<0>", text)]
        try:
            done = subprocess.run(command, env={}, capture_output=True, timeout=TIMEOUT_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            pass
        else:
            if done.returncode in (0, 1) and not done.stderr:
                return done.returncode == 0
    raise UnclearConfig("`haproxy -cc` cannot judge one of its `.if` lines")
