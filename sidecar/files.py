"""Writes that a crash cannot leave half done."""

import os
import shutil
from pathlib import Path


def write_atomically(path: Path, content: bytes, modified_ns: int | None = None) -> None:
    """Replace the file, keeping its owner and mode. A symbolic link stays one."""
    path = path.resolve()
    # Hidden, and with another ending, so that no wildcard in a server's config can match it.
    draft = path.with_name(f".{path.name}.trimtab-draft")
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            if path.exists():
                owner = path.stat()
                os.chown(draft, owner.st_uid, owner.st_gid)
                shutil.copystat(path, draft)
            file.write(content)
            file.flush()
            if modified_ns is not None:
                os.utime(draft, ns=(modified_ns, modified_ns))
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
