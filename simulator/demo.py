"""A few simulated servers that are tuned through a live service, with a commentary."""

import json
import time
from dataclasses import dataclass

from rich.console import Console
from rich.table import Table

from controllers.control.knob_spec import KnobValue
from controllers.shapes import Json
from simulator.environments.apache_linear import ApacheLinear
from simulator.environments.apache_prefork import ApachePrefork
from simulator.environments.arms import Bernoulli
from simulator.environments.base import Environment
from simulator.environments.mdps import RiverSwim
from simulator.play import RemoteController, play, spec_for
from web.client import connect

PERIODS_BETWEEN_TABLES = 15  # so that every other one shows WordPress in its rush
PERIODS_BETWEEN_OVERLOAD_LINES = 5


@dataclass
class DemoServer:
    """One simulated server of the demo."""

    name: str
    policy: str
    environment: Environment
    story: str
    changes: int = 0


def _servers() -> list[DemoServer]:
    rush = {"traffic": "rush"}
    stampede = {
        "site": "wordpress",
        "traffic": "stampede",
        "max_clients": 150,
        "memory_ceiling": 1600,
    }
    with_reflexes = ApachePrefork(1, stampede | {"reflexes": True})
    return [
        DemoServer("news", "tracking-ofu", with_reflexes, "WordPress, with too many visitors"),
        DemoServer("news-untuned", "fixed", ApachePrefork(1, stampede), "the same, left as it is"),
        DemoServer(
            "shop", "tracking-ofu", ApachePrefork(1, rush), "a quick page, short of workers"
        ),
        DemoServer("shop-untuned", "fixed", ApachePrefork(1, rush), "the same, left as it is"),
        DemoServer("blog", "tracking-ofu", ApacheLinear(2, {}), "linear, starting off target"),
        DemoServer("wiki", "tracking-psrl", ApacheLinear(3, {}), "the same, with another policy"),
    ]


def _others() -> dict[str, Environment]:
    return {"banner": Bernoulli(1, {"means": [0.2, 0.35, 0.5, 0.7]}), "river": RiverSwim(1, {})}


def run_demo(url: str, periods: int, pace: float) -> None:
    console, servers = Console(markup=False, highlight=False), _servers()
    with connect(url) as service:
        runs, others = [], []
        console.print(f"The service is at {url}, on a temporary SQLite database.", style="bold")
        for server in servers:
            spec = spec_for(server.environment, server.policy, seed=1)
            runs.append(
                play(RemoteController(service, server.name, spec), server.environment, periods)
            )
            console.print(f"  {server.name:13} {server.story} ({server.policy})")
        for name, world in _others().items():
            remote = RemoteController(service, name, spec_for(world, None, seed=1))
            others.append(play(remote, world, periods))
        console.print("Watch it on the dashboard (Ctrl-C stops it):", style="bold")
        for name in ("news", "shop"):
            console.print(f"  {url}/#{name}?beside={name}-untuned", soft_wrap=True)
        console.print(f"  {url}/ has the whole fleet, with a bandit and an MDP\n")

        for period in range(1, periods + 1):
            for server, run in zip(servers, runs, strict=True):
                before, answer = server.environment.observation["knobs"], next(run)
                after = server.environment.observation["knobs"]
                if after != before:
                    server.changes += 1
                    moves = _moves(before, after)
                    line = f"period {period:<4} {server.name:5} {moves}: {answer['reason']}"
                    console.print(line, soft_wrap=True)
                elif (
                    answer["reason"].startswith("overloaded")
                    and period % PERIODS_BETWEEN_OVERLOAD_LINES == 0
                ):
                    line = f"period {period:<4} {server.name} is {answer['reason']}"
                    console.print(line, soft_wrap=True)
            for run in others:
                next(run)
            if period % PERIODS_BETWEEN_TABLES == 0 or period == periods:
                console.print(_table(servers, period))
            time.sleep(pace)


def _moves(before: Json, after: Json) -> str:
    moved = [name for name in after if after[name] != before[name]]
    return ", ".join(f"{name} {_shown(before[name])} to {_shown(after[name])}" for name in moved)


def _shown(value: KnobValue) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value) if isinstance(value, bool) else f"{value:g}"


def _goal(signal: Json) -> str:
    for kind, sign in (("ceiling", "≤ "), ("floor", "≥ "), ("target", "")):
        if kind in signal:
            return f"{sign}{signal[kind]:g}"
    return "minimize" if signal.get("minimize") else "maximize"


def _visitors(server: ApachePrefork) -> str:
    totals = server.totals
    return f"{totals.answers} served\n{totals.timeouts} timeouts" + f"\n{totals.shed} shed" * (
        totals.shed > 0
    )


def _table(servers: list[DemoServer], period: int) -> Table:
    table = Table("server", "signals (goal)", "knobs", "changes", "visitors so far")
    table.title = f"After {period} periods"
    for server in servers:
        environment = server.environment
        goals = {name: _goal(signal) for name, signal in environment.controller["signals"].items()}
        signals, knobs = environment.observation["signals"], environment.observation["knobs"]
        table.add_row(
            server.name,
            "\n".join(f"{name} {value:.3g} ({goals[name]})" for name, value in signals.items()),
            "\n".join(f"{name} {_shown(value)}" for name, value in knobs.items()),
            str(server.changes),
            _visitors(environment) if isinstance(environment, ApachePrefork) else "",
        )
    return table
