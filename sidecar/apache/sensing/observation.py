"""What the sidecar sees of Apache at one moment."""

from typing import NamedTuple

from reflexes.shedding import Pressure
from sidecar.sockets import Connections


class Observation(NamedTuple):
    connections: Connections
    pressure: Pressure
    workers_taken: float | None  # None where only the status page can tell
    waiting_for_cpu_or_php: int
