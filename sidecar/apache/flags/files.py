"""Flags that Apache heeds at once, with no reload, and that lapse with the sidecar.

A flag is up while there is a file named after it and the present second on Apache's clock. The
sidecar keeps this second's file and the next one's, so however it dies, a flag is down within two.
"""

import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

Flag = Literal["keep-alive-off", "shed", "probe"]

CLOCK_FORMAT = "%Y%m%d%H%M%S"  # of Apache's %{TIME}
RENEWAL_SECONDS = 0.5  # a holder must say so again at least this often


def is_up(folder: Path, flag: Flag) -> str:
    """Return an expression for Apache's config that is true while the flag is up."""
    return f"-f '{folder}/{flag}-%{{TIME}}'"


class FlagFiles:
    """Raises and lowers flags, by creating and deleting their files in one folder.

    A flag is up while any holder wants it up. A holder must repeat `hold` at least every
    RENEWAL_SECONDS, or use `holding`, which does so. Both may be called from any thread.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.clock_skew = 0  # seconds by which Apache's local time is ahead of this process's
        self._holders = defaultdict[Flag, set[str]](set)
        self._files = defaultdict[Flag, set[Path]](set)
        self._lock = threading.Lock()

    def make_folder(self) -> None:
        if not self.folder.is_dir():  # /run is emptied at boot, and by some units at a restart
            self.folder.mkdir(exist_ok=True)
            self.folder.chmod(0o755)

    def clear(self) -> None:
        """Delete the folder with all its flags, including any that a killed sidecar left."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def hold(self, flag: Flag, holder: str, up: bool) -> None:
        """Record whether `holder` wants the flag up, and renew or delete its files to match."""
        with self._lock:
            (self._holders[flag].add if up else self._holders[flag].discard)(holder)
            now = time.time()
            wanted = {self._file(flag, now + ahead) for ahead in (0, 1) if self._holders[flag]}
            for file in wanted - self._files[flag]:
                self.make_folder()
                file.touch()
            for file in self._files[flag] - wanted:
                file.unlink(missing_ok=True)
            self._files[flag] = wanted

    @contextmanager
    def holding(self, flag: Flag, holder: str) -> Iterator[None]:
        """Keep the flag up for as long as the block runs."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(RENEWAL_SECONDS / 2):
                self.hold(flag, holder, up=True)

        self.hold(flag, holder, up=True)
        (renewer := threading.Thread(target=renew, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            renewer.join()
            self.hold(flag, holder, up=False)

    def _file(self, flag: Flag, at: float) -> Path:
        apaches_time = time.gmtime(at + time.localtime(at).tm_gmtoff + self.clock_skew)
        return self.folder / f"{flag}-{time.strftime(CLOCK_FORMAT, apaches_time)}"
