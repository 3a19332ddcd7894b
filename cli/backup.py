"""`trimtab backup` and `trimtab restore`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from cli.options import DATABASE_URL, Db
from cli.output import plain_errors


def backup(
    file: Annotated[Path, Argument(dir_okay=False, help="A new SQLite file.")],
    db: Db = DATABASE_URL,
) -> None:
    """Copy the database to a file. It is safe while the service runs."""
    from service.storage.backup import back_up
    from service.storage.database import CannotOpen

    with plain_errors(CannotOpen, OSError):
        typer.echo(f"Saved {_listed(back_up(db, file))} in {file}")


def restore(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="From `trimtab backup`.")],
    db: Db = DATABASE_URL,
) -> None:
    """Copy a backup into a new, empty database."""
    from service.storage import backup
    from service.storage.database import CannotOpen

    with plain_errors(CannotOpen, OSError):
        typer.echo(f"Restored {_listed(backup.restore(file, db))}")


def _listed(rows: dict[str, int]) -> str:
    return f"{rows['controllers']} controllers and {rows['events']} events"
