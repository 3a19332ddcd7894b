"""A bandit's logged decisions, from `trimtab export` or from a CSV."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from controllers.shapes import Invalid, Json
from simulator.replay.log import read_log
from simulator.tables.sheet import Sheet

USUAL_COLUMNS = {
    "action": ("action", "arm", "item_id"),
    "reward": ("reward", "click"),
    "probability": ("probability", "propensity", "propensity_score"),
}


class Logged(NamedTuple):
    """One logged decision, with the chance that its action had. `reward` is None if none came."""

    request: Json
    action: Any
    probability: float
    reward: float | None


class BanditLog(NamedTuple):
    """The decisions of a log in order, and a spec under which any policy can face them again."""

    spec: Json  # with no policy
    decisions: list[Logged]


def read_bandit_log(path: Path, columns: dict[str, str | None]) -> BanditLog:
    """Read an export or a CSV. `columns` may name a CSV's action, reward and probability."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        exported = file.read(100).lstrip().startswith("{")
    return _from_export(path) if exported else _from_csv(Sheet(path), columns)


def _from_export(path: Path) -> BanditLog:
    spec: Json = {}
    every_arm: Json = {}
    decisions: dict[str | None, Logged] = {}
    unusable = 0  # the first such line
    for number, line in read_log(path):
        if line.type in ("spec", "snapshot"):
            if line.answer.get("afresh"):  # what came before was another problem
                every_arm, decisions, unusable = {}, {}, 0
            spec = line.request
            arms = spec.get("arms") or {}
            every_arm |= arms if isinstance(arms, dict) else dict.fromkeys(arms)
        if spec.get("kind") != "bandit":
            continue
        if line.type == "decision" and not line.answer.get("paused"):
            if not line.answer.get("probability"):
                unusable = unusable or number
                continue
            # Arms come and go, so each decision says which there were.
            offered = {"arms": list(spec["arms"])} if spec.get("arms") else {}
            action, probability = line.answer.get("action"), line.answer["probability"]
            decisions[line.id] = Logged(offered | line.request, action, probability, None)
        elif line.type == "reward" and line.id in decisions:
            decisions[line.id] = decisions[line.id]._replace(reward=line.request.get("reward"))
    if spec.get("kind") != "bandit":
        raise Invalid(str(path), "is not the log of a bandit")
    if unusable:
        why = "thompson logs one only with the option probability_draws"
        raise Invalid(f"line {unusable}", f"has no probability; {why}")
    problem = {key: spec[key] for key in spec.keys() - {"policy", "options", "seed"}}
    if every_arm:
        problem["arms"] = list(every_arm) if None in every_arm.values() else every_arm
    return BanditLog(problem, list(decisions.values()))


def _from_csv(sheet: Sheet, named: dict[str, str | None]) -> BanditLog:
    action, reward, probability = (
        sheet.column(*[name] if (name := named.get(part)) else usual)
        for part, usual in USUAL_COLUMNS.items()
    )
    actions, rewards, chances = (
        sheet.texts(action),
        sheet.numbers(reward),
        sheet.numbers(probability),
    )
    if (impossible := ~((chances > 0) & (chances <= 1))).any():
        raise sheet.fault(int(impossible.argmax()), probability, "must be above 0, and at most 1")
    if "" in actions:
        raise sheet.fault(actions.index(""), action, "is empty")
    times = sheet.time_columns()
    order = np.argsort(sheet.seconds(times), kind="stable") if times else range(len(actions))
    in_unit = not ((rewards < 0) | (rewards > 1)).any()
    spec = {
        "kind": "bandit",
        "arms": sorted(set(actions)),
        "reward_range": [0, 1] if in_unit else None,
    }
    known = [None if np.isnan(value) else value for value in rewards.tolist()]
    return BanditLog(spec, [Logged({}, actions[i], float(chances[i]), known[i]) for i in order])
