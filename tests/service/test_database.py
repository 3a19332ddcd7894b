import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from service.database import CannotOpen, Database
from service.tables import metadata


def test_the_migrations_build_the_tables_that_the_code_expects(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_commit_reaches_the_disk(database):
    with database.reading() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL


def test_a_database_from_a_newer_release_is_refused(database, database_url):
    with database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(CannotOpen, match="newer release"):
        Database(database_url)


def test_a_file_that_is_no_database_is_left_as_it_is(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("my notes\n" * 100)
    with pytest.raises(CannotOpen, match="not a database"):
        Database(f"sqlite:///{notes}")
    assert notes.read_text() == "my notes\n" * 100


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("trimtab.db", "such as sqlite:///"),
        ("sqlite://", "must be a file"),
        ("sqlite:////no/such/folder/trimtab.db", "unable to open"),
        ("mysql://user:secret@localhost/db", r"user:\*\*\*@"),
    ],
)
def test_a_url_that_will_not_do_is_explained(url, message):
    with pytest.raises(CannotOpen, match=message):
        Database(url)
