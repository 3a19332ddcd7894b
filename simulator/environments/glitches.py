"""A sensor that is now and then wildly wrong, as when a counter wraps or a unit is mistaken."""

import numpy as np

from controllers.shapes import Json

SHARE = 0.02  # of the readings
LARGEST_POWER = 6  # of ten, by which a number is too large or too small


class Glitches:
    """Spoils one number of the first reading, and of a few later ones."""

    def __init__(self, seed: int) -> None:
        self._rng, self._is_first = np.random.default_rng([seed, 2]), True

    def spoil(self, request: Json) -> None:
        if self._rng.random() >= SHARE and not self._is_first:
            return
        self._is_first = False
        places = [(request["signals"], name) for name in request["signals"]]
        places += [(request, "load")] * ("load" in request)
        place, name = places[self._rng.integers(len(places))]
        place[name] *= 10 ** self._rng.uniform(-LARGEST_POWER, LARGEST_POWER)
