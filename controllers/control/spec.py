"""The JSON shapes of the `control` kind."""

import math
from decimal import Decimal
from typing import Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from controllers.arrays import Array
from controllers.shapes import (
    SMALLEST_NUMBER,
    Invalid,
    Json,
    Name,
    NonNegative,
    Number,
    Positive,
    Request,
    Shape,
    Spec,
)

# Several times what one server has, and small enough that a replan takes well under a second.
MOST_SIGNALS = 32
MOST_KNOBS = 16
MOST_READINGS = 2000  # in one request: about a second of learning


def as_written(number: float) -> Decimal:
    """The decimal that the user wrote, so that 0.3 is three steps of 0.1."""
    return Decimal(repr(float(number)))


class Signal(Shape):
    target: Number | None = Field(None, description="Hold the signal here.")
    ceiling: Number | None = Field(None, description="Keep the signal below this.")
    minimize: bool | None = Field(None, description="Make the signal as low as it can be.")
    maximize: bool | None = Field(None, description="Make the signal as high as it can be.")
    weight: Positive = Field(1.0, description="What a miss costs, beside the other signals'.")

    @field_validator("minimize", "maximize")
    @classmethod
    def _false_is_absent(cls, wanted: bool | None) -> bool | None:
        return wanted or None

    @model_validator(mode="after")
    def _has_one_goal(self) -> Self:
        if len(self.aim) != 1:
            raise Invalid("", "needs exactly one of target, ceiling, minimize and maximize")
        return self

    @property
    def sense(self) -> int:
        """Its sign in a cost: 1 to minimize, -1 to maximize, and otherwise 0."""
        return bool(self.minimize) - bool(self.maximize)

    @property
    def aim(self) -> Json:
        """Such as {"ceiling": 0.8}."""
        return self.model_dump(exclude={"weight"}, exclude_none=True)

    @property
    def goal(self) -> float:
        goal = self.ceiling or self.target or 0.0
        return goal if abs(goal) >= SMALLEST_NUMBER else 0.0


class Range(Shape):
    """Where a knob may go."""

    min: Number
    max: Number
    initial: Number = Field(description="The operator's own setting.")
    resolution: Positive | None = Field(None, description="Every action is a multiple of this.")
    max_change: Positive | None = Field(None, description="The largest move in one decision.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.min > self.max:
            raise Invalid("min", f"is above max ({self.max:g})")
        if not self.min <= self.initial <= self.max:
            raise Invalid("initial", f"must lie between min ({self.min:g}) and max ({self.max:g})")
        if self.resolution:
            step = as_written(self.resolution)
            if math.ceil(as_written(self.min) / step) > math.floor(as_written(self.max) / step):
                raise Invalid("resolution", "no multiple of it lies between min and max")
            if self.max_change and self.max_change < self.resolution:
                raise Invalid("max_change", "is less than resolution, so the knob could never move")
        return self


class Knob(Range):
    weight: Positive | None = Field(None, description="Cost per squared unit away from `initial`.")
    raises: list[Name] = Field([], max_length=MOST_SIGNALS, description="Signals that it raises.")
    lowers: list[Name] = Field([], max_length=MOST_SIGNALS, description="Signals that it lowers.")

    @field_validator("raises", "lowers")
    @classmethod
    def _in_any_order(cls, names: list[str]) -> list[str]:
        return sorted(set(names))

    @model_validator(mode="after")
    def _hints_agree(self) -> Self:
        if both := sorted(set(self.raises) & set(self.lowers)):
            raise Invalid("lowers", f"{both[0]} is also in raises")
        return self


class ControlSpec(Spec):
    kind: Literal["control"]
    signals: dict[Name, Signal] = Field(min_length=1, max_length=MOST_SIGNALS)
    knobs: dict[Name, Knob] = Field(min_length=1, max_length=MOST_KNOBS)

    @field_validator("signals", "knobs")
    @classmethod
    def _in_name_order(cls, members: Json) -> Json:
        # JSON objects have no order, and the arrays that policies keep do.
        return dict(sorted(members.items()))

    @model_validator(mode="after")
    def _hints_name_signals(self) -> Self:
        for name, knob in self.knobs.items():
            for hint, signals in (("raises", knob.raises), ("lowers", knob.lowers)):
                if unknown := [signal for signal in signals if signal not in self.signals]:
                    raise Invalid(f"knobs.{name}.{hint}", f"{unknown[0]} is not one of the signals")
        return self

    def hint_signs(self) -> Array:
        """Signals × knobs: +1 for raises, -1 for lowers, and otherwise 0."""
        knobs = self.knobs.values()
        signs = [[(name in k.raises) - (name in k.lowers) for k in knobs] for name in self.signals]
        return np.array(signs, dtype=float)

    def fixed_parts(self) -> Json:
        parts = super().fixed_parts() | {"signals": list(self.signals), "knobs": list(self.knobs)}
        for name, knob in self.knobs.items():
            parts |= {f"knobs.{name}.raises": knob.raises, f"knobs.{name}.lowers": knob.lowers}
        for name, signal in self.signals.items():
            if signal.sense:
                parts |= {f"signals.{name}.{way}": True for way in signal.aim}
        return parts


class Period(Shape):
    signals: dict[Name, Number | None] = Field(
        max_length=MOST_SIGNALS, description="Every signal of the spec; null for no reading."
    )
    knobs: dict[Name, Number] | None = Field(
        None,
        max_length=MOST_KNOBS,
        description="The values in force while the signals were measured. "
        "Left out: the last action.",
    )
    load: Number | None = Field(None, ge=0, description="Any measure of demand.")


class Visitors(Shape):
    """What a server's visitors got in one period. No policy steers by it."""

    seconds: Positive = Field(description="The length of the period.")
    answers: NonNegative | None = Field(None, description="To visitors who were still there.")
    answer_seconds: NonNegative | None = Field(None, description="Their mean time, queue and all.")
    queue: NonNegative = Field(0, description="The mean number of requests that were waiting.")
    left: NonNegative = Field(0, description="Visitors who left before their answer.")
    shed: NonNegative = Field(0, description="Requests that were refused to protect the others.")
    shedding_seconds: NonNegative = Field(0, description="For how long it was refusing them.")
    deadline: Positive = Field(5.0, description="The seconds that visitors wait.")


class ControlRequest(Period, Request):
    visitors: Visitors | None = None


class History(Request):
    readings: list[Period] = Field(
        min_length=1, max_length=MOST_READINGS, description="Oldest first, each with every knob."
    )


class Pins(Shape):
    action: dict[Name, Number] | None
