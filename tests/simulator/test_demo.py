"""The demo's commentary."""

from types import SimpleNamespace

from simulator import demo


def test_floors_and_choices_are_shown_as_they_are_written():
    knobs = {"mode": "lru", "gzip": False}
    cache = SimpleNamespace(
        controller={"signals": {"hits": {"floor": 0.8}, "cost": {"minimize": True}}},
        observation={"signals": {"hits": 0.5, "cost": 2}, "knobs": knobs},
    )
    table = demo._table([demo.DemoServer("cache", "fixed", cache, "")], period=1)
    cells = [next(iter(column.cells)) for column in table.columns]
    assert cells[1:3] == ["hits 0.5 (≥ 0.8)\ncost 2 (minimize)", "mode lru\ngzip false"]
    assert (
        demo._moves(knobs, {"mode": "arc", "gzip": True}) == "mode lru to arc, gzip false to true"
    )
