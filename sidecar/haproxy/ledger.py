"""Which limits are the sidecar's, and what the operator's own were. It outlives the sidecar."""

import fcntl
import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from sidecar.errors import Problem
from sidecar.files import write_atomically

FORMAT = 1


class Entry(NamedTuple):
    process: str
    own: int  # 0 is no limit
    tuned: int
    earlier: int  # what is still in force, if the sidecar died before it could set `tuned`

    def explains(self, process: str, limit: int) -> bool:
        """If not, HAProxy has reloaded or someone has set the limit, and so it is theirs."""
        return process == self.process and limit in (self.tuned, self.earlier)


class Ledger:
    def __init__(self, socket: str, path: Path | None) -> None:
        self.path = path or _usual_path(socket)
        self.entries = self._read()  # by "backend/server"

    def own(self, key: str, process: str, limit: int) -> int:
        entry = self.entries.get(key)
        return entry.own if entry and entry.explains(process, limit) else limit

    def lock(self) -> None:
        """Until this process ends."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        held = os.open(f"{self.path}.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Problem("another sidecar is tuning this HAProxy; stop that one first") from None
        self.entries = self._read()

    def save(self) -> None:
        if self.entries:
            servers = {key: entry._asdict() for key, entry in self.entries.items()}
            write_atomically(self.path, json.dumps({"format": FORMAT, "servers": servers}).encode())
        else:
            self.path.unlink(missing_ok=True)

    def _read(self) -> dict[str, Entry]:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["format"] == FORMAT:
                return {key: Entry(**entry) for key, entry in stored["servers"].items()}
        except FileNotFoundError:
            return {}
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise Problem(
            f"{self.path} is not a state file that this release can read. Reload HAProxy, which "
            "puts your own limits back, and delete the file"
        )


def _usual_path(socket: str) -> Path:
    """Not beside the socket, where HAProxy's own user could tamper with it."""
    folder = Path("/run/trimtab") if os.geteuid() == 0 else Path.home() / ".local/state/trimtab"
    place = Path(socket).resolve() if Path(socket).exists() else socket
    return folder / f"haproxy-{hashlib.sha256(str(place).encode()).hexdigest()[:12]}.json"
