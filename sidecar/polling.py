"""A thread that looks at a server several times a second, whatever the service is doing."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

CALM_INTERVAL = 0.3  # seconds between looks, while no reflex is near to acting
# Where a look takes long it looks less often, so as to use at most this share of a core: usually,
# and while a queue stands.
CPU_SHARE, CPU_SHARE_IN_TROUBLE = 0.005, 0.05
LOOKS_PER_PERIOD = 3  # but never fewer: a period with no look has no reading


class PollingThread:
    """Calls `look` again and again in a thread, until `stop`. Creating one waits for the first.

    `look` gets the seconds since the last look. `interval` gets the CPU seconds that a look took,
    and returns the wait before the next. `stand_down` is called after a look that fails, and at the
    end.
    """

    def __init__(
        self,
        look: Callable[[float], None],
        interval: Callable[[float], float],
        stand_down: Callable[[], None],
    ) -> None:
        self._look, self._interval, self._stand_down = look, interval, stand_down
        self._has_looked, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        self._has_looked.wait()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._stand_down()

    def _run(self) -> None:
        interval, looked_at, failing = 0.0, time.monotonic(), False
        while not self._stopping.wait(interval):
            cpu, earlier, looked_at = time.thread_time(), looked_at, time.monotonic()
            try:
                self._look(looked_at - earlier)
                failing = False
            except Exception as error:
                # Reflexes that cannot see must not act, and must be back when they can.
                self._stand_down()
                if not failing:
                    log.warning("the reflexes are not working: %r", error)
                failing = True
            finally:
                self._has_looked.set()
            interval = self._interval(time.thread_time() - cpu)
