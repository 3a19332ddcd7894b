"""Numbers, spans of time and settings, as people read them."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

UNITS = [("day", 86400), ("h", 3600), ("min", 60), ("s", 1)]


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def number(value: float, digits: int = 3) -> str:
    """To so many significant digits, or to the nearest whole number if that has more."""
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def told_apart(one: float, other: float) -> tuple[str, str]:
    """Two numbers, with enough digits to differ if they do."""
    for digits in range(3, 18):
        shown = number(one, digits), number(other, digits)
        if shown[0] != shown[1] or one == other:
            break
    return shown


def share(part: float, whole: float) -> str:
    """A percentage that is 0% or 100% only if it is exactly that."""
    percent = 100 * part / whole if whole else 0
    if 0 < percent < 0.1:
        return "under 0.1%"
    if 99.9 < percent < 100:
        return "over 99.9%"
    return f"{percent:.0f}%" if 10 <= percent <= 99 or percent % 100 == 0 else f"{percent:.1f}%"


def span(seconds: float) -> str:
    """In its two largest units, such as "3 h 20 min"."""
    left, parts = round(seconds), list[tuple[int, str]]()
    for unit, size in UNITS:
        many, left = divmod(left, size)
        if many or parts:
            parts.append((many, unit))
    shown = [
        counted(many, unit) if unit == "day" else f"{many} {unit}"
        for many, unit in parts[:2]
        if many
    ]
    return " ".join(shown) or "under 1 s"


def counted(many: float, thing: str) -> str:
    return f"{many:,.0f} {thing}{'' if round(many) == 1 else 's'}"


def times(many: int) -> str:
    return {1: "once", 2: "twice"}.get(many, f"{many:,} times")


def listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def value(knob_value: Any) -> str:
    if isinstance(knob_value, str):
        return knob_value
    return json.dumps(knob_value) if isinstance(knob_value, bool) else f"{knob_value:.12g}"


def setting(values: Mapping[str, Any]) -> str:
    return listed([f"{name} {value(each)}" for name, each in values.items()])


def moves(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    return listed([f"{name} from {value(before[name])} to {value(after[name])}" for name in after])
