"""Work in the background: retention, and deletions that a restart cut short."""

import logging
import threading
from itertools import chain

from service.metrics import Metrics
from service.storage import trimming
from service.storage.database import FAILURES, Database, cause_of

log = logging.getLogger(__name__)

LONGEST_REST = 3600.0  # seconds between rounds
PAUSE_BETWEEN_STEPS = 0.005  # seconds between transactions, in which decisions are committed


class Housekeeper:
    """A thread that cuts logs to the retention, and finishes deleting removed controllers.

    It works in short transactions, so that decisions are not held up. A round in which the database
    fails is counted and logged, and the next round tries again.
    """

    def __init__(self, database: Database, metrics: Metrics, retention: float | None) -> None:
        self._database, self._metrics, self._retention = database, metrics, retention
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="housekeeping", daemon=True)
        self.start = self._thread.start

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def run_steps(self, steps: trimming.Steps) -> None:
        """Run the steps with a pause after each, until they end or the service stops."""
        for _ in steps:
            if self._stop.wait(PAUSE_BETWEEN_STEPS):
                return

    def _run(self) -> None:
        rest = LONGEST_REST
        if self._retention:
            rest = min(rest, self._retention / trimming.CHECKPOINTS_PER_RETENTION)
        while True:
            steps = trimming.finish_purges(self._database)
            if self._retention:
                steps = chain(steps, trimming.apply_retention(self._database, self._retention))
            try:
                self.run_steps(steps)
            except FAILURES as failure:
                self._metrics.housekeeping_failures.inc()
                log.error("housekeeping failed, and will be tried again: %s", cause_of(failure))
            if self._stop.wait(rest):
                return
