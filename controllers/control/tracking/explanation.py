"""What the tracking policies have learned, for the API and in an operator's words."""

import math

from controllers.control.knob_spec import in_words
from controllers.control.tracking.filter import LOAD, FilterPrior, SignalFilter
from controllers.control.tracking.model import GainKnowledge, GainModel
from controllers.core.scale import Scale
from controllers.shapes import Json

RISE = 0.1  # every sentence is about a tenth more of something


def by_signal(model: GainModel, known: GainKnowledge) -> Json:
    forecast, found = model.forecast(known), {}
    for row, (name, each) in enumerate(zip(model.policy.signal_names, known.filters, strict=True)):
        gains = zip(forecast.gains[row].tolist(), forecast.gain_doubt[row].tolist(), strict=True)
        expected = known.signal_scales[row].to_user(forecast.held.item(row))
        found[name] = {
            "expected": expected if known.readings else None,
            "noise": each.noise.deviation,
            "load_gain": _gain(*_load_gain(each, model.tuning.horizon)),
            "gains": {k: _gain(*g) for k, g in zip(model.policy.knob_names, gains, strict=True)},
        }
    return found


def sentences(model: GainModel, known: GainKnowledge) -> list[str]:
    """One for each knob, and one for the load if it is reported."""
    found, policy = by_signal(model, known), model.policy
    held = model.forecast(known).held.tolist()

    def effects(column: int, step: float) -> str:
        parts = []
        for row, (name, signal) in enumerate(found.items()):
            if _is_measured(known.filters[row], model.priors[row], column):
                gain = [signal["load_gain"], *signal["gains"].values()][column - LOAD]
                change, doubt = gain["mean"] * step, gain["deviation"] * step
                parts.append(_effect(name, known.signal_scales[row], held[row], change, doubt))
        return ", ".join(parts) or "not measured yet"

    told = []
    for index, (name, scale) in enumerate(zip(policy.knob_names, known.knob_scales, strict=True)):
        phrase, low, high = _rise(model, name, known.setting.item(index))
        step = scale.to_model(high) - scale.to_model(low)
        told.append(f"{phrase}: {effects(LOAD + 1 + index, step)}")
    if not math.isnan(known.demand.load):
        told.append(f"{RISE:.0%} more load: {effects(LOAD, math.log(1 + RISE))}")
    return told


def _gain(mean: float, deviation: float) -> Json:
    return {"mean": mean, "deviation": deviation}


def _load_gain(each: SignalFilter, horizon: int) -> tuple[float, float]:
    arrived = each.arrived(horizon)
    return arrived * each.mean.item(LOAD), arrived * math.sqrt(max(each.covariance[LOAD, LOAD], 0))


def _is_measured(each: SignalFilter, prior: FilterPrior, column: int) -> bool:
    """Whether the readings have told more about a gain than the prior did."""
    return each.covariance[column, column] < prior.variance[column] / 2


def _rise(model: GainModel, name: str, value: float) -> tuple[str, float, float]:
    """A phrase for a small step up in a knob, and the values at either end of that step."""
    if knob := model.policy.choice_knobs.get(name):
        high = min(round(value) + 1, len(knob.choices) - 1)
        low = max(high - 1, 0)
        return (
            f"{name} {in_words(knob.choices[high])} in place of {in_words(knob.choices[low])}",
            low,
            high,
        )
    if value > 0:
        return f"{RISE:.0%} more {name}", value, value * (1 + RISE)
    step = RISE * model.policy.limits.span.item(model.policy.knob_names.index(name))
    return f"{step:g} more {name}", value, value + step


def _effect(signal: str, scale: Scale, held: float, change: float, doubt: float) -> str:
    """`change` and `doubt` are in the model's coordinates, and the words in the user's."""
    # Near zero, a small change is a huge percentage, so there it is told as of half the goal.
    level = held if scale.is_linear else max(held, scale.to_model(scale.origin / 2))
    now = scale.to_user(level)
    unit = 1 if scale.is_linear else now / 100
    size = (scale.to_user(level + change) - now) / unit
    margin = abs(scale.to_user(level + doubt) - now) / unit
    if abs(size) <= margin:
        return f"no clear change in {signal}"
    amount = f"{abs(size):.2g} ± {margin:.1g}"
    if not scale.is_linear:
        digits = 0 if margin >= 1 else 1
        amount = f"{abs(size):.{digits}f}% ± {max(margin, 0.1):.{digits}f}"
    return f"{amount} {'more' if size > 0 else 'less'} {signal}"
