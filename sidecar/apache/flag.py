"""The flag that turns keep-alive off at once, with no reload."""

import hashlib
import os
import subprocess
import threading
from pathlib import Path

from sidecar.apache.config import Config
from sidecar.apache.owned import MEANINGFUL_TO_APACHE


def _places(config: Config) -> list[Path]:
    """Where the flag may be: beside the pid file or, if the workers cannot look there, in /run."""
    server = hashlib.sha256(os.fsencode(config.pid_file)).hexdigest()[:8]
    folders = [config.pid_file.parent, Path("/run")]
    paths = [folder / f"trimtab-{server}-keep-alive-off" for folder in folders]
    return [path for path in paths if not MEANINGFUL_TO_APACHE.search(str(path))]


def choose_place(config: Config) -> Path | None:
    for path in _places(config):
        if os.access(path.parent, os.W_OK) and _workers_see(config, f"{path.parent}/."):
            return path if _workers_see(config, f"/proc/{os.getpid()}/stat") else None
    return None


def _workers_see(config: Config, path: str) -> bool:
    if os.geteuid() != 0:
        return True  # then the workers run as this user too
    command = ["test", "-e", path]
    return not subprocess.call(command, user=config.user, group=config.group, extra_groups=[])


class Flag:
    """A link to the /proc entry of one of this process's threads.

    It leads nowhere from the moment that the sidecar dies, however it dies. The entry of the
    process itself would outlast it as a zombie, and come back when its id is used again.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._holders: set[str] = set()
        self._lock = threading.Lock()
        anchor = threading.Thread(target=threading.Event().wait, daemon=True)
        anchor.start()
        self._target = f"/proc/{os.getpid()}/task/{anchor.native_id}/stat"
        path.unlink(missing_ok=True)

    def hold(self, holder: str, up: bool) -> None:
        """The flag is up while anyone holds it up."""
        with self._lock:
            (self._holders.add if up else self._holders.discard)(holder)
            if not self._holders:
                self.path.unlink(missing_ok=True)
            elif not self.path.is_symlink():
                self.path.symlink_to(self._target)
