"""What a sidecar tells the service for people to read: what it did, and which server it tunes.

No policy steers by any of it, so none of it may get a request refused. Text and numbers are
brought within the API's limits here, and nowhere else.
"""

import math
from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from sidecar.client import Advice, Json, Knobs
from sidecar.errors import without_quote

WITHIN_BOUNDS = "kept within the local bounds"
# The API's limits.
LONGEST_TEXT, LONGEST_NAME, MOST_NOTES, LARGEST_NUMBER = 500, 128, 8, 1e18


@dataclass
class Outcome:
    """What has become of one advice so far. The loop fills it in."""

    advice: Advice
    before: Knobs  # in force when it came
    permitted: Knobs | None = None  # None until the local rules have seen it
    rules: list[str] = field(default_factory=list)  # that cut it
    result: Literal["applied", "held", "rolled_back"] = "held"
    obstacle: str = ""

    def as_json(self, applies: bool, in_force: Knobs) -> Json | None:
        """Return the outcome as the API has it, or None if there was nothing to change."""
        wanted = self.permitted or self.advice.knobs
        if self.advice.step is None or self.advice.knobs == wanted == self.before:
            return None
        result, obstacle = self.result if applies else "recommended", without_quote(self.obstacle)
        # As when another pool's reload has carried it, or an error came after the change.
        if result == "held" and self.permitted == in_force != self.before:
            result, obstacle = "applied", f"at first: {obstacle}"
        return _without_blanks(
            step=self.advice.step,
            result=result,
            why=_as_text("; ".join(filter(None, [obstacle, *self.rules]))),
            knobs=wanted if wanted != self.advice.knobs else None,
        )


class Reporter:
    """Keeps each controller's last outcome and latest notes until a request has delivered them."""

    def __init__(self, applies: bool) -> None:
        self.applies = applies
        self._outcomes: dict[str, Outcome] = {}
        self._notes = defaultdict[str, deque[str]](lambda: deque(maxlen=MOST_NOTES))

    def note(self, name: str, text: str) -> None:
        """Tell of a change that was made with no advice, and why."""
        self._notes[name].append(_as_text(text))

    def added_to(self, name: str, request: Json) -> Json:
        """Return a sensor's request with all that the service has not heard yet."""
        outcome = self._outcomes.get(name)
        news = _without_blanks(
            outcome=outcome and outcome.as_json(self.applies, request["knobs"]),
            notes=list(self._notes.get(name, ())),
        )
        return request | {"sidecar": {"applies": self.applies} | news | request.get("sidecar", {})}

    def answered(self, name: str, request: Json, advice: Advice) -> Outcome:
        """Forget what the request has delivered, and begin the outcome of its answer."""
        self._notes.pop(name, None)
        self._outcomes[name] = Outcome(advice, request["knobs"])
        return self._outcomes[name]

    def forget_all_but(self, names: Collection[str]) -> None:
        for name in {*self._outcomes, *self._notes}.difference(names):
            self._outcomes.pop(name, None)
            self._notes.pop(name, None)


def measured(reflexes: Mapping[str, float], resources: Mapping[str, float | None]) -> Json:
    """Return a sensor's part of a request. What was not done, or is not known, is left out."""
    done = {what: amount for what, amount in _as_numbers(reflexes).items() if amount}
    return {"sidecar": _without_blanks(reflexes=done, resources=_as_numbers(resources))}


def server(
    kind: str,
    files: Mapping[str, object],
    min_limit: int | None = None,
    max_limit: int | None = None,
    **names: str | None,
) -> Json:
    """Return the `server` part of a spec.

    A path or a name that does not fit is left out, as an altered one would mislead.
    """
    paths = {knob: str(path) for knob, path in files.items() if path}
    limits = {"min_limit": min_limit, "max_limit": max_limit}
    return {
        "server": _without_blanks(
            type=kind,
            files={knob: path for knob, path in paths.items() if _fits(path, LONGEST_TEXT)},
            **{what: name for what, name in names.items() if name and _fits(name, LONGEST_NAME)},
            **{what: limit for what, limit in _as_numbers(limits).items() if limit},
        )
    }


def _without_blanks(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}


def _fits(text: str, longest: int) -> bool:
    return text.isprintable() and len(text) <= longest


def _as_text(text: str) -> str:
    text = "".join(each if each.isprintable() else "?" for each in " ".join(text.split()))
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 1]}…"


def _as_numbers(values: Mapping[str, float | None]) -> dict[str, float]:
    return {
        name: round(min(max(value, 0), LARGEST_NUMBER), 2)
        for name, value in values.items()
        if value is not None and math.isfinite(value)
    }
