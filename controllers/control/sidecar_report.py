"""What a sidecar may tell about itself and its server. It is for people: no policy steers by it."""

from typing import Annotated, Literal

from pydantic import Field

from controllers.control.knob_spec import MOST_KNOBS, KnobValue
from controllers.shapes import PRINTABLE, SEED_LIMIT, Name, NonNegative, Positive, Shape, Share

MOST_NOTES = 8

Sentence = Annotated[str, Field(max_length=500, pattern=PRINTABLE)]


class Outcome(Shape):
    """What became of an earlier advice."""

    step: int = Field(ge=1, lt=SEED_LIMIT, description="That of the answer that gave the advice.")
    result: Literal["applied", "held", "rolled_back", "recommended"]
    why: Sentence = Field("", description="Why it was held or rolled back, or what cut it short.")
    knobs: dict[Name, KnobValue] | None = Field(
        None, max_length=MOST_KNOBS, description="What the sidecar's own rules left of it."
    )


class Reflexes(Shape):
    """What the sidecar did by itself in this period, with no change of a knob."""

    guard_seconds: NonNegative = Field(0, description="For how long keep-alive was turned off.")
    shedding_seconds: NonNegative = Field(0, description="For how long it refused requests.")
    shed: NonNegative = Field(0, description="How many it refused.")


class Resources(Shape):
    """What the server had to spare in this period."""

    idle_cpu: Share | None = Field(None, description="The share of its CPU that was idle.")
    idle_workers: NonNegative | None = Field(
        None, description="The mean number of workers that idle connections held."
    )
    affordable_workers: NonNegative | None = Field(
        None, description="How many workers fit under the memory ceiling."
    )


class SidecarReport(Shape):
    """What the sidecar has done since its last request."""

    applies: bool = Field(description="False if it only recommends.")
    behind_proxy: bool = Field(False, description="If so, keep-alive must not be shortened.")
    outcome: Outcome | None = None
    notes: list[Sentence] = Field(
        [], max_length=MOST_NOTES, description="Changes that it made with no advice, and why."
    )
    reflexes: Reflexes | None = None
    resources: Resources | None = None


class ServerDescription(Shape):
    """Which server the knobs belong to, so that a report can give lines of its config."""

    type: Literal["apache", "haproxy", "php-fpm"]
    files: dict[Name, Sentence] | None = Field(
        None, max_length=MOST_KNOBS, description="For each knob, the file that sets it."
    )
    section: Name | None = Field(None, description="HAProxy's backend, or PHP-FPM's pool.")
    name: Name | None = Field(None, description="HAProxy's server.")
    address: Name | None = Field(None, description="Its address, as in the config.")
    min_limit: Positive | None = Field(
        None, description="The lowest limit that is valid with no other line changed."
    )
    max_limit: Positive | None = Field(None, description="The highest.")
