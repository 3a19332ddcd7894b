"""Chooses the folder for the flag files."""

import os
import subprocess
from pathlib import Path

from sidecar.apache.server.config import Config
from sidecar.apache.server.managed_config import MEANINGFUL_TO_APACHE, ManagedConfig
from sidecar.names import digest


def choose_folder(config: Config, managed: ManagedConfig, in_use: Path | None) -> Path | None:
    """Return a folder that only this user can write to and Apache's workers can see, or None.

    It lies beside the pid file, or else in /run, or beside the config. The one `in_use` comes
    first, as a sidecar in a sandbox has fewer choices than one in a shell.
    """
    name = f"trimtab-{digest(str(config.pid_file))}"
    parents = [config.pid_file.parent.resolve(), Path("/run"), managed.folder.parent]
    for parent in sorted(parents, key=lambda parent: parent / name != in_use):
        is_usable = os.access(parent, os.W_OK) and not MEANINGFUL_TO_APACHE.search(str(parent))
        if is_usable and _is_ours_alone(parent) and _workers_see(config, parent):
            return parent / name
    return None


def _is_ours_alone(folder: Path) -> bool:
    """Return whether other users are kept from writing there, and so from raising flags."""
    stat = folder.stat()
    return stat.st_uid in (0, os.geteuid()) and not stat.st_mode & 0o002


def _workers_see(config: Config, folder: Path) -> bool:
    if os.geteuid() != 0:
        return True  # then the workers run as this user too
    command = ["test", "-e", f"{folder}/."]
    return not subprocess.call(command, user=config.user, group=config.group, extra_groups=[])
