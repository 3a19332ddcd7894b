"""The fleet as Prometheus gauges. They come from the database, so every replica gives the same."""

from collections.abc import Iterator
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from controllers.shapes import Json
from service.storage import overview

# About a thousand web servers, and a tenth of a second for each scrape.
USUAL_SERIES = 10_000

_FAMILIES = {
    "controllers": ("Controllers, by condition.", "condition"),
    "unreported_controllers": ("Controllers that the limit on series left out.",),
    "controller_condition": ("1, for its present condition.", "controller", "condition"),
    "controller_paused": ("1 if it is paused.", "controller"),
    "controller_last_seen_timestamp_seconds": ("When it was last asked.", "controller"),
    "signal": ("The latest reading.", "controller", "signal"),
    "signal_target": ("Where the signal is to be held.", "controller", "signal"),
    "signal_ceiling": ("What the signal is to stay under.", "controller", "signal"),
    "knob": ("The value in force.", "controller", "knob"),
}
_OF_A_SIGNAL = {"value": "signal", "target": "signal_target", "ceiling": "signal_ceiling"}


class FleetGauges(Collector):
    """Read once. Those in trouble come first, and are the last to be left out."""

    def __init__(self, connection: Connection, most_series: int | None) -> None:
        room = USUAL_SERIES if most_series is None else most_series
        self._families = families = {
            name: GaugeMetricFamily(f"trimtab_{name}", meaning, labels=labels)
            for name, (meaning, *labels) in _FAMILIES.items()
        }
        counts = overview.counts(connection)
        for condition, count in counts.items():
            families["controllers"].add_metric([condition], count)
        unreported = sum(counts.values())
        for entry in overview.by_urgency(connection, limit=room):
            samples = list(_samples(entry))
            if (room := room - len(samples)) < 0:
                break
            unreported -= 1
            for family, labels, value in samples:
                families[family].add_metric([entry["name"], *labels], value)
        families["unreported_controllers"].add_metric([], max(unreported, 0))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._families.values()


def _samples(entry: Json) -> Iterator[tuple[str, list[str], float]]:
    yield "controller_condition", [entry["condition"]], 1
    if entry["paused"]:
        yield "controller_paused", [], 1
    if entry["seen_at"]:
        seen_at = datetime.fromisoformat(entry["seen_at"]).timestamp()
        yield "controller_last_seen_timestamp_seconds", [], seen_at
    for name, signal in entry.get("signals", {}).items():
        for part, family in _OF_A_SIGNAL.items():
            if signal.get(part) is not None:
                yield family, [name], signal[part]
    for name, value in entry.get("knobs", {}).items():
        yield "knob", [name], value
