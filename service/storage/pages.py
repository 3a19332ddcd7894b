"""Reads the log, a page at a time."""

import json
import math
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, and_, literal, select, tuple_

from controllers.shapes import Json
from hindsight.words import iso_time
from service.storage import store
from service.storage.tables import checkpoints, events

# A page ends early once its rows hold this much, so that large requests cannot make it huge.
PAGE_BYTES = 2**21
ROWS_AT_A_TIME = 64
# An outcome comes with the next request, unless other events or another caller got in between.
EVENTS_TO_AN_OUTCOME = 4

_partner = events.alias()


class Wanted(NamedTuple):
    """Which page. With `newest_first`, it holds the events that are older than `after`.

    With `times` (since, until), events are in order of time. That is the order of the log, unless
    the service's clock was set back.
    """

    after: int
    limit: int
    newest_first: bool = False
    times: tuple[float, float] | None = None


def of_decisions(connection: Connection, name: str, wanted: Wanted) -> Json:
    """Return a page of decisions, each with its reward or its outcome if it has one."""
    position = store.position_of(connection, name)
    query = _events_with_partners(position, "reward").where(events.c.type == "decision")
    rows, cursor = _page(connection, position, query, wanted)

    def entry(row: Any) -> Json:
        logged = {"time": iso_time(row.time), "request": json.loads(row.request)}
        return json.loads(row.answer) | logged | json.loads(row.other_request or "{}")

    decisions = list(map(entry, rows))
    if any("changed" in decision for decision in decisions):
        last = max(row.sequence for row in rows)
        following = select(events.c.request).where(
            events.c.controller_id == position.id,
            events.c.sequence.between(last + 1, last + EVENTS_TO_AN_OUTCOME),
            events.c.type == "decision",
        )
        _add_outcomes(decisions, list(map(json.loads, connection.scalars(following))))
    return {"decisions": decisions, "next": cursor}


def _add_outcomes(decisions: list[Json], later_requests: list[Json]) -> None:
    by_step = {decision["step"]: decision for decision in decisions}
    for request in [*(decision["request"] for decision in decisions), *later_requests]:
        outcome = dict(request.get("sidecar", {}).get("outcome", {}))
        if advice := by_step.get(outcome.pop("step", None)):
            advice["outcome"] = outcome


def of_events(connection: Connection, name: str, wanted: Wanted) -> Json:
    """Return a page of the whole log, which begins with a snapshot if it has been cut.

    A reward comes with its decision, so that replay need not remember every decision.
    """
    position = store.position_of(connection, name)
    rows, cursor = _page(connection, position, _events_with_partners(position, "decision"), wanted)

    def entry(row: Any) -> Json:
        event = store.event_of(row)._asdict()
        if row.type == "reward":
            decision = {"request": row.other_request, "answer": row.other_answer}
            event["decision"] = {part: json.loads(text) for part, text in decision.items()}
        logged = {"sequence": row.sequence, "time": iso_time(row.time)}
        return logged | {key: value for key, value in event.items() if value is not None}

    is_from_the_cut = wanted.after < position.log_start and not wanted.times
    start = _checkpoint(connection, position) if is_from_the_cut else []
    now = store.position_of(connection, name)
    if (now.id, now.log_start) != (position.id, position.log_start):
        return of_events(connection, name, wanted)  # it was cut or replaced as it was read
    return {
        "events": start + list(map(entry, rows)),
        "next": cursor,
        "log": position.id,
        "latest": position.version,
    }


def _events_with_partners(position: store.LogPosition, partner_type: str) -> Select[Any]:
    """Select a log's events, each joined to the `partner_type` event of the same id."""
    pair = and_(
        _partner.c.controller_id == position.id,
        _partner.c.decision_id == events.c.decision_id,
        _partner.c.type == partner_type,
        events.c.type != partner_type,
    )
    extra = _partner.c.request.label("other_request"), _partner.c.answer.label("other_answer")
    its = events.c.controller_id == position.id
    return select(events, *extra).outerjoin(_partner, pair).where(its)


def _in_log_order(position: store.LogPosition, query: Select[Any], wanted: Wanted) -> Select[Any]:
    sequence = events.c.sequence
    if wanted.newest_first:
        end = wanted.after or position.version + 1
        return query.where(sequence > position.log_start, sequence < end).order_by(sequence.desc())
    return query.where(sequence > max(wanted.after, position.log_start)).order_by(sequence)


def _in_time_order(
    connection: Connection, position: store.LogPosition, query: Select[Any], wanted: Wanted
) -> Select[Any]:
    """Walk the index of times, from the later of the range's start and the last page's end."""
    since, until = wanted.times or (-math.inf, math.inf)
    time, sequence = events.c.time, events.c.sequence
    if wanted.after:
        reached = select(time).where(
            events.c.controller_id == position.id, sequence <= wanted.after
        )
        # If retention has cut that event, it has cut all those before it.
        at = connection.scalar(reached.order_by(sequence.desc()).limit(1)) or 0.0
        key, cursor = tuple_(time, sequence + 0), tuple_(literal(at), literal(wanted.after))
        if wanted.newest_first:
            query, until = query.where(key < cursor), min(until, math.nextafter(at, math.inf))
        else:
            query, since = query.where(key > cursor), max(since, at)
    # With + 0, the planner cannot prefer the index of sequences.
    query = query.where(time >= since, time < until, sequence + 0 > position.log_start)
    order = (time.desc(), sequence.desc()) if wanted.newest_first else (time, sequence)
    return query.order_by(*order)


def _page(
    connection: Connection, position: store.LogPosition, query: Select[Any], wanted: Wanted
) -> tuple[list[Any], int | None]:
    """Return the rows of one page, and the `after` of the next page if there is one."""
    if wanted.times:
        query = _in_time_order(connection, position, query, wanted)
    else:
        query = _in_log_order(position, query, wanted)
    limit = wanted.limit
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
