"""`trimtab export`, `replay` and `evaluate`"""

import json
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cli.options import SERVICE_URL, Service, Token, assignments, finite
from cli.output import plain_errors, print_table
from cli.remote import connected
from web.client import ServiceError

LONGEST_LIST = 300  # characters of names in a message

File = Annotated[Path, Argument(exists=True, dir_okay=False)]
TimeColumn = Annotated[str | None, Option(help="If it is not found by itself.")]


def export(name: str, service: Service = SERVICE_URL, token: Token = None) -> None:
    """Write a controller's log to standard output, as JSON Lines."""
    with connected(service, token) as remote:
        first = None
        for page in remote.events(name):
            was_cut = first and page["events"] and page["events"][0]["type"] == "snapshot"
            first = first or page
            if was_cut or page["log"] != first["log"]:
                raise ServiceError(f"the log of {name} was cut or replaced meanwhile; export again")
            # A busy controller's log never ends, so stop where it ended when the export began.
            events = [event for event in page["events"] if event["sequence"] <= first["latest"]]
            typer.echo("".join(f"{json.dumps(event)}\n" for event in events), nl=False)
            if len(events) < len(page["events"]):
                return


def replay(file: File) -> None:
    """Run an exported log again, and confirm every action or show the first that differs."""
    from controllers.shapes import Invalid
    from simulator.replay import log

    with plain_errors(Invalid, OSError), file.open("rb") as opened:
        run = log.replay(log.read_log(opened))
    if not run.difference:
        typer.echo(f"Confirmed all {run.confirmed} actions of {run.controller.spec.policy}")
        return
    number, line, replayed = run.difference
    typer.echo(f"Line {number} differs, after {run.confirmed} actions that agree ({line.time})")
    typer.echo(f"  request:  {json.dumps(line.request)}")
    for label, answer in (("logged:  ", line.answer), ("replayed:", replayed)):
        typer.echo(f"  {label} {json.dumps({k: v for k, v in answer.items() if k != 'id'})}")
    if run.is_of_another_version:
        typer.echo(
            f"That is to be expected: version {run.logged_version} of {run.controller.spec.policy} "
            f"began this log, and this release has version {run.controller.policy.version}, which "
            "decides otherwise. Only the release that wrote an action can confirm it."
        )
    raise typer.Exit(1)


def evaluate(
    file: File,
    policy: Annotated[list[str] | None, Option(help="Repeatable. Default: the spec's.")] = None,
    option: Annotated[list[str] | None, Option(help="The policy's NAME=VALUE; repeatable.")] = None,
    arm: Annotated[list[str] | None, Option(help="Always choosing this arm; repeatable.")] = None,
    missing_reward: Annotated[
        float | None, Option(callback=finite, help="For decisions with none. Default: skip them.")
    ] = None,
    action_column: str | None = None,
    reward_column: str | None = None,
    probability_column: str | None = None,
    time_column: TimeColumn = None,
    seed: Annotated[int, Option(min=0, max=2**32)] = 1,
) -> None:
    """Estimate what another policy would have earned, from a bandit's export or a CSV."""
    import numpy as np

    from controllers import registry
    from controllers.shapes import Invalid
    from simulator.replay import off_policy
    from simulator.replay.bandit_logs import read_bandit_log
    from simulator.replay.names import meant_by

    if option and arm and not policy:
        raise typer.BadParameter("goes with --policy", param_hint="--option")
    columns = {"action": action_column, "reward": reward_column, "probability": probability_column}
    with plain_errors(Invalid, OSError):
        spec, decisions = read_bandit_log(file, columns | {"time": time_column})
        filled = [d._replace(reward=missing_reward) if d.reward is None else d for d in decisions]
        rewarded = [decision for decision in filled if decision.reward is not None]
        if not rewarded:
            raise Invalid(str(file), "has no decision with a reward")
        candidates = {}
        chosen: list[str | None] = [*(policy or [])] if policy or arm else [None]
        for name in chosen:
            wanted = {"policy": name, "seed": seed, "options": assignments(option, "--option")}
            controller = registry.create(spec | wanted)
            candidates[controller.spec.policy] = controller
        arms = list(spec.get("arms", []))
        for typed in arm or []:
            if len(meant := meant_by(typed, arms)) != 1:
                known = textwrap.shorten(", ".join(arms), LONGEST_LIST) or "none"
                raise Invalid("--arm", f"the log has no arm named {typed}; it has {known}")
            name = arms[meant[0]]
            candidates[f"always {name}"] = controller = registry.create(spec, seed)
            controller.pause({"action": name})
        found = {name: off_policy.estimate(c, rewarded, seed) for name, c in candidates.items()}

    rewards, bounds = np.array([d.reward for d in rewarded]), controller.spec.reward_range
    logged = off_policy.weighted_mean(rewards, np.ones(len(rewards)), bounds)
    typer.echo(f"The {len(rewarded):,} logged decisions earned {_shown(logged)} each.")
    if skipped := len(decisions) - len(rewarded):
        typer.echo(f"{skipped:,} with no reward are left out. If none means 0: --missing-reward 0")
    rows = [
        [name, _shown(e.replay), f"{e.lived.sum():,}", _shown(e.weighted), f"{e.effective:,.0f}"]
        for name, e in found.items()
        if e.supported
    ]
    if rows:
        head = ["", "replay", "decisions", "inverse propensity", "effective"]
        print_table("Mean reward, with a 95% interval", [head, *rows])
    for name, e in found.items():
        if not e.supported:
            tried = f"{min(e.support, 1):.0%} of its choices, in {e.lived.sum()} usable decisions"
            typer.echo(f"No estimate for {name}: the log tries {tried}.")


def _shown(interval: Any) -> str:
    mean, low, high = interval
    if low is None:
        return "too few"
    return f"{mean:.3g} ({low:.3g} to {high:.3g})"
