"""What the sidecar sees of Apache at one moment."""

from typing import NamedTuple

from reflexes.shedding import Pressure
from sidecar.sockets import Connections


class Observation(NamedTuple):
    """Apache's connections, queues and workers at one moment.

    `pressure` is the part that the shedder needs. `waiting_for_cpu_or_php` counts the requests that
    have a worker, but wait for a core or for a child of PHP-FPM.
    """

    connections: Connections
    pressure: Pressure
    workers_taken: float | None  # None where only the status page can tell
    waiting_for_cpu_or_php: int
