"""Creates controllers, and revises their specs."""

import secrets
from typing import Any, NamedTuple

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from controllers import registry
from controllers.controller import Controller
from controllers.events import Event
from controllers.shapes import SEED_LIMIT
from service.loaded import Loaded
from service.storage import store
from service.threads import Threads


class Revision(NamedTuple):
    earlier: Loaded | None
    controller: Controller[Any]

    @property
    def changes_nothing(self) -> bool:
        return self.earlier is not None and self.earlier.controller.spec == self.controller.spec


async def rehearse(threads: Threads, name: str, body: object) -> Revision:
    """Raise what `put` would, and store nothing."""
    return await threads.compute(_revise, await threads.read(_row_if_any, name), body)


async def put(threads: Threads, name: str, body: object) -> bool:
    """Whether the controller is new."""
    revision = await rehearse(threads, name, body)
    if revision.changes_nothing:
        return False
    try:
        return await threads.write(_store, name, body, revision)
    except IntegrityError:  # there was no row to lock, and someone else has just made one
        return await threads.write(_store, name, body, revision)


def _store(connection: Connection, name: str, body: object, revision: Revision) -> bool:
    try:
        head = store.head_of(connection, name, lock=True)
    except store.NotFound:
        head = None
    if head != (revision.earlier and revision.earlier.head):
        revision = _revise(head and store.row_of(connection, name), body)
    if revision.changes_nothing:
        return False
    spec = revision.controller.spec.as_json()
    loaded = revision.earlier or Loaded(
        store.Head(store.add(connection, name, spec), 0, 0), revision.controller
    )
    loaded.controller = revision.controller
    store.save_spec(connection, loaded.write_of([Event("spec", spec)]))
    return revision.earlier is None


def _revise(row: Any, body: object) -> Revision:
    if row is None:
        return Revision(None, registry.create(body, secrets.randbelow(SEED_LIMIT)))
    earlier = Loaded.from_row(row)
    return Revision(earlier, registry.revise(earlier.controller, body))


def _row_if_any(connection: Connection, name: str) -> Any:
    try:
        return store.row_of(connection, name)
    except store.NotFound:
        return None
