"""The OpenAPI description. Request bodies come from the registry, so they cannot drift from it."""

from collections.abc import Sequence
from typing import Any, Literal

from fastapi import FastAPI
from pydantic import BaseModel, Field, create_model
from pydantic.json_schema import models_json_schema

from controllers.bandits.spec import Reward
from controllers.registry import KINDS, POLICIES
from controllers.shapes import Json
from web.body import body_schema


class ControllerSummary(BaseModel):
    name: str
    kind: str
    policy: str
    step: int = Field(description="The number of decisions made.")
    created_at: str
    updated_at: str


class ControllerDetail(ControllerSummary):
    spec: Json
    learned: Json


class ControllerPage(BaseModel):
    controllers: list[ControllerSummary]
    next: str | None = Field(description="Pass as `after` for the next page; null on the last.")


class Decision(BaseModel, extra="allow"):
    id: str
    step: int
    action: Any


class RewardReceipt(BaseModel):
    id: str
    reward: float


class LoggedDecision(Decision):
    time: str
    request: Json


class DecisionPage(BaseModel):
    decisions: list[LoggedDecision]
    next: int | None = Field(description="Pass as `after` for the next page; null on the last.")


class PolicyEntry(BaseModel):
    name: str
    kind: str
    default: bool
    summary: str
    options: Json


def _spec_of(kind_name: str, name: str) -> type[BaseModel]:
    kind, policy = KINDS[kind_name], POLICIES[kind_name][name]
    named: Any = Literal[name]
    fields: Json = {
        "policy": (named, name),
        "options": (policy.Options, Field(default_factory=policy.Options)),
    }
    return create_model(f"{policy.__name__}Spec", __base__=kind.spec_shape, **fields)


SPECS = [_spec_of(kind, name) for kind, policies in POLICIES.items() for name in policies]
REQUESTS: list[type[BaseModel]] = [kind.request_shape for kind in KINDS.values()]
_REFERENCE = "#/components/schemas/{model}"


def body_of(models: Sequence[type[BaseModel]]) -> Json:
    choices = [{"$ref": _REFERENCE.format(model=model.__name__)} for model in models]
    return body_schema({"anyOf": choices})


def describe_bodies(app: FastAPI) -> None:
    """Call once all routes are added."""
    models = [(model, "validation") for model in [*SPECS, *REQUESTS, Reward]]
    _, schemas = models_json_schema(models, ref_template=_REFERENCE)  # type: ignore[arg-type]
    app.openapi()["components"]["schemas"].update(schemas["$defs"])
