"""The `control` kind: names, missing readings and limits, so that no policy handles them."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from controllers.arrays import Array
from controllers.control.limits import Limits, same_setting
from controllers.control.policy import ControlPolicy, Move, Reading
from controllers.control.spec import ControlRequest, ControlSpec
from controllers.controller import Controller
from controllers.shapes import Invalid, Json


@dataclass
class Memory:
    reading: Reading
    advice: Array


class ControlController(Controller[ControlSpec]):
    spec_shape = ControlSpec
    request_shape = ControlRequest
    memory: Memory

    def __init__(self, spec: ControlSpec, policy: ControlPolicy) -> None:
        super().__init__(spec, policy)
        self.limits = Limits(spec.knobs.values())
        nothing_yet = Reading(np.full(len(spec.signals), np.nan), self.limits.initial)
        self.memory = Memory(nothing_yet, advice=self.limits.initial)

    def _answer(self, request: ControlRequest) -> Json:
        reading = self._read(request)
        if reading.complete:
            self.policy.learn(self.memory.reading, Move(reading.knobs), reading)
            move = self.policy.act(reading, self.rng)
        else:
            missing = [name for name in self.spec.signals if request.signals[name] is None]
            move = Move(reading.knobs, f"holding: there is no reading of {', '.join(missing)}")
        if not np.isfinite(move.knobs).all():
            raise FloatingPointError(f"{self.spec.policy} asked for {move.knobs}")

        action = self.limits.allowed(move.knobs, reading.knobs)
        changed = not same_setting(action, reading.knobs)
        reason = move.reason
        if changed and same_setting(move.knobs, reading.knobs):
            reason = "a knob in force is outside its bounds or off its resolution"
        self.memory = Memory(reading, action)
        return {
            "action": {
                name: int(value) if knob.resolution and knob.resolution.is_integer() else value
                for (name, knob), value in zip(
                    self.spec.knobs.items(), action.tolist(), strict=True
                )
            },
            "changed": changed,
            "reason": reason,
        }

    def _read(self, request: ControlRequest) -> Reading:
        reported = request.knobs or {}
        _refuse_unknown("signals", request.signals, self.spec.signals)
        _refuse_unknown("knobs", reported, self.spec.knobs)
        for name in self.spec.signals:
            if name not in request.signals:
                raise Invalid(f"signals.{name}", "is required; send null if there is no reading")

        advice = self.memory.advice
        knobs = np.array(list(map(reported.get, self.spec.knobs, advice.tolist())))
        return Reading(
            signals=np.array([request.signals[name] for name in self.spec.signals], dtype=float),
            knobs=knobs,
            load=np.nan if request.load is None else request.load,
            followed=same_setting(knobs, advice),
        )


def _refuse_unknown(group: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise Invalid(f"{group}.{name}", f"is not in the spec, which has: {', '.join(known)}")
