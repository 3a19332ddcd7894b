"""`trimtab pause`, `pin` and `resume`"""

from typing import Annotated

import typer
from typer import Argument

from cli.options import SERVICE_URL, Service, Token, assignments
from cli.remote import connected, path_of


def pause(name: str, service: Service = SERVICE_URL, token: Token = None) -> None:
    """Hold a controller's knobs where they are. It goes on learning."""
    with connected(service, token) as remote:
        remote.call("POST", f"{path_of(name)}/pause", {})
    typer.echo(f"{name} is paused")


def pin(
    name: str,
    values: Annotated[list[str], Argument(help="KNOB=VALUE for each knob, or a bandit's arm.")],
    service: Service = SERVICE_URL,
    token: Token = None,
) -> None:
    """Pause a controller, and move these knobs to these values."""
    with connected(service, token) as remote:
        is_arm = len(values) == 1 and remote.call("GET", path_of(name))["kind"] == "bandit"
        action = values[0] if is_arm else assignments(values, "VALUES")
        remote.call("POST", f"{path_of(name)}/pause", {"action": action})
    typer.echo(f"{name} is paused, and pinned to {' '.join(values)}")


def resume(name: str, service: Service = SERVICE_URL, token: Token = None) -> None:
    """Let a controller's policy decide again."""
    with connected(service, token) as remote:
        remote.call("POST", f"{path_of(name)}/resume", {})
    typer.echo(f"{name} is running")
