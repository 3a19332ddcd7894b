"""Computes, in order, the requests that are waiting for one controller."""

import logging
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from controllers.controller import Controller
from controllers.shapes import Conflict, FieldError, Json
from service import store
from service.store import Event, Stored, Write

log = logging.getLogger(__name__)


class PolicyFailed(Exception):
    pass


class Batch(NamedTuple):
    stored: Stored  # its controller is ahead of its version until `write` is committed
    outcomes: list[Json | Exception]
    write: Write | None


def compute(
    connection: Connection, name: str, cached: Stored | None, bodies: Sequence[object]
) -> Batch:
    if cached and (cached.id, cached.version) == store.version_of(connection, name):
        stored = cached
    else:
        stored = store.load(connection, name)
    ids = {body["id"] for body in bodies if isinstance(body, dict) and type(body.get("id")) is str}
    answered = store.answered(connection, stored.id, ids) if ids else {}

    outcomes: list[Json | Exception] = []
    events: list[Event] = []
    for body in bodies:
        try:
            outcomes.append(_decide(stored.controller, body, answered, events))
        except FieldError as refusal:
            outcomes.append(refusal)
        except Exception:
            log.exception("the policy of %s failed", name)
            outcomes.append(PolicyFailed(f"the policy of {name} failed, and learned nothing"))
            # It may have stopped half way: go back to what is stored, and redo the rest.
            stored.controller = store.load(connection, name).controller
            for event in events:
                stored.controller.decide(event.request)
    return Batch(stored, outcomes, Write.of(stored, events) if events else None)


def _decide(
    controller: Controller[Any], body: object, answered: dict[str, Event], events: list[Event]
) -> Json:
    request = controller.request_shape.parse(body)
    content = request.model_dump(exclude={"id"}, exclude_defaults=True)
    decision_id = request.id or uuid.uuid4().hex
    event = answered.get(decision_id)
    if event is None:
        answer = {"id": decision_id, **controller.decide(request)}
        event = answered[decision_id] = Event("decision", content, answer, decision_id)
        events.append(event)
    elif event.request != content:
        raise Conflict("id", f"{decision_id} was already used with another body")
    assert event.answer is not None
    return event.answer
