"""The periods in the export of a control or pool controller, to learn from again."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median
from typing import NamedTuple

import numpy as np

from controllers.control.knob_spec import with_choices
from controllers.control.knobs import KnobController
from controllers.control.spec import Period
from controllers.pool.spec import PoolPeriod
from controllers.shapes import Invalid, Json, Shape
from simulator.replay.log import Line, first_controller
from simulator.replay.recording import GAP, Recording

READINGS: dict[str, type[Shape]] = {"control": Period, "pool": PoolPeriod}
NO_POOL_READING = dict.fromkeys(["arrivals", "answers", "refusals", "in_flight", "waiting"])
NAMED = ("knobs", "signals")
NEIGHBOURS = 4  # periods on each side that show how long one usually is; a caller may change that
LATENESS = 2.0  # seconds by which a report may be logged late, with no period missed


class Reported(NamedTuple):
    """One period of a log. One that was taught has no time."""

    reading: Json  # as the history route takes it, with every knob
    time: float | None
    seconds: float  # its length if its caller said, or else 0
    begins: bool  # whether it is the first of a recording


@dataclass
class Export:
    """The periods since the controller last started afresh, and its latest spec."""

    spec: Json
    periods: list[Reported] = field(default_factory=list)
    afresh_at: int = 0  # the line, if that left any periods out

    @property
    def origin(self) -> str:
        text = (
            f"Read {len(self.periods):,} periods from the log of a {self.spec['kind']} controller."
        )
        if self.afresh_at:
            text += f" Those before line {self.afresh_at} are left out, as it started afresh there."
        return text

    def follows(self) -> list[bool]:
        """Return, for each period, whether the one before it in the log was just before it."""
        times = np.array([period.time for period in self.periods], dtype=float)
        waits = np.diff(times, prepend=np.nan).tolist()
        found = []
        for i, (period, wait) in enumerate(zip(self.periods, waits, strict=True)):
            if period.time is None or np.isnan(wait):
                found.append(period.time is None and not period.begins)
                continue
            around = [w for w in waits[max(i - NEIGHBOURS, 0) : i + NEIGHBOURS + 1] if w == w]
            found.append(wait < GAP * max(period.seconds, median(around)) + LATENESS)
        return found

    def readings(self, knobs: Collection[str], signals: Collection[str]) -> list[Json]:
        """Return the periods with only these names. A gap becomes an empty reading."""
        self._require(knobs=knobs, signals=signals)
        readings = []
        for period, follows in zip(self.periods, self.follows(), strict=True):
            reading = period.reading | {"knobs": {n: period.reading["knobs"][n] for n in knobs}}
            if self.spec["kind"] == "pool":
                nothing = NO_POOL_READING | {"seconds": reading["seconds"]}
            else:
                reading["signals"] = {name: reading["signals"][name] for name in signals}
                nothing = {"signals": dict.fromkeys(signals)}
            if not follows:
                readings.append(nothing | {"knobs": reading["knobs"]})
            readings.append(reading)
        return readings

    def recording(self, knobs: Sequence[str], signals: Sequence[str]) -> Recording:
        """Return the periods as numbers, to fit a model to. The load is used if most have one."""
        if self.spec["kind"] != "control":
            raise Invalid("", "this is the log of a pool controller, which has no signals to fit")
        self._require(knobs=knobs, signals=signals)
        for name in knobs:
            if isinstance(self.spec["knobs"][name]["initial"], str):
                raise Invalid(name, "has names for values, which cannot be fitted; see --knobs")
        readings = [period.reading for period in self.periods]
        loads = np.array([reading.get("load") for reading in readings], dtype=float)
        return Recording(
            knobs,
            signals,
            knobs=np.array([[r["knobs"][name] for name in knobs] for r in readings], dtype=float),
            signals=np.array([[r["signals"][n] for n in signals] for r in readings], dtype=float),
            load=loads if np.isnan(loads).mean() < 0.5 else None,
            follows=np.array(self.follows()),
            origin=self.origin,
        )

    def _require(self, **groups: Collection[str]) -> None:
        for group, names in groups.items():
            has = self.spec.get(group, {})
            if missing := [name for name in names if name not in has]:
                why = f"the log has no {' or '.join(missing)}; its {group} are {', '.join(has)}"
                raise Invalid("", why)


def read_export(lines: Iterable[tuple[int, Line]]) -> Export:
    export, advice, is_new = None, {}, True
    for number, line in lines:
        try:
            if export is None or line.answer.get("afresh"):
                dropped = export and (export.periods or export.afresh_at)
                export, is_new = Export(line.request, afresh_at=number if dropped else 0), True
                advice = _first_advice(line)
            elif line.type == "snapshot":
                raise Invalid("", "a snapshot can only begin a log")
            elif line.type == "spec":
                if any(set(line.request.get(g, ())) != set(export.spec.get(g, ())) for g in NAMED):
                    raise Invalid("", "it begins the log of another controller")
                export.spec = line.request
                advice = _first_advice(line) if is_new else advice
            elif export.spec["kind"] in READINGS and line.type == "history":
                for index, reading in enumerate(line.request["readings"]):
                    taught = _reading(export.spec, reading, {})
                    export.periods.append(Reported(taught, None, 0, begins=not index))
            elif export.spec["kind"] in READINGS and line.type == "decision":
                reading = _reading(export.spec, line.request, advice)
                seconds = (line.request.get("visitors") or line.request).get("seconds", 0)
                time = datetime.fromisoformat(line.time).timestamp()
                export.periods.append(Reported(reading, time, seconds, begins=False))
                advice = line.answer["action"]
            is_new = is_new and line.type != "snapshot" and not export.periods
        except (ValueError, LookupError, TypeError) as error:
            raise Invalid(f"line {number}", f"cannot be read: {error}") from None
    if export is None:
        raise Invalid("", "the log is empty")
    if (kind := export.spec["kind"]) not in READINGS:
        raise Invalid("", f"this is the log of a {kind} controller, not of a control or pool one")
    if not export.periods:
        since = f" since it started afresh; cut it before line {export.afresh_at} to use the others"
        raise Invalid("", f"the log has no periods{since if export.afresh_at else ''}")
    return export


def _first_advice(line: Line) -> Json:
    """Return the knobs that a request after this spec or snapshot means, if it names none."""
    controller = first_controller(line)
    if not isinstance(controller, KnobController):
        return {}
    numbers = dict(zip(controller.knobs, controller.memory.advice.tolist(), strict=True))
    return with_choices(numbers, controller.choice_knobs)


def _reading(spec: Json, request: Json, advice: Json) -> Json:
    """Return what a policy learns from in a request, which is not `visitors` or `sidecar`."""
    shape = READINGS[spec["kind"]]
    reading = {name: value for name, value in request.items() if name in shape.model_fields}
    shape.parse(reading)
    reading["knobs"] = advice | (reading.get("knobs") or {})
    for group in NAMED:
        if missing := spec.get(group, {}).keys() - reading.get(group, {}).keys():
            raise Invalid(f"{group}.{min(missing)}", "is required")
    return reading
