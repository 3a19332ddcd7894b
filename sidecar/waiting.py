"""Waits, all of which end."""

import signal
import time
from collections.abc import Callable

POLL_SECONDS = 0.05


def wait_until(condition: Callable[[], object], seconds: float, poll: float = POLL_SECONDS) -> bool:
    """Poll the condition for at most `seconds`, and return whether it came true."""
    deadline = time.monotonic() + seconds
    while not condition():
        left = deadline - time.monotonic()
        if left <= 0:
            return False
        time.sleep(min(poll, left))
    return True


class Stop:
    """A request to stop, which is heeded only where stopping is safe."""

    requested = False

    def on_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: setattr(self, "requested", True))
        # Suspended, the sidecar would leave its flags as they are for as long.
        signal.signal(signal.SIGTSTP, lambda *_: None)

    def sleep(self, seconds: float) -> bool:
        """Sleep for `seconds`, and return False if a request to stop cut that short."""
        return not wait_until(lambda: self.requested, seconds, poll=5 * POLL_SECONDS)
