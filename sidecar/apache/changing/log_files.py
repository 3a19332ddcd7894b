"""Finds a log that Apache could not open again. The config test does not look for that."""

import os
import shutil

from sidecar.apache.server.config import Config

LOGS = ("errorlog", "customlog", "transferlog", "globallog")


def unopenable_log(config: Config, pid: int) -> str | None:
    """Return a log file or log program that would kill Apache at its next reload, if any."""
    for target in (d.value for d in config.directives if d.name in LOGS):
        if target.startswith("|"):
            program = next(iter(target.lstrip("|$").split()), "")
            if not shutil.which(config.server_root / program) and not shutil.which(program):
                return program
        elif not target.startswith(("syslog", "journald")):
            path = config.server_root / target
            written = path if path.exists() else path.resolve().parent
            # Through Apache's own mounts: in a sandbox, the sidecar's may be read-only.
            if path.is_dir() or not os.access(f"/proc/{pid}/root{written.resolve()}", os.W_OK):
                return str(path)
    return None
