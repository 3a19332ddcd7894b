"""Writes the fixture of a release, by running that release's own service.

    mkdir /tmp/release && git archive 678e1a5 | tar -x -C /tmp/release
    python tests/data/released/write.py /tmp/release

The files go beside this one, and are named after the release's schema:

- `0002.sqlite` is the database.
- `0002.json` has, for each controller, the `spec` that was last PUT, how the release `described`
  it, and the `next` requests with the actions that the release gave for them after a restart.
  Some also have a `token`, or the id of a decision whose reward is still `due`.
- `0002-exports/` has what the release's `trimtab export` wrote for a few controllers.

Trimtab's modules are imported inside the functions, once the release's tree is first on the path.
"""

import copy
import json
import math
import random
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import httpx

Json = dict[str, Any]

HERE = Path(__file__).parent
SEED = 1
ADMIN_TOKEN = "only-for-writing-the-fixture"
USUAL_STEPS, NEXT_STEPS = 12, 3
RETENTION_SECONDS = 0.4
EXPORTED = (
    "ceilings-tracking-ofu",
    "ceiling-knob-thompson",
    "cut-tracking-ofu",
    "bandit-thompson",
    "control-ofulq",
)
# The environment and its parameters, for each bandit policy that is not run on plain arms.
BANDIT_ENVIRONMENTS = {
    "oful": ("linear", {"dimension": 3, "arms": 4}),
    "linear-thompson": ("shortest-path", {"size": 3}),
    "sparse-oful": ("sparse", {"dimension": 6, "arms": 4, "non_zeros": 2}),
    "glm-ucb": ("logistic", {"dimension": 3, "arms": 4}),
    "kernel-ucb": ("smooth", {}),
}


class OneKnobServer:
    """A server with one knob, `workers`, and one signal, which is a noisy function of it."""

    kind = "control"

    def __init__(self, signal: str, goal: Json, of: Callable[[float], float], noise: float) -> None:
        self.signal, self.of, self.noise, self.rng = signal, of, noise, random.Random(SEED)
        knob = {"min": 1, "max": 100, "initial": 20, "resolution": 1}
        self.controller = {"kind": "control", "signals": {signal: goal}, "knobs": {"workers": knob}}
        self.step({"workers": 20})

    def step(self, action: Json) -> float:
        value = self.of(action["workers"]) + self.rng.gauss(0, self.noise)
        self.observation = {"signals": {self.signal: value}, "knobs": action}
        return 0.0


class Run:
    """One controller in the service, and the environment that it steers."""

    def __init__(self, api: httpx.Client, name: str, environment: Any, spec: Json) -> None:
        self.api, self.name, self.environment = api, name, environment
        self.steps = 0
        self.fixture: Json = {}
        self.put(spec)

    def call(self, method: str, rest: str = "", body: Json | None = None) -> Any:
        response = self.api.request(method, f"/v1/controllers/{self.name}{rest}", json=body)
        assert response.is_success, (self.name, response.text)
        return response.json()

    def put(self, spec: Json) -> None:
        self.call("PUT", body=spec)
        self.fixture["spec"] = spec

    def decide(self, rewarded: bool = True) -> tuple[Json, Json]:
        """Play one step, and return its request and its answer."""
        request, spec = dict(self.environment.observation), self.fixture["spec"]
        for group in {"signals", "knobs"} & request.keys():
            request[group] = {k: v for k, v in request[group].items() if k in spec[group]}
        answer = self.call("POST", "/decisions", {"id": f"d{self.steps}"} | request)
        self.steps += 1
        action = answer["action"]
        if spec["kind"] == "control":  # a knob that the spec leaves out stays where it is
            action = self.environment.observation.get("knobs", {}) | action
        reward = self.environment.step(action)
        if spec["kind"] == "bandit" and rewarded:
            self.call("POST", f"/decisions/{answer['id']}/reward", {"reward": reward})
        return request, answer

    def play(self, steps: int) -> "Run":
        for _ in range(steps):
            self.decide()
        return self

    def play_until(self, reached: Callable[[Json], bool]) -> "Run":
        assert any(reached(self.decide()[1]) for _ in range(200)), f"{self.name} never got there"
        return self

    def describe(self) -> None:
        self.fixture["described"] = self.call("GET")


def simulated(name: str, **params: Any) -> Any:
    from simulator.environments.catalogue import create

    return create(name, SEED, params)


def start(api: httpx.Client, name: str, environment: Any, policy: str, **options: Any) -> Run:
    spec = copy.deepcopy(environment.controller) | {"policy": policy, "seed": SEED}
    if policy in ("pi", "ratio"):  # they need hints
        spec["knobs"]["keep_alive"]["lowers"] = ["cpu"]
        spec["knobs"]["max_clients"]["raises"] = ["memory"]
    if policy == "smooth-psrl":  # it takes one signal and one knob
        del spec["signals"]["memory"], spec["knobs"]["max_clients"]
    return Run(api, name, environment, spec | ({"options": options} if options else {}))


def one_of_every_policy(api: httpx.Client) -> Iterator[Run]:
    for entry in api.get("/v1/policies").json():
        kind, policy = entry["kind"], entry["name"]
        if kind == "bandit":
            name, params = BANDIT_ENVIRONMENTS.get(policy, ("bernoulli", {"arms": 3}))
        elif kind == "control":
            name, params = "two-knobs" if policy == "knob-thompson" else "apache-linear", {}
        else:
            name, params = {"mdp": "riverswim", "pool": "pool"}[kind], {}
        options = {"frequencies": 8} if policy == "kernel-ucb" else {}  # a far smaller state
        environment = simulated(name, **params)
        yield start(api, f"{kind}-{policy}", environment, policy, **options).play(USUAL_STEPS)


def tracking_cases(api: httpx.Client) -> Iterator[Run]:
    for policy in ("tracking-ofu", "tracking-psrl"):
        crowded = simulated("apache-prefork", traffic="rush")
        yield start(api, f"ceilings-{policy}", crowded, policy).play(60)

        backlog = OneKnobServer("backlog_bytes", {"target": 0}, lambda n: 2e6 * (45 - n), 5e5)
        yield start(api, f"zero-target-{policy}", backlog, policy).play(25)

        hopeless = OneKnobServer("cpu", {"target": 0.3}, lambda n: 0.9 - n / 1000, 0.005)
        run = start(api, f"unreachable-{policy}", hopeless, policy)
        yield run.play_until(lambda _, run=run: run.call("GET")["condition"] == "unreachable")


def knob_thompson_cases(api: httpx.Client) -> Iterator[Run]:
    policy = "knob-thompson"
    capped = simulated("collapsing", ceiling=True, change="load")
    yield start(api, f"ceiling-{policy}", capped, policy).play(150)
    yield start(api, f"minimize-{policy}", simulated("collapsing", aim="latency"), policy).play(50)

    run = start(api, f"mid-trial-{policy}", simulated("collapsing"), policy).play(30)
    yield run.play_until(lambda answer: "measuring a trial" in answer["reason"])

    profit = OneKnobServer("profit", {"maximize": True}, lambda n: 30 * math.log(n / 25), 1)
    yield start(api, f"negative-{policy}", profit, policy).play(40)


def operator_cases(api: httpx.Client) -> Iterator[Run]:
    run = start(api, "paused", simulated("apache-linear"), "tracking-ofu").play(USUAL_STEPS)
    run.call("POST", "/pause", {"action": {"keep_alive": 7}})
    yield run.play(2)

    server, readings = simulated("apache-linear"), []
    for period in range(30):
        server.step({"keep_alive": 5 + period // 3 % 4, "max_clients": 400 + period // 5 * 40})
        readings.append(server.observation)
    run = start(api, "taught", server, "tracking-ofu")
    run.call("POST", "/history", {"id": "last-week", "readings": readings})
    yield run

    run = start(api, "revised", simulated("apache-linear"), "tracking-ofu").play(USUAL_STEPS)
    spec = copy.deepcopy(run.fixture["spec"])
    spec["signals"]["cpu"]["target"], spec["knobs"]["max_clients"]["max"] = 0.4, 800
    run.put(spec)
    yield run.play(5)

    run = start(api, "reward-due", simulated("bernoulli", arms=3), "thompson").play(5)
    run.fixture["due"] = run.decide(rewarded=False)[1]["id"]
    issued = api.post("/v1/tokens", json={"controller": run.name, "note": "of the fixture"})
    run.fixture["token"] = issued.json()["token"]
    yield run.play(2)


def cut_by_retention(api: httpx.Client) -> Iterator[Run]:
    """Needs a service with a short retention, and returns once that has cut each log."""
    for policy, environment in (("tracking-ofu", "apache-linear"), ("thompson", "bernoulli")):
        run = start(api, f"cut-{policy}", simulated(environment), policy).play(20)
        deadline = time.monotonic() + 30
        while [event["type"] for event in run.call("GET", "/events")["events"]] != ["snapshot"]:
            assert time.monotonic() < deadline, f"the log of {run.name} was not cut"
            time.sleep(RETENTION_SECONDS)
        yield run


@contextmanager
def service_on(file: Path, **settings: Any) -> Iterator[httpx.Client]:
    from service.app import create_app
    from service.storage.migrate import open_database
    from web.client import connect
    from web.server import in_background, listen

    app = create_app(open_database(f"sqlite:///{file}"), token=ADMIN_TOKEN, **settings)
    with in_background(app, listen("127.0.0.1", 0, None)) as url, connect(url, ADMIN_TOKEN) as api:
        yield api


def export(api: httpx.Client, name: str) -> str:
    from typer.testing import CliRunner

    from cli.main import app

    arguments = ["export", name, "--service", str(api.base_url)]
    result = CliRunner().invoke(app, arguments, env={"TRIMTAB_TOKEN": ADMIN_TOKEN})
    assert result.exit_code == 0, result.output
    return result.stdout


def check_imports_came_from(tree: Path) -> None:
    """An installed Trimtab must not have stood in for any part of the release."""
    packages = {marker.parent.name for marker in tree.glob("*/__init__.py")}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in packages:
            assert Path(module.__file__ or "").is_relative_to(tree), module


def main(tree: Path, scratch: Path) -> None:
    live, kept = scratch / "live.sqlite", scratch / "kept.sqlite"
    with service_on(live, retention_seconds=RETENTION_SECONDS) as api:
        runs = list(cut_by_retention(api))
    with service_on(live) as api:
        for run in runs:
            run.api = api
            run.play(USUAL_STEPS).describe()
        for cases in (one_of_every_policy, tracking_cases, knob_thompson_cases, operator_cases):
            for run in cases(api):
                run.describe()  # at once, before it counts as silent
                runs.append(run)
        exports = {name: export(api, name) for name in EXPORTED}
    with closing(sqlite3.connect(live)) as connection:
        (schema,) = connection.execute("SELECT version_num FROM alembic_version").fetchone()
        connection.execute("VACUUM INTO ?", [str(kept)])
    with service_on(live) as api:
        for run in runs:
            run.api = api
            steps = [run.decide(rewarded=False) for _ in range(NEXT_STEPS)]
            run.fixture["next"] = [[request, answer["action"]] for request, answer in steps]
    check_imports_came_from(tree)

    shutil.copy(kept, HERE / f"{schema}.sqlite")
    lines = ",\n".join(f"{json.dumps(run.name)}: {json.dumps(run.fixture)}" for run in runs)
    (HERE / f"{schema}.json").write_text(f"{{\n{lines}\n}}\n")
    (HERE / f"{schema}-exports").mkdir(exist_ok=True)
    for name, text in exports.items():
        (HERE / f"{schema}-exports/{name}.jsonl").write_text(text)
    print(f"Wrote schema {schema}, with {len(runs)} controllers, from {tree}")


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve()
    sys.path.insert(0, str(release))
    sys.dont_write_bytecode = True  # the release's tree is only read
    with tempfile.TemporaryDirectory() as folder:
        main(release, Path(folder))
