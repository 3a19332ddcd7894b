"""Reads the log, a page at a time."""

import json
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Select, and_, select

from controllers.shapes import Json
from service.storage import store
from service.storage.tables import checkpoints, events

# A page ends early once its rows hold this much, so that large requests cannot make it huge.
PAGE_BYTES = 2**21
ROWS_AT_A_TIME = 64

_partner = events.alias()


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def of_decisions(connection: Connection, name: str, after: int, limit: int, newest: bool) -> Json:
    """Return a page of decisions, each with its reward if it has one.

    With `newest`, the latest come first, and the page holds those that are older than `after`.
    """
    position = store.position_of(connection, name)
    query = _events_with_partners(position, 0 if newest else after, "reward").where(
        events.c.type == "decision"
    )
    if newest:
        query = query.where(events.c.sequence < (after or position.version + 1))
        query = query.order_by(events.c.sequence.desc())
    else:
        query = query.order_by(events.c.sequence)
    rows, cursor = _page(connection, query, limit)

    def entry(row: Any) -> Json:
        logged = {"time": iso_time(row.time), "request": json.loads(row.request)}
        return json.loads(row.answer) | logged | json.loads(row.other_request or "{}")

    return {"decisions": list(map(entry, rows)), "next": cursor}


def of_events(connection: Connection, name: str, after: int, limit: int) -> Json:
    """Return a page of the whole log, which begins with a snapshot if it has been cut.

    A reward comes with its decision, so that replay need not remember every decision.
    """
    position = store.position_of(connection, name)
    query = _events_with_partners(position, after, "decision")
    rows, cursor = _page(connection, query.order_by(events.c.sequence), limit)

    def entry(row: Any) -> Json:
        event = store.event_of(row)._asdict()
        if row.type == "reward":
            decision = {"request": row.other_request, "answer": row.other_answer}
            event["decision"] = {part: json.loads(text) for part, text in decision.items()}
        logged = {"sequence": row.sequence, "time": iso_time(row.time)}
        return logged | {key: value for key, value in event.items() if value is not None}

    start = _checkpoint(connection, position) if after < position.log_start else []
    now = store.position_of(connection, name)
    if (now.id, now.log_start) != (
        position.id,
        position.log_start,
    ):  # cut or replaced as it was read
        return of_events(connection, name, after, limit)
    return {
        "events": start + list(map(entry, rows)),
        "next": cursor,
        "log": position.id,
        "latest": position.version,
    }


def _events_with_partners(
    position: store.LogPosition, after: int, partner_type: str
) -> Select[Any]:
    """Select the events after `after`, each joined to the `partner_type` event of the same id."""
    pair = and_(
        _partner.c.controller_id == position.id,
        _partner.c.decision_id == events.c.decision_id,
        _partner.c.type == partner_type,
        events.c.type != partner_type,
    )
    extra = _partner.c.request.label("other_request"), _partner.c.answer.label("other_answer")
    return (
        select(events, *extra)
        .outerjoin(_partner, pair)
        .where(
            events.c.controller_id == position.id,
            events.c.sequence > max(after, position.log_start),
        )
    )


def _page(connection: Connection, query: Select[Any], limit: int) -> tuple[list[Any], int | None]:
    """Return the rows of one page, and the `after` of the next page if there is one."""
    rows: list[Any] = []
    size = 0
    with connection.execute(
        query.limit(limit + 1).execution_options(yield_per=ROWS_AT_A_TIME)
    ) as found:
        for row in found:
            if len(rows) == limit or size > PAGE_BYTES:
                return rows, rows[-1].sequence
            rows.append(row)
            size += sum(len(cell) for cell in row if isinstance(cell, str))
    return rows, None


def _checkpoint(connection: Connection, position: store.LogPosition) -> list[Json]:
    """Return the snapshot with which a cut log begins, as a list of one event."""
    query = select(checkpoints).where(
        checkpoints.c.controller_id == position.id, checkpoints.c.sequence == position.log_start
    )
    return [
        {
            "sequence": row.sequence,
            "time": iso_time(row.time),
            "type": "snapshot",
            "request": json.loads(row.spec),
            "state": row.state,
        }
        for row in connection.execute(query)
    ]
