"""What the model has found, for the API and for people."""

import numpy as np

from controllers.control.surface.choice import Choice
from controllers.control.surface.model import Model
from controllers.shapes import Json


def findings(model: Model) -> Json:
    known, policy = model.known, model.policy
    summary = {"readings": known.readings, "changes_detected": known.deploys}
    if not model.ready:
        return summary
    choice = Choice(model, known.home)
    expected = known.axes.to_user(choice.belief.means)

    def describe(index: int) -> Json:
        return {
            "knobs": dict(zip(policy.knob_names, choice.settings[index].tolist(), strict=True)),
            "signals": dict(zip(policy.signal_names, expected[index].tolist(), strict=True)),
        }

    tried = len(np.unique(choice.settings, axis=0))
    return summary | {"settings": tried, "best": describe(choice.best), "start": describe(0)}


def in_words(found: Json) -> list[str]:
    def sentence(setting: Json) -> str:
        knobs, signals = (
            ", ".join(f"{name} {value:.4g}" for name, value in setting[part].items())
            for part in ("knobs", "signals")
        )
        return f"at {knobs}, it expects {signals}"

    if "best" not in found:
        return []
    return [
        f"The best of {found['settings']} settings, at this load: {sentence(found['best'])}",
        f"Where it began: {sentence(found['start'])}",
    ]
