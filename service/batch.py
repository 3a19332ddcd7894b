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

Known = dict[tuple[str, str], Event]


class PolicyFailed(Exception):
    pass


class Job(NamedTuple):
    body: object
    reward_for: str | None = None  # the id of a decision; with None, the body asks for one

    @property
    def decision_id(self) -> object:
        return self.reward_for or (self.body.get("id") if isinstance(self.body, dict) else None)


class Batch(NamedTuple):
    stored: Stored  # its controller is ahead of its version until `write` is committed
    outcomes: list[Json | Exception]
    write: Write | None


def compute(connection: Connection, name: str, cached: Stored | None, jobs: Sequence[Job]) -> Batch:
    if cached and (cached.id, cached.version) == store.version_of(connection, name):
        stored = cached
    else:
        stored = store.load(connection, name)
    ids = {job.decision_id for job in jobs if isinstance(job.decision_id, str)}
    known = store.events_about(connection, stored.id, ids) if ids else {}

    outcomes: list[Json | Exception] = []
    new: list[Event] = []
    for job in jobs:
        try:
            event = _event_for(stored.controller, job, known)
            key = event.type, str(event.decision_id)
            if key not in known:
                known[key] = _apply(stored.controller, event, known)
                new.append(known[key])
            elif known[key].request != event.request:
                field = "reward" if job.reward_for else "id"
                raise Conflict(field, f"{event.decision_id} already has another {event.type}")
            outcomes.append(known[key].answer or {})
        except (FieldError, store.NotFound) as refusal:
            outcomes.append(refusal)
        except Exception:
            log.exception("the policy of %s failed", name)
            outcomes.append(PolicyFailed(f"the policy of {name} failed, and learned nothing"))
            # It may have stopped half way: go back to what is stored, and redo the rest.
            stored.controller = store.load(connection, name).controller
            for event in new:
                _apply(stored.controller, event, known)
    return Batch(stored, outcomes, Write.of(stored, new) if new else None)


def _event_for(controller: Controller[Any], job: Job, known: Known) -> Event:
    """The job as it would be logged, so that two spellings of one request compare equal."""
    if job.reward_for is None:
        request = controller.request_shape.parse(job.body)
        content = request.model_dump(exclude={"id"}, exclude_defaults=True)
        return Event("decision", content, decision_id=request.id or uuid.uuid4().hex)
    reward = controller.read_reward(job.body)
    if ("decision", job.reward_for) not in known:
        raise store.NotFound(job.reward_for, "decision with the id", "id")
    return Event("reward", {"reward": reward}, decision_id=job.reward_for)


def _apply(controller: Controller[Any], event: Event, known: Known) -> Event:
    """The event, with its answer."""
    if event.type == "decision":
        return event._replace(answer={"id": event.decision_id, **controller.decide(event.request)})
    decision = known["decision", str(event.decision_id)]
    controller.reward(decision.request, decision.answer or {}, event.request["reward"])
    return event._replace(answer={"id": event.decision_id, **event.request})
