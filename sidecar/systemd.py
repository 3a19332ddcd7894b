"""Whether systemd runs a server, and so is the one to start it again."""

import re
import subprocess
from pathlib import Path

from sidecar.waiting import wait_until

COMMAND_SECONDS = 60
NOTICING_SECONDS = 5  # for systemd to notice that a main process has ended


def unit_of(pid: int) -> str | None:
    """Return the systemd unit whose main process this is, if there is one."""
    unit = re.search(
        r"/(\w[^/\n]*\.service)$", Path(f"/proc/{pid}/cgroup").read_text(), re.MULTILINE
    )
    if not unit or not Path("/run/systemd/system").is_dir():
        return None
    command = ["systemctl", "show", "--property=MainPID", "--value", unit[1]]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=COMMAND_SECONDS)
    return unit[1] if shown.stdout.strip() == str(pid) else None


def restart_if_failed(unit: str) -> bool:
    """Restart a unit that has failed, and return whether it did. A stopped one is left alone."""

    def systemctl(*arguments: str) -> bool:
        command = ["systemctl", "--quiet", *arguments, unit]
        return subprocess.run(command, timeout=COMMAND_SECONDS).returncode == 0

    has_failed = wait_until(lambda: systemctl("is-failed"), NOTICING_SECONDS, poll=0.5)
    return has_failed and systemctl("--no-block", "restart")
