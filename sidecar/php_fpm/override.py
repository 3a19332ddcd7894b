"""The sidecar's own config file, which exists only while a reload reads it.

An override for a pool that has since been deleted kills the master at its next start. One that is
gone as soon as it has been read cannot, and any other reload brings the operator's settings back.
"""

import math
from collections.abc import Mapping
from pathlib import Path

from sidecar import processes
from sidecar.errors import Problem
from sidecar.php_fpm import config
from sidecar.php_fpm.config import Config, Pool
from sidecar.php_fpm.config_files import ConfigFiles
from sidecar.php_fpm.master import Master, has_read_its_config
from sidecar.waiting import wait_until

Settings = dict[str, dict[str, str]]  # by pool

HEADING = "; Trimtab wrote this for one reload, and removes it at once."
STARTED_SHARE = 0.25  # of a raised limit; the rest follow within about five seconds
LOAD_SECONDS = 30  # for a master to read its config


def for_limit(pool: Pool, limit: int, status_log: Path | None) -> dict[str, str]:
    settings: dict[str, object] = {"pm.max_children": limit}
    if limit > pool.limit:
        # Whatever the pool was, it now grows quickly and in steps. A static one would have every
        # child compile the same scripts at once, and the other two kinds may add very few.
        start = max(pool.limit, math.ceil(STARTED_SHARE * limit))
        settings |= {"pm": "dynamic"} | _spares(start, start, limit)
    elif pool.manager == "dynamic":
        settings |= _spares(*(min(n, limit) for n in (pool.min_spare, pool.start, pool.max_spare)))
    logging = {"access.log": str(status_log), "access.format": "%s"} if status_log else {}
    return {key: str(value) for key, value in settings.items()} | logging


def _spares(fewest: int, start: int, most: int) -> dict[str, int]:
    """Return the settings of a dynamic pool, which adds up to `fewest` children a second."""
    return {"pm.min_spare_servers": fewest, "pm.start_servers": start, "pm.max_spare_servers": most}


def as_text(settings: Mapping[str, Mapping[str, str]]) -> str:
    lines = [HEADING]
    for pool, entries in settings.items():
        lines += [f"[{_quoted(pool)}]", *(f"{k} = {_quoted(v)}" for k, v in entries.items())]
    return "\n".join([*lines, ""])


def check(master: Master, files: ConfigFiles, own: Config, settings: Settings) -> None:
    """Raises `Problem` unless PHP-FPM would take these settings, and change nothing else."""
    if files.override is None:
        raise Problem(_how_to_include(master, "includes no folder"))
    try:
        result = config.read(master, files, files.with_override(as_text(settings)))
    except Problem:
        config.read(master, files, files.lines)  # which names any fault that is the config's own
        raise Problem(_how_to_include(master, "has settings after its last include")) from None
    wanted = {pool: entries | settings.get(pool, {}) for pool, entries in own.sections.items()}
    if differences := result.entries() ^ Config(wanted).entries():
        pool, key, _ = min(differences)
        raise Problem(_how_to_include(master, f"sets {key} of {pool} after its last include"))


def remove(path: Path, pid: int) -> None:
    """Delete the file once the master has read it. One that lists it and cannot open it dies."""
    if path.exists():
        wait_until(lambda: has_read_its_config(pid) or processes.state(pid) == "Z", LOAD_SECONDS)
    path.unlink(missing_ok=True)


def _how_to_include(master: Master, fault: str) -> str:
    folder = master.config.parent / "trimtab.d"
    return (
        f"{master.config} {fault}, so a file of the sidecar's own cannot set a limit; make the "
        f"folder {folder}, end that config with `include={folder}/*.conf`, and reload PHP-FPM"
    )


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("$", "\\$"))
