"""`trimtab pause`, `pin` and `resume`"""

import json
from typing import Annotated, Any

import typer
from typer import Argument

from cli.options import SERVICE_URL, Service, Token, assigned_texts, json_or_text
from cli.remote import connected


def pause(name: str, service: Service = SERVICE_URL, token: Token = None) -> None:
    """Hold a controller's knobs where they are, in place of any pins. It goes on learning."""
    with connected(service, token) as remote:
        remote.call_about(name, "POST", "/pause", {})
    typer.echo(f"{name} is paused")


def pin(
    name: str,
    values: Annotated[list[str], Argument(help="KNOB=VALUE for each knob, or a bandit's arm.")],
    service: Service = SERVICE_URL,
    token: Token = None,
) -> None:
    """Pause a controller, and move these knobs to these values. Other pins stay."""
    with connected(service, token) as remote:
        found = remote.call_about(name, "GET")
        action: Any = values[0]
        if found["kind"] != "bandit" or len(values) > 1:
            knobs = found["spec"].get("knobs", {})
            action = {
                knob: _value_meant(text, knobs.get(knob, {}).get("choices", []))
                for knob, text in assigned_texts(values, "VALUES").items()
            }
        receipt = remote.call_about(name, "POST", "/pause", {"action": action, "keep_pins": True})
    pins = json.dumps(receipt["paused"]["action"], ensure_ascii=False)
    typer.echo(f"{name} is paused, and pinned to {pins}")


def resume(name: str, service: Service = SERVICE_URL, token: Token = None) -> None:
    """Let a controller's policy decide again."""
    with connected(service, token) as remote:
        remote.call_about(name, "POST", "/resume", {})
    typer.echo(f"{name} is running")


def _value_meant(text: str, choices: list[Any]) -> Any:
    """Only the knob's choices tell whether 1 or true is a name."""
    if text in choices:
        return text
    is_switch = any(isinstance(choice, bool) for choice in choices)
    return json_or_text(text.lower() if is_switch else text)
