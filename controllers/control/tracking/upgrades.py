"""Turns the stored states of earlier releases into today's. Each takes and gives encoded JSON."""

import numpy as np

from controllers.codec import array_of, encode
from controllers.control.tracking.tuning import TrackingTuning
from controllers.shapes import Json


def from_version_1(old: Json, tuning: TrackingTuning) -> Json:
    """Releases 0.1.0 and 0.2.0. Their levels are for the latest load, so loads are counted from
    that one. The filters and their coordinates carry over exactly."""
    model, supervisor, load = old["model"], old["supervisor"], old["demand"]["latest"]
    rise, fall = array_of(model["cusum"])
    signals = len(rise)
    noise_weight = float(min(model["readings"] + 1, tuning.memory))
    filters = {
        "mean": model["mean"],
        "covariance": model["covariance"],
        "noise": {
            "variance": model["noise_variance"],
            "weight": encode(np.full(signals, noise_weight)),
        },
        "detector": {"rise": encode(rise), "fall": encode(fall)},
        "latest": model["latest"],
        "reported": model["latest"],
        "coasted": encode(np.full(signals, model["coasted"])),
    }
    known = {name: model[name] for name in ("untested_move", "readings", "alarms")} | {
        "signal_scales": old["signal_scale"],
        "knob_scales": old["knob_scale"],
        "filters": filters,
        "setting": old["setting"],
        "demand": {} if load is None else {"load": load, "reported": load, "first": load},
    }

    # A goal that was given up begins a first rest, however long ago that was.
    has_given_up = supervisor["stuck_periods"] >= tuning.give_up_after
    rest = tuning.retry.first * has_given_up
    calm_to_come = max(supervisor["patience"] - supervisor["calm_periods"], 0)
    supervisor = supervisor | {
        "unreachable": has_given_up,
        "retry": {"remaining": rest, "length": rest},
        "homeward": {"remaining": calm_to_come, "length": supervisor["patience"]},
    }
    return {"known": known, "supervisor": supervisor} | {n: old[n] for n in ("draw", "drawn_at")}
