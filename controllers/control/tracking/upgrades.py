"""Turns the stored states of earlier releases into today's. Each takes and gives encoded JSON."""

import numpy as np

from controllers.codec import array_of, encode
from controllers.control.tracking.model import GainModel
from controllers.shapes import Json


def from_version_1(old: Json, today: GainModel) -> Json:
    """Releases 0.1.0 and 0.2.0. Their levels are for the latest load, so loads are counted from
    that one. The filters and their coordinates carry over exactly."""
    old, tuning = _without_false_units(old, today), today.tuning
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
        "has_stepped_home": supervisor["on_trial"],
        "retry": {"remaining": rest, "length": rest},
        "homeward": {"remaining": calm_to_come, "length": supervisor["patience"]},
    }
    return {"known": known, "supervisor": supervisor} | {n: old[n] for n in ("draw", "drawn_at")}


def _without_false_units(old: Json, today: GainModel) -> Json:
    """One bad reading could give a goal of zero a unit so large that the signal vanished in it.
    Nothing true was learned of such a signal, so its filter starts again."""
    scale, model, tuning = old["signal_scale"], old["model"], today.tuning
    names = "mean", "covariance", "noise_variance", "latest"
    mean, covariance, noise, latest = (array_of(model[name]) for name in names)
    unit = array_of(scale["unit"])
    is_guessed = (array_of(scale["origin"]) == 0) & (unit != 1)
    least = tuning.least_noise**2
    has_vanished = (noise < 2 * least) | (abs(latest) < least)
    has_vanished &= abs(latest * unit) < tuning.largest_relative
    for row in np.flatnonzero(is_guessed & has_vanished):
        mean[row], covariance[row] = today.priors[row].mean, np.diag(today.priors[row].variance)
        noise[row], latest[row], unit[row] = tuning.noise_prior**2, latest[row] * unit[row], 1
    model = model | dict(zip(names, map(encode, (mean, covariance, noise, latest)), strict=True))
    return old | {"model": model, "signal_scale": scale | {"unit": encode(unit)}}
