"""Keeps a digest of each full block of a log, so that a long range is read without its JSON."""

import json
import logging
from collections.abc import Iterator
from contextlib import suppress

from sqlalchemy import Connection, func, insert, select
from sqlalchemy.exc import IntegrityError

from controllers.registry import KINDS
from hindsight.digest import Digest
from service.storage.database import Database
from service.storage.store import LIVE
from service.storage.tables import controllers, digests, events

log = logging.getLogger(__name__)

# Events in a block: an hour at a period of 15 s. Stored digests depend on it.
BLOCK = 256


def read(connection: Connection, controller_id: int, first: int, last: int) -> Iterator[Digest]:
    """Yield the blocks that hold these sequence numbers. One that is not stored is made afresh."""
    blocks = range(first // BLOCK, last // BLOCK + 1)
    its = digests.c.controller_id == controller_id
    query = select(digests).where(its, digests.c.block.between(blocks[0], blocks[-1]))
    stored = {row.block: row for row in connection.execute(query)}
    for block in blocks:
        if row := stored.pop(block, None):
            yield Digest.unpacked(row.paths, row.numbers)
        else:
            yield _made(connection, controller_id, block)


def catch_up(database: Database) -> Iterator[None]:
    """Store the digests that are missing, and yield after each."""
    row = controllers.c
    newest = select(func.max(digests.c.block)).where(digests.c.controller_id == row.id)
    undone = func.coalesce(newest.scalar_subquery() + 1, row.log_start // BLOCK)
    full = (row.version + 1) // BLOCK
    with_knobs = [name for name, kind in KINDS.items() if kind.periodic]
    query = select(row.id, undone, full).where(LIVE, row.kind.in_(with_knobs), undone < full)
    with database.reading() as connection:
        behind = connection.execute(query).all()
    for controller_id, first, end in behind:
        for block in range(first, end):
            _store(database, controller_id, block)
            yield


def _store(database: Database, controller_id: int, block: int) -> None:
    try:
        with database.reading() as connection:
            paths, numbers = _made(connection, controller_id, block).packed()
    except ValueError as error:
        log.error(
            "block %d of log %d is damaged, and has no digest: %s", block, controller_id, error
        )
        paths, numbers = Digest.of([]).packed()
    new = {"controller_id": controller_id, "block": block, "paths": paths, "numbers": numbers}
    # Another replica was quicker, or the controller has been deleted.
    with suppress(IntegrityError), database.writing() as connection:
        connection.execute(insert(digests), new)


def _made(connection: Connection, controller_id: int, block: int) -> Digest:
    query = select(events.c.sequence, events.c.time, events.c.request, events.c.answer).where(
        events.c.controller_id == controller_id,
        events.c.sequence.between(block * BLOCK, (block + 1) * BLOCK - 1),
        events.c.type == "decision",
    )
    decisions = []
    for sequence, time, request, answer in connection.execute(query.order_by(events.c.sequence)):
        # It may have been a bandit before it started afresh, with requests of any size.
        if "changed" in (answered := json.loads(answer)):
            logged = {"request": json.loads(request), "answer": answered}
            decisions.append({"sequence": sequence, "time": time} | logged)
    return Digest.of(decisions)
