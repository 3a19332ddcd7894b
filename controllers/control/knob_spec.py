"""The JSON shapes of a knob: a range of numbers, or a few choices."""

import json
import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Self

from pydantic import (
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from controllers.shapes import (
    LARGEST_NUMBER,
    Invalid,
    Json,
    Name,
    Number,
    Positive,
    Shape,
)

MOST_KNOBS = 16  # several times what one server has, and few enough for a quick replan
MOST_SIGNALS = 32  # in a spec, and so in a hint: several times what one server has
MOST_CHOICES = 16  # each has to be tried on the server before anything is known of it


def _with_one_error(value: object, check: ValidatorFunctionWrapHandler) -> object:
    """Pydantic would give an error for each type that the value is not."""
    try:
        return check(value)
    except ValidationError:
        name = "a name of 1 to 128 printable characters"
        raise Invalid(
            "", f"must be a number within ±1e18 or, as a choice, a boolean or {name}"
        ) from None


Whole = Annotated[int, Field(ge=-int(LARGEST_NUMBER), le=int(LARGEST_NUMBER))]
KnobValue = Annotated[bool | Whole | Number | Name, WrapValidator(_with_one_error)]


def as_written(number: float) -> Decimal:
    """The decimal that the user wrote, so that 0.3 is three steps of 0.1."""
    return Decimal(repr(float(number)))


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


class Hints(Shape):
    """What the operator knows of a knob's effects."""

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


class Knob(Hints, Range):
    """A number that the caller can set, anywhere in a range."""

    weight: Positive | None = Field(None, description="Cost per squared unit away from `initial`.")


class ChoiceKnob(Hints):
    """A knob with a few values: on and off, some numbers, or some names.

    Policies see it `as_positions`: as a knob that runs over 0, 1, 2 … in the order of `choices`.
    """

    choices: list[KnobValue] = Field(
        min_length=1, max_length=MOST_CHOICES, description="All names, all numbers or all booleans."
    )
    initial: KnobValue = Field(description="The operator's own setting.")

    @field_validator("choices")
    @classmethod
    def _in_order(cls, choices: list[KnobValue]) -> list[KnobValue]:
        if len({_sort_of(choice) for choice in choices}) > 1:
            raise Invalid("", "must be all names, all numbers or all booleans")
        if len(set(choices)) < len(choices):
            raise Invalid("", "has a choice twice")
        return sorted(choices)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self.position_of(self.initial, "initial")
        if isinstance(self.initial, str) and (self.raises or self.lowers):
            raise Invalid("raises" if self.raises else "lowers", "names have no order to go by")
        return self

    @property
    def is_unordered(self) -> bool:
        """Whether no choice lies between two others. With only two, any order will do."""
        return isinstance(self.initial, str) and len(self.choices) > 2

    @property
    def listed(self) -> str:
        return json.dumps(self.choices, ensure_ascii=False)

    def has(self, value: KnobValue) -> bool:
        return _sort_of(value) is _sort_of(self.choices[0]) and value in self.choices

    def position_of(self, value: KnobValue, field: str) -> int:
        if not self.has(value):
            raise Invalid(field, f"must be one of: {self.listed}")
        return self.choices.index(value)

    def as_positions(self) -> Knob:
        last, initial = len(self.choices) - 1, self.choices.index(self.initial)
        hints = {"raises": self.raises, "lowers": self.lowers}
        return Knob.parse({"min": 0, "max": last, "initial": initial, "resolution": 1} | hints)


def with_choices(setting: Json, choice_knobs: Mapping[str, ChoiceKnob]) -> Json:
    """A setting by name, with the value of each choice in place of its position."""
    return setting | {
        name: knob.choices[round(setting[name])]
        for name, knob in choice_knobs.items()
        if name in setting
    }


def in_words(value: KnobValue) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _sort_of(value: KnobValue) -> type:
    """Return bool, float or str. Python takes true for 1, but to a caller only 1.0 is that."""
    return float if type(value) is int else type(value)


def _as_its_own_sort(knob: object, _: ValidatorFunctionWrapHandler) -> Knob | ChoiceKnob:
    """Parse a knob as the sort that was meant, so that an error is not about both sorts."""
    has_choices = isinstance(knob, dict) and "choices" in knob
    return (ChoiceKnob if has_choices else Knob).parse(knob)


AnyKnob = Annotated[Knob | ChoiceKnob, WrapValidator(_as_its_own_sort)]
