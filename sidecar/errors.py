"""The ways in which the sidecar says no."""

QUOTE_FOLLOWS = ", and says: "


class Problem(Exception):
    """Something that the operator has to put right. The message names the remedy."""


class Hold(Exception):
    """A change is not safe now, and may be later. The sidecar logs why, and carries on."""


class RolledBack(Hold):
    """A change was taken back after it had reached the server, by a reload or by ending workers."""


def quoting(message: str, output: str) -> str:
    """End a message with a program's output. That may hold secrets, so it stays in the log."""
    return f"{message}{QUOTE_FOLLOWS}{' '.join(output.split())}"


def without_quote(message: str) -> str:
    ours, is_quoting, _ = message.partition(QUOTE_FOLLOWS)
    return f"{ours} (the sidecar's log has its output)" if is_quoting else ours
