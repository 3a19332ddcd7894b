"""What `trimtab teach` sends to a controller, checked against its spec before any is sent."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from io import BufferedReader
from typing import Any

import numpy as np

from controllers.control.knob_spec import ChoiceKnob
from controllers.control.spec import MOST_READINGS, ControlSpec
from controllers.shapes import Invalid, Json, Spec
from simulator.replay.exported import NO_POOL_READING, Export
from simulator.replay.recording import Recording

BATCH_BYTES = 2**19  # half of what the service takes
# Units are at least 60 times apart, so only one can bring a column this near to the spec's number.
NEAR = 5


def from_export(export: Export, spec: Any) -> list[Json]:
    """Return the readings for a controller with this spec, which may leave some names out."""
    if spec.kind != (kind := export.spec["kind"]):
        why = f"the log of a {kind} controller cannot teach one of the {spec.kind} kind"
        raise Invalid("", why)
    readings = export.readings(spec.knobs, getattr(spec, "signals", ()))
    for name, knob in spec.knobs.items():
        for value in dict.fromkeys(reading["knobs"][name] for reading in readings):
            logged = f"is {json.dumps(value)} in the log"
            if isinstance(knob, ChoiceKnob) and not knob.has(value):
                raise Invalid(name, f"{logged}, which is not one of {knob.listed}")
            if not isinstance(knob, ChoiceKnob) and isinstance(value, str | bool):
                raise Invalid(name, f"{logged}, and a number in the spec")
    return readings


def from_csv(
    file: BufferedReader, spec: Spec, load: str | None, time: str | None, counter: bool | None
) -> tuple[list[Json], str]:
    """Return the readings for a controller with this spec, and how the file was read."""
    from simulator.replay.csv_recording import read_recording  # loads pandas

    if not isinstance(spec, ControlSpec):
        raise Invalid("", f"a CSV teaches the control kind, and this is of the {spec.kind} kind")
    names = list(spec.knobs), list(spec.signals)
    recording = read_recording(file, *names, load, time, counter, spec.choice_knobs())
    _check_units(recording, spec)
    return list(recording.readings()), recording.origin


def _check_units(recording: Recording, spec: ControlSpec) -> None:
    """Refuse a column whose unit may not be the controller's, such as MiB for bytes."""
    sizes = {name: knob.initial for name, knob in spec.ranges().items()}
    sizes |= {name: signal.goal for name, signal in spec.signals.items()}
    names = [*recording.knob_names, *recording.signal_names]
    columns = dict(zip(names, np.hstack([recording.knobs, recording.signals]).T, strict=True))
    for name, unit in recording.units.items():
        if not sizes.get(name) or not 1 / NEAR < np.nanmedian(columns[name]) / sizes[name] < NEAR:
            why = f"is in {unit}, and the spec's numbers do not show that they are too"
            raise Invalid(name, f"{why}; save it without units (Grafana's Formatted data)")


def batches(readings: Sequence[Json]) -> Iterator[Json]:
    """Yield bodies for the history route. The same rows get the same id, and so teach only once."""
    size = min(MOST_READINGS, BATCH_BYTES // max(map(len, map(json.dumps, readings))))
    for start in range(0, len(readings), size):
        batch = readings[start : start + size]
        id = hashlib.sha256(json.dumps([start, batch], sort_keys=True).encode()).hexdigest()
        yield {"id": id, "readings": batch}


def count_complete(readings: Sequence[Json]) -> int:
    """Return how many readings have every signal, or every count of a pool."""
    return sum(
        None not in (r["signals"].values() if "signals" in r else map(r.get, NO_POOL_READING))
        for r in readings
    )
