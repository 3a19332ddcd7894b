"""A private PostgreSQL cluster on loopback, for tests and benchmarks."""

import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from benchmarks.ports import free_port


def programs() -> Path | None:
    """Debian keeps them off the PATH."""
    on_path = shutil.which("pg_ctl")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    return found[-1].resolve().parent if found else None


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        options = "--username=trimtab --auth=trust --encoding=UTF8 --locale=C --no-sync"
        self._control("initdb", "-o", f"{options} --wal-segsize=1")

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c max_wal_size=1GB"
        self._control("start", "--log", str(self.folder / "log"), "-o", options)

    def crash(self) -> None:
        """Stop with no checkpoint, so that the next start has to recover."""
        self._control("stop", "--mode=immediate", check=False)

    def new_database(self, options: str = "") -> str:
        name = f"trimtab_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def url(self, database: str) -> str:
        return f"postgresql://trimtab@127.0.0.1:{self.port}/{database}"

    def _control(self, *arguments: str, check: bool = True) -> None:
        command = [f"{programs()}/pg_ctl", "-D", str(self.folder / "data"), *arguments]
        subprocess.run(
            command, user=self._user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL
        )


@contextmanager
def running_cluster(within: Path | None = None) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="trimtab-postgres-", dir=within) as folder:
        cluster = Cluster(Path(folder))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.crash()
