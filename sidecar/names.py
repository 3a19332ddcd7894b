"""The names of controllers, from names that the operator chose for other things."""

import hashlib
import re
import socket

LONGEST_NAME = 128


def host_name() -> str:
    """Return this host's name, altered so that it can begin a controller's name."""
    return re.sub(r"[^A-Za-z0-9.-]", "-", socket.gethostname()).lstrip(".-")


def controller_name(prefix: str, group: str, member: str) -> str:
    """Return a valid name of the form prefix:group@member.

    A name that had to be altered ends in a digest, so that no two become the same.
    """
    parts = f"{group}@{member}"
    name, allowed = f"{prefix}:{parts}", f"{prefix}:{re.sub(r'[^A-Za-z0-9._:@-]', '-', parts)}"
    if name == allowed and len(name) <= LONGEST_NAME:
        return name
    return f"{allowed[: LONGEST_NAME - 9]}-{digest(name)}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:8]
