"""Opens the database and brings its schema up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection as SqliteConnection

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

# Seconds to wait for another process's write. Beyond that, a 503 serves a caller better.
BUSY_TIMEOUT = 5


class CannotOpen(Exception):
    pass


class Database:
    def __init__(self, url: str) -> None:
        try:
            self.url = make_url(url)
        except (ArgumentError, ValueError):
            raise CannotOpen(
                "the database is given as a URL, such as sqlite:///trimtab.db"
            ) from None
        if self.url.drivername not in ("sqlite", "sqlite+pysqlite"):
            raise CannotOpen(f"{self.url}: only sqlite:/// URLs are supported")
        if self.url.database in (None, "", ":memory:"):
            raise CannotOpen(
                "the database must be a file, so that what is learned outlives a restart"
            )
        self.engine = create_engine(self.url, connect_args={"timeout": BUSY_TIMEOUT})
        event.listen(self.engine, "connect", _configure_sqlite)
        try:
            self._migrate()
        except DBAPIError as error:
            raise CannotOpen(f"cannot open {self.url}: {error.orig}") from None

    def reading(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends."""
        with self.engine.begin() as connection:
            # Take the write lock now: one taken after a read fails at once if it is contended.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "migrations:")
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self.writing() as connection:
            found = MigrationContext.configure(connection).get_current_revision()
            if found and found not in known:
                raise CannotOpen(
                    f"{self.url} has schema {found}, which is from a newer release of Trimtab "
                    "or from another program; it was left as it is"
                )
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _configure_sqlite(connection: SqliteConnection, _: object) -> None:
    connection.isolation_level = None  # `writing` begins transactions, not the driver
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
