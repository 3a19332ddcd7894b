"""Whether systemd runs a server, and so is the one to start it again."""

import re
import subprocess
from pathlib import Path

COMMAND_SECONDS = 60


def unit_of(pid: int) -> str | None:
    """The unit whose main process this is."""
    unit = re.search(
        r"/(\w[^/\n]*\.service)$", Path(f"/proc/{pid}/cgroup").read_text(), re.MULTILINE
    )
    if not unit or not Path("/run/systemd/system").is_dir():
        return None
    command = ["systemctl", "show", "--property=MainPID", "--value", unit[1]]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=COMMAND_SECONDS)
    return unit[1] if shown.stdout.strip() == str(pid) else None
