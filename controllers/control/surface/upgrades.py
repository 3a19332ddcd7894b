"""Turns the stored states of earlier releases into today's. Each takes and gives encoded JSON."""

import math

import numpy as np

from controllers.arrays import Mask
from controllers.codec import array_of, encode
from controllers.control.surface.tuning import SurfaceTuning
from controllers.shapes import Json


def from_version_1(old: Json, is_objective: Mask, tuning: SurfaceTuning) -> Json:
    """Release 0.2.0. The records and their coordinates carry over exactly."""
    known = old["known"]
    # Its coordinate was ln(value / size + offset) where it was curved, and else value / size.
    size, offset, is_curved = (array_of(known["axes"][n]) for n in ("size", "offset", "curved"))
    (length, amplitude), (rise, fall) = array_of(known["shapes"]).T, array_of(known["cusum"])
    signals = {
        "scale": {
            "origin": encode(np.where(is_curved, size * (1 - offset), 0.0)),
            "unit": encode(size),
            "bend": encode(np.where(is_curved, offset, 1.0)),
        },
        "noise": {
            "variance": encode(array_of(known["noise"]) ** 2),
            "weight": known["noise_weight"],
        },
        "detector": {"rise": encode(rise), "fall": encode(fall)},
        "length": encode(length),
        "amplitude": encode(amplitude),
    }
    first, coordinate = known["first_load"], known["load"]
    load = first * (math.exp(coordinate) * (1 + tuning.load_offset) - tuning.load_offset)
    demand = {"first": first, "coordinate": coordinate, "load": load, "reported": load}

    # It counted a rest as readings to stay for, and rested for a fifth of those that it had.
    rest = {
        "remaining": 0 if old["on_trial"] else max(old["stay"], 0),
        "length": max(known["readings"] - tuning.exploring, 0) / 5,
    }
    known = known | {"signals": signals, "demand": demand if first else {}}
    # A bad first reading could make a scale so large that the signal vanished under its offset.
    # The records then hold nothing, and it starts again from where it is.
    usual = np.median(np.abs(array_of(known["first"])), axis=0)
    has_vanished = is_objective & (usual > 0) & (usual < size * offset / tuning.wild_factor)
    if has_vanished.any() and known["readings"] >= tuning.first_readings:
        return {"known": {name: known[name] for name in ("home", "demand", "clock", "deploys")}}
    flight = {name: old[name] for name in ("fled_from", "least_excess", "fruitless_readings")}
    return old | {"known": known, "rest": rest, "flight": flight}
