"""What the model has found, for the API and for people."""

import numpy as np

from controllers.control.knob_spec import in_words
from controllers.control.surface.comparison import Comparison
from controllers.control.surface.model import SurfaceModel
from controllers.shapes import Json


def findings(model: SurfaceModel) -> Json:
    known, policy = model.known, model.policy
    summary = {"readings": known.readings, "changes_detected": known.deploys}
    if not known.readings:
        return summary
    compared = Comparison(model, known.home, model.tuning.price)
    expected = model.scales.to_user(compared.belief.means)

    def describe(index: int) -> Json:
        return {
            "knobs": policy.named(compared.settings[index]),
            "signals": dict(zip(policy.signal_names, expected[index].tolist(), strict=True)),
        }

    tried = len(np.unique(compared.settings, axis=0))
    return summary | {
        "settings": tried,
        "best": describe(compared.best),
        "start": describe(compared.HOME),
    }


def sentences(found: Json) -> list[str]:
    def listed(values: Json) -> str:
        return ", ".join(
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {in_words(value)}"
            for name, value in values.items()
        )

    def sentence(setting: Json) -> str:
        return f"at {listed(setting['knobs'])}, it expects {listed(setting['signals'])}"

    if "best" not in found:
        return []
    return [
        f"The best of {found['settings']} settings, at this load: {sentence(found['best'])}",
        f"Where it began: {sentence(found['start'])}",
    ]
