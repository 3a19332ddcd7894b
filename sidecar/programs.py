"""Runs a server's own binary to ask it something, such as how it reads its config."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from sidecar.errors import Problem

COMMAND_SECONDS = 60  # a config with thousands of virtual hosts takes a while to read


def run(
    command: Sequence[str | Path],
    name: str | Path,
    environment: Mapping[str, str],
    folder: Path,
    descriptors: Sequence[int] = (),
) -> subprocess.CompletedProcess[str]:
    """Run the command to its end and capture its output, whatever its exit code.

    If it takes too long, raise a `Problem` that calls the program `name`.
    """
    try:
        return subprocess.run(
            command,
            env=environment,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="surrogateescape",
            pass_fds=descriptors,
            timeout=COMMAND_SECONDS,
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
        )
    except subprocess.TimeoutExpired:
        raise Problem(f"{name} did not finish in {COMMAND_SECONDS} s") from None
