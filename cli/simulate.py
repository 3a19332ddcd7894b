"""`trimtab simulate`"""

import json
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cli.options import Token, assignments
from cli.output import plain_errors

REPORTS = 10  # lines of progress in a run


def simulate(
    environment: Annotated[str | None, Argument(help="Left out: list the environments.")] = None,
    policy: Annotated[str | None, Option(help="Default: the one that the spec would get.")] = None,
    steps: Annotated[int, Option(min=1)] = 1000,
    seed: Annotated[int, Option(min=0, help="Of the environment and of the policy.")] = 1,
    param: Annotated[
        list[str] | None, Option(help="The environment's NAME=VALUE; repeatable.")
    ] = None,
    option: Annotated[list[str] | None, Option(help="The policy's NAME=VALUE; repeatable.")] = None,
    service: Annotated[str | None, Option(help="Use the live service at this URL.")] = None,
    token: Token = None,
    name: Annotated[str | None, Option(help="Of the controller there. Default: a new one.")] = None,
    actions: Annotated[
        Path | None, Option(help="Write each action here, as a line of JSON.")
    ] = None,
) -> None:
    """Run one policy in one environment, and print its regret."""
    import httpx

    from controllers import registry
    from controllers.shapes import Invalid
    from simulator import play
    from simulator.environments import catalogue

    if environment is None:
        for entry in catalogue.describe():
            typer.echo(f"{entry['name']:15} {entry['kind']:8} {entry['summary']}")
            typer.echo(f"{'':24} parameters: {', '.join(entry['params']) or 'none'}")
        return

    with plain_errors(Invalid, play.ServiceError, httpx.InvalidURL, OSError), ExitStack() as stack:
        world = catalogue.create(environment, seed, assignments(param, "--param"))
        spec = play.spec_for(world, policy, seed) | {"options": assignments(option, "--option")}
        local = registry.create(spec)
        player: play.Player = local
        typer.echo(f"{local.spec.policy} on {environment}, seed {seed}")
        if service:
            client = stack.enter_context(play.connect(service, token))
            name = name or f"{environment}-{uuid.uuid4().hex[:8]}"
            player = play.RemoteController(client, name, spec)
            typer.echo(f"through the controller {name}, which stays in the service")
        log = stack.enter_context(actions.open("w")) if actions else None
        for step, answer in enumerate(play.play(player, world, steps), 1):
            if log:
                print(json.dumps(answer["action"]), file=log)
            if step % max(steps // REPORTS, 1) == 0 or step == steps:
                typer.echo(f"step {step:<8} regret {world.regret:.6g}")
