"""A bandit's logged decisions, from `trimtab export` or from a CSV."""

import re
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from controllers.shapes import PRINTABLE, Invalid, Json
from simulator.replay.log import is_a_log, read_log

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
    """Read an export or a CSV. `columns` may name a CSV's action, reward, probability and time."""
    with path.open("rb") as file:
        return _from_export(file) if is_a_log(file) else _from_csv(file, columns)


def _from_export(file: BufferedReader) -> BanditLog:
    spec: Json = {}
    every_arm: Json = {}
    decisions: dict[str | None, Logged] = {}
    unusable = 0  # the first such line
    for number, line in read_log(file):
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
        raise Invalid("", "this is not the log of a bandit")
    if unusable:
        why = "thompson logs one only with the option probability_draws"
        raise Invalid(f"line {unusable}", f"has no probability; {why}")
    problem = {key: spec[key] for key in spec.keys() - {"policy", "options", "seed"}}
    if every_arm:
        problem["arms"] = list(every_arm) if None in every_arm.values() else every_arm
    return BanditLog(problem, list(decisions.values()))


def _from_csv(file: BufferedReader, named: dict[str, str | None]) -> BanditLog:
    from simulator.tables.sheet import Sheet  # loads pandas, which an export can do without

    names = [
        [name] if (name := named.get(part)) else usual for part, usual in USUAL_COLUMNS.items()
    ]
    sheet = Sheet(file, expected=[name for usual in names for name in usual])
    action, reward, probability = columns = [sheet.column(*usual) for usual in names]
    actions = list(sheet.texts(action))
    rewards, chances = sheet.numbers(reward), sheet.numbers(probability)
    sheet.refuse(probability, ~((chances > 0) & (chances <= 1)), "must be above 0, and at most 1")
    is_name = {name: bool(name and re.match(PRINTABLE, name)) for name in set(actions)}
    sheet.refuse(action, ~np.array([is_name[name] for name in actions]), "is not an arm's name")
    timed = sheet.times(named.get("time"), but=columns)
    order = np.argsort(timed[1], kind="stable") if timed else range(len(actions))
    in_unit = not ((rewards < 0) | (rewards > 1)).any()
    spec = {
        "kind": "bandit",
        "arms": sorted(set(actions)),
        "reward_range": [0, 1] if in_unit else None,
    }
    known = [None if np.isnan(value) else value for value in rewards.tolist()]
    return BanditLog(spec, [Logged({}, actions[i], float(chances[i]), known[i]) for i in order])
