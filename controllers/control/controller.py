"""The `control` kind: names, missing readings and limits, so that no policy handles them."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from controllers.arrays import Array
from controllers.control.limits import Limits, nearest_allowed, same_setting
from controllers.control.policy import ControlPolicy, Move, Reading
from controllers.control.spec import ControlRequest, ControlSpec, History, Period, Pins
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
    policy: ControlPolicy

    def __init__(self, spec: ControlSpec, policy: ControlPolicy) -> None:
        super().__init__(spec, policy)
        self.limits = Limits(spec.knobs.values())
        self.memory = Memory(self._nothing_at(self.limits.initial), advice=self.limits.initial)

    def _answer(self, request: ControlRequest) -> Json:
        reading = self._read(request)
        if reading.complete:
            self.policy.learn(self.memory.reading, Move(reading.knobs), reading)
        if self.paused:
            pins = self.paused["action"] or {}
            held = np.array(list(map(pins.get, self.spec.knobs, reading.knobs.tolist())))
            move = Move(held, f"paused, with {', '.join(pins)} pinned" if pins else "paused")
        elif reading.complete:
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
        } | ({"paused": True} if self.paused else {})

    def study(self, body: object) -> int:
        readings = []
        for index, period in enumerate(History.parse(body).readings):
            if missing := [name for name in self.spec.knobs if name not in (period.knobs or {})]:
                raise Invalid(f"readings.{index}.knobs.{missing[0]}", "is required")
            readings.append(self._read(period, within=f"readings.{index}."))
        before = self._nothing_at(readings[0].knobs)
        for reading in readings:
            if reading.complete:
                self.policy.learn(before, Move(reading.knobs), reading)
            before = reading
        self.studied += len(readings)
        return len(readings)

    def inherit(self, earlier: Controller[Any]) -> None:
        super().inherit(earlier)
        if self.paused and (pins := self.paused["action"]):  # bounds outrank them
            knobs = self.spec.knobs
            self.paused = {"action": {n: nearest_allowed(knobs[n], v, v) for n, v in pins.items()}}

    def status(self) -> Json:
        reading, status = self.memory.reading, super().status()
        if (self.policy.is_ceiling & (reading.signals > self.policy.goals)).any():
            status["condition"] = "over_ceiling"
        elif self.policy.unreachable and not self.paused:
            status["condition"] = "unreachable"
        elif self.step and not reading.complete:
            status["condition"] = "no_reading"
        values = zip(self.spec.signals.items(), reading.signals.tolist(), strict=True)
        return status | {
            "signals": {
                name: {"value": None if math.isnan(value) else value} | signal.aim
                for (name, signal), value in values
            },
            "knobs": dict(zip(self.spec.knobs, reading.knobs.tolist(), strict=True)),
        }

    def _read_pin(self, action: object) -> Json | None:
        pins = Pins.parse({"action": action}).action or {}
        _refuse_unknown("action", pins, self.spec.knobs)
        for name, value in pins.items():
            knob = self.spec.knobs[name]
            if not knob.min <= value <= knob.max:
                bounds = f"min ({knob.min:g}) and max ({knob.max:g})"
                raise Invalid(f"action.{name}", f"must lie between {bounds}")
            if nearest_allowed(knob, value, in_force=value) != value:
                raise Invalid(f"action.{name}", f"must be a multiple of {knob.resolution:g}")
        return pins or None

    def _nothing_at(self, knobs: Array) -> Reading:
        return Reading(np.full(len(self.spec.signals), np.nan), knobs)

    def _read(self, request: Period, within: str = "") -> Reading:
        reported = request.knobs or {}
        _refuse_unknown(f"{within}signals", request.signals, self.spec.signals)
        _refuse_unknown(f"{within}knobs", reported, self.spec.knobs)
        for name in self.spec.signals:
            if name not in request.signals:
                why = "is required; send null if there is no reading"
                raise Invalid(f"{within}signals.{name}", why)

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
