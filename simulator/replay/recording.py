"""A recording of knobs and signals, one row for each period."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from controllers.arrays import Array, Mask
from controllers.control.knob_spec import ChoiceKnob, with_choices
from controllers.shapes import Json

GAP = 1.75  # usual intervals; one missing row makes 2


@dataclass(frozen=True)
class Recording:
    """The knobs, signals and load of a server, with a row for each period in order of time.

    NaN marks a missing number. A knob of `choice_knobs` has the position of its choice.
    """

    knob_names: Sequence[str]
    signal_names: Sequence[str]
    knobs: Array
    signals: Array
    load: Array | None
    follows: Mask  # whether the row before is the period before
    origin: str = ""  # how the file was read, for people
    choice_knobs: Mapping[str, ChoiceKnob] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)  # of time or size, if the file had any

    def readings(self) -> Iterator[Json]:
        """Yield the rows as the service's history takes them. A gap becomes an empty reading."""
        loads = np.full(len(self.knobs), np.nan) if self.load is None else self.load
        for knobs, signals, load, follows in zip(
            self.knobs.tolist(), self.signals.tolist(), loads.tolist(), self.follows, strict=True
        ):
            setting = dict(zip(self.knob_names, knobs, strict=True))
            in_force = {"knobs": with_choices(setting, self.choice_knobs)}
            if not follows:
                yield in_force | {"signals": dict.fromkeys(self.signal_names)}
            known = [None if math.isnan(value) else value for value in signals]
            reading = in_force | {"signals": dict(zip(self.signal_names, known, strict=True))}
            yield reading if math.isnan(load) else reading | {"load": load}
