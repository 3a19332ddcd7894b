"""A range of the log as series for charts, thinned so that peaks and every change survive."""

from collections.abc import Iterator

import numpy as np

from controllers.arrays import Array
from controllers.shapes import Json
from hindsight import changes, incidents, thinning
from hindsight.periods import GOALS, Periods, differ

MOST_CHANGES = 500  # with their reasons; a knob's series has them all
MOST_INCIDENTS = 2000  # more could not be told apart on a chart
TICK = 1e-4  # seconds, by which decisions of one commit are set apart


class _Axis:
    """The periods inside the range in order of time, with a gap wherever the caller was silent."""

    def __init__(self, periods: Periods, buckets: int) -> None:
        rows = np.flatnonzero(periods.inside)
        self._rows, self._buckets = rows[np.argsort(periods.time[rows], kind="stable")], buckets
        time = periods.time[self._rows]
        self._gaps = np.flatnonzero(periods.after_silence[self._rows][1:]) + 1
        time = np.insert(time, self._gaps, time[self._gaps - 1])
        ticks = TICK * np.arange(len(time))
        self.time = np.round(np.maximum.accumulate(time - ticks) + ticks, 5)
        around = self._gaps + np.arange(len(self._gaps)) + np.array([[-1], [0], [1]])
        self._is_at_a_gap = np.isin(np.arange(len(time)), around)  # or on either side of one

    def along(self, values: Array) -> Array:
        return np.insert(values[self._rows], self._gaps, np.nan)

    def line(self, values: Array) -> Json:
        values = self.along(values)
        kept = thinning.extremes(self.time, values, self._buckets)
        return thinning.as_json(self.time, values, kept | self._is_at_a_gap)

    def staircase(self, values: Array) -> Json:
        values = self.along(values)
        return thinning.as_json(self.time, values, thinning.steps(values))


def timeline(periods: Periods, buckets: int, read: changes.ReadDecisions) -> Json:
    axis, found = _Axis(periods, buckets), changes.find(periods)
    series = [
        {"group": group, "name": name, "detail": detail} | axis.line(values) | more
        for group, name, detail, values, more in _readings(periods)
        if not np.isnan(values[periods.inside]).all()
    ]
    shown = changes.newest(found, MOST_CHANGES, ("applied", "rolled_back", "outside"))
    return {
        "since": periods.since,
        "until": periods.until,
        "decisions": int(periods.inside.sum()),
        "series": [*series, *_knobs(periods, axis, found), *_reflexes(periods, axis)],
        "changes": changes.described(periods, shown, read),
        "change_count": len(found),
        "incidents": [
            {"kind": each.kind, "signal": each.signal, "start": each.start, "end": each.end}
            for each in incidents.gravest(incidents.find(periods), MOST_INCIDENTS)
        ],
        "latest": _latest(periods, read),
    }


def _readings(periods: Periods) -> Iterator[tuple[str, str, str, Array, Json]]:
    traffic, seconds = periods.traffic, periods.traffic.seconds
    if periods.kind == "pool":
        figures = [
            ("arrivals", "a second", traffic.requests / seconds),
            ("good answers", "a second", traffic.answers / seconds),
            ("time to an answer", "seconds, on average", traffic.answer_seconds),
            ("refusals", "a second", traffic.refused / seconds),
            ("failures", "a second", traffic.failed / seconds),
        ]
        measured = [
            (name.replace("_", " "), "on average", name) for name in ("in_flight", "waiting")
        ]
    else:
        figures = [
            ("answers", "a second, to visitors who were still there", traffic.answers / seconds),
            ("time to an answer", "seconds, on average", traffic.answer_seconds),
            ("queue", "requests waiting, on average", traffic.queue),
            ("left", "a second, before their answer", traffic.left / seconds),
            ("shed", "a second, with 503", traffic.refused / seconds),
        ]
        measured = [("load", "as measured", "load")]
    for name, detail, values in figures:
        yield "visitors", name, detail, values, {}
    for name in periods.signals:
        goals = {"goals": _goals(periods, name)}
        yield "signals", name, "", periods.request("signals", name), goals
    for name, detail, field in measured:
        yield "signals", name, detail, periods.request(field), {}
    yield "signals", "idle CPU", "a share", periods.resource("idle_cpu"), {}
    yield "signals", "idle workers", "held by keep-alive", periods.resource("idle_workers"), {}


def _goals(periods: Periods, signal: str) -> list[Json]:
    levels = np.array([periods.of_spec("signals", signal, goal) for goal in GOALS])
    is_new = np.any([thinning.steps(np.nan_to_num(row, nan=np.inf)) for row in levels], axis=0)
    rows, goals = np.flatnonzero(periods.inside), list[Json]()
    for row in np.union1d(rows[:1], rows[is_new[rows]]):
        given = {k: float(v) for k, v in zip(GOALS, levels[:, row], strict=True) if not np.isnan(v)}
        kind, value = next(iter(given.items()), (None, None))
        if not goals or (goals[-1]["kind"], goals[-1]["value"]) != (kind, value):
            goals.append({"from": float(periods.time[row]), "kind": kind, "value": value})
    return goals


def _knobs(periods: Periods, axis: _Axis, found: changes.Changes) -> Iterator[Json]:
    is_unheeded = differ(periods.advised, periods.in_force)
    is_unheeded[:, found.first[found.ended_as("applied")]] = False
    advice = np.where(is_unheeded, periods.advised, np.nan)
    for row, (name, knob) in enumerate(periods.knobs.items()):
        if not np.isnan(periods.in_force[row, periods.inside]).all():
            series = {"group": "knobs", "name": name, "detail": ""}
            choices = {"choices": knob["choices"]} if "choices" in knob else {}
            in_force = axis.staircase(periods.in_force[row])
            yield series | in_force | choices | {"advice": axis.line(advice[row])}


def _reflexes(periods: Periods, axis: _Axis) -> Iterator[Json]:
    for name, detail, reflex in [
        ("guard", "share of the time with keep-alive off", "guard_seconds"),
        ("shedding", "share of the time", "shedding_seconds"),
    ]:
        if (seconds := periods.reflex(reflex))[periods.inside].any():
            share = seconds / np.fmax(np.fmax(periods.seconds, seconds), TICK)
            yield {"group": "reflexes", "name": name, "detail": detail} | axis.line(share)


def _latest(periods: Periods, read: changes.ReadDecisions) -> Json | None:
    if not periods.inside.any():
        return None
    row = np.flatnonzero(periods.inside)[-1]
    sequence = int(periods.digest.numbers("sequence")[row])
    answer = read([sequence]).get(sequence, {}).get("answer", {})
    return {"time": float(periods.time[row]), "reason": answer.get("reason", "")}
