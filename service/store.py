"""Every SQL statement of the service. The caller owns the connection and the transaction."""

import json
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from controllers import registry
from controllers.controller import Controller
from controllers.shapes import Json
from service.tables import controllers, events

_SUMMARY = [
    controllers.c[column]
    for column in ("name", "kind", "policy", "step", "created_at", "updated_at")
]
_NAMED = controllers.c.name == bindparam("name")
# Built once, because every decision runs them.
_VERSION = select(controllers.c.id, controllers.c.version).where(_NAMED)
_ABOUT = select(events.c.type, events.c.decision_id, events.c.request, events.c.answer).where(
    events.c.controller_id == bindparam("id"),
    events.c.decision_id.in_(bindparam("decision_ids", expanding=True)),
)
_ADVANCE = update(controllers).where(
    controllers.c.id == bindparam("controller_id"), controllers.c.version == bindparam("expected")
)
_APPEND = insert(events)


class NotFound(LookupError):
    def __init__(self, name: str, what: str = "controller named", field: str = "name") -> None:
        super().__init__(f"there is no {what} {name}")
        self.field = field


class Event(NamedTuple):
    type: Literal["spec", "decision", "reward"]
    request: Json
    answer: Json | None = None
    decision_id: str | None = None


@dataclass
class Stored:
    """A controller as of one version of its row."""

    id: int
    version: int
    controller: Controller[Any]
    state_size: int = 0  # as loaded


class Write(NamedTuple):
    """Events, and the state that follows from them, to be stored together or not at all."""

    controller_id: int
    expected_version: int
    step: int
    state: str
    events: Sequence[Event]

    @classmethod
    def of(cls, stored: Stored, new_events: Sequence[Event]) -> "Write":
        controller = stored.controller
        return cls(stored.id, stored.version, controller.step, controller.snapshot(), new_events)


def version_of(connection: Connection, name: str) -> tuple[int, int]:
    """The controller's id and version."""
    row = connection.execute(_VERSION, {"name": name}).first()
    if row is None:
        raise NotFound(name)
    return row.id, row.version


def load(connection: Connection, name: str) -> Stored:
    return _restore(_row(connection, name))


def events_about(
    connection: Connection, controller_id: int, ids: Collection[str]
) -> dict[tuple[str, str], Event]:
    """The decisions with these ids and their rewards, by type and id."""
    rows = connection.execute(_ABOUT, {"id": controller_id, "decision_ids": list(ids)})
    return {
        (row.type, row.decision_id): Event(
            row.type, json.loads(row.request), json.loads(row.answer), row.decision_id
        )
        for row in rows
    }


def save(connection: Connection, writes: Sequence[Write]) -> list[bool]:
    """Store each write whose controller is still at the expected version, and say which were."""
    now, saved, rows = time.time(), [], list[Json]()
    for write in writes:
        result = connection.execute(
            _ADVANCE,
            {
                "controller_id": write.controller_id,
                "expected": write.expected_version,
                "version": write.expected_version + len(write.events),
                "step": write.step,
                "state": write.state,
                "updated_at": now,
            },
        )
        saved.append(result.rowcount == 1)
        if saved[-1]:
            rows += [
                {
                    "controller_id": write.controller_id,
                    "sequence": sequence,
                    "time": now,
                    "type": event.type,
                    "decision_id": event.decision_id,
                    "request": json.dumps(event.request),
                    "answer": event.answer and json.dumps(event.answer),
                }
                for sequence, event in enumerate(write.events, write.expected_version + 1)
            ]
    if rows:
        connection.execute(_APPEND, rows)
    return saved


def create(connection: Connection, name: str, controller: Controller[Any]) -> None:
    spec, now = controller.spec, time.time()
    row = {"name": name, "kind": spec.kind, "policy": spec.policy, "created_at": now}
    blank = {"spec": "", "state": "", "step": 0, "version": 0, "updated_at": now}
    added = connection.execute(insert(controllers).returning(controllers.c.id), row | blank)
    save_spec(connection, Stored(added.scalar_one(), 0, controller))


def save_spec(connection: Connection, stored: Stored) -> None:
    spec = stored.controller.spec.as_json()
    row = controllers.c.id == stored.id
    connection.execute(update(controllers).where(row).values(spec=json.dumps(spec)))
    save(connection, [Write.of(stored, [Event("spec", spec)])])


def remove(connection: Connection, name: str) -> None:
    if not connection.execute(delete(controllers).where(_NAMED), {"name": name}).rowcount:
        raise NotFound(name)


def describe(connection: Connection, name: str) -> Json:
    row = _row(connection, name)
    learned = _restore(row).controller.policy.learned()
    return _summary(row) | {"spec": json.loads(row.spec), "learned": learned}


def page_of_controllers(connection: Connection, after: str, limit: int) -> Json:
    query = select(*_SUMMARY).where(controllers.c.name > after).order_by(controllers.c.name)
    rows = connection.execute(query.limit(limit + 1)).all()
    return {
        "controllers": [_summary(row) for row in rows[:limit]],
        "next": rows[limit - 1].name if len(rows) > limit else None,
    }


def page_of_decisions(connection: Connection, name: str, after: int, limit: int) -> Json:
    controller_id, _ = version_of(connection, name)
    query = select(events).where(
        events.c.controller_id == controller_id,
        events.c.sequence > after,
        events.c.type == "decision",
    )
    rows = connection.execute(query.order_by(events.c.sequence).limit(limit + 1)).all()
    known = events_about(connection, controller_id, [row.decision_id for row in rows])

    def entry(row: Any) -> Json:
        logged = json.loads(row.answer) | {
            "time": _iso(row.time),
            "request": json.loads(row.request),
        }
        reward = known.get(("reward", row.decision_id))
        return logged | reward.request if reward else logged

    return {
        "decisions": [entry(row) for row in rows[:limit]],
        "next": rows[limit - 1].sequence if len(rows) > limit else None,
    }


def _row(connection: Connection, name: str) -> Any:
    row = connection.execute(select(controllers).where(_NAMED), {"name": name}).first()
    if row is None:
        raise NotFound(name)
    return row


def _restore(row: Any) -> Stored:
    controller = registry.create(json.loads(row.spec))
    controller.restore(row.state)
    return Stored(row.id, row.version, controller, len(row.state))


def _summary(row: Any) -> Json:
    summary = {column.name: getattr(row, column.name) for column in _SUMMARY}
    return summary | {"created_at": _iso(row.created_at), "updated_at": _iso(row.updated_at)}


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
