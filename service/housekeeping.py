"""Work in the background: retention, and deletions that a restart cut short."""

import logging
import threading
from itertools import chain

from service.metrics import Metrics
from service.storage import trimming
from service.storage.database import FAILURES, Database, cause_of

log = logging.getLogger(__name__)

LONGEST_REST = 3600.0  # seconds between rounds
BREATH = 0.005  # seconds between transactions, in which decisions are committed


class Housekeeper:
    def __init__(self, database: Database, metrics: Metrics, retention: float | None) -> None:
        self._database, self._metrics, self._retention = database, metrics, retention
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="housekeeping", daemon=True)
        self.start = self._thread.start

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def follow(self, steps: trimming.Steps) -> None:
        for _ in steps:
            if self._stop.wait(BREATH):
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
                self.follow(steps)
            except FAILURES as failure:
                self._metrics.housekeeping_failures.inc()
                log.error("housekeeping failed, and will be tried again: %s", cause_of(failure))
            if self._stop.wait(rest):
                return
