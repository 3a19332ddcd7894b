"""A Trimtab service for a trial's sidecars."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from service.app import create_app
from service.storage.migrate import open_database
from web.server import in_background, listen


@contextmanager
def private_service() -> Iterator[str]:
    """Gives its URL. Its database goes with it."""
    with tempfile.TemporaryDirectory() as folder:
        app = create_app(open_database(f"sqlite:///{folder}/trimtab.db"))
        with in_background(app, listen("127.0.0.1", 0, None)) as url:
            yield url
