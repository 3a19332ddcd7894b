"""When to turn keep-alive off: while idle connections hold workers that others wait for."""

from dataclasses import dataclass

# Shares of the workers. The gap keeps the guard from flapping at every look.
ON_ABOVE = 0.9
OFF_BELOW = 0.75
# Below this share of idle connections the workers are really busy, and keep-alive is not why.
IDLE_SHARE = 0.25
# The guard hides the saturation that it prevents: while it is on, connections that would have been
# kept are not. It holds about this share of the workers, so as much is added for that time, and the
# policy goes on to cure the cause.
HIDDEN_SATURATION = OFF_BELOW


def is_held_by_idlers(held: int, idle: int) -> bool:
    return idle > 0 and idle >= IDLE_SHARE * held


@dataclass
class Guard:
    """Decides whether keep-alive should be off, which it is while `on` is true.

    After each look at the server:

        on = (full or queueing) and idle >= IDLE_SHARE * held
        full = held + queued >= share * workers

    The share is ON_ABOVE to turn on, and OFF_BELOW to stay on. `queueing` means that connections
    were queued at two looks in a row.
    """

    on: bool = False
    _was_queueing: bool = False

    def look(self, held: int, idle: int, queued: int, workers: int) -> None:
        """Update `on` from the present connections.

        Workers have `held` of them, of which `idle` are only kept alive. `queued` more wait.
        """
        # A queue that lasts means that the pool is all taken, even if it has yet to grow.
        queueing, self._was_queueing = self._was_queueing and queued > 0, queued > 0
        full = held + queued >= (OFF_BELOW if self.on else ON_ABOVE) * workers
        self.on = (full or queueing) and is_held_by_idlers(held, idle)
