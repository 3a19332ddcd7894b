"""What `pool-ofu` gives to the shared rules of `controllers.core`. Times are in seconds."""

from dataclasses import dataclass

from controllers.core.rest import Backoff
from controllers.core.tuning import Tuning


@dataclass(frozen=True)
class PoolTuning(Tuning):
    """The constants of its own rules stand beside those rules."""

    # A rush multiplies the numbers at once, and has to be answered at once.
    wild_factor: float = 30.0
    # Requests, and seconds in a period, that are no surprise on any server.
    ordinary_size: float = 30.0
    # A point that is split in two loses little, so one large surprise is enough.
    surprises_in_a_row: float = 1
    unrest_fades_in: float = 900.0
    # With no move of the same sort, after a cut or a raise that failed.
    after_failure: Backoff = Backoff(first=300, growth=3, longest=7200)
