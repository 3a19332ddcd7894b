"""Ports for private servers."""

import socket
from contextlib import ExitStack


def free_ports(count: int) -> list[int]:
    """All are held at once, or the kernel might give the same one twice."""
    with ExitStack() as held:
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def free_port() -> int:
    return free_ports(1)[0]
