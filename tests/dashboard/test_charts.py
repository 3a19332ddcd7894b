"""What the charts draw, and what they read at the cursor."""

import time

import pytest
from playwright.sync_api import expect

from tests.dashboard.support import (
    NIGHT,
    SERVER,
    WEB,
    between,
    button,
    caption,
    chart,
    fits_the_screen,
    ink,
    labels,
    place,
    redate,
    report,
    update,
)
from tests.support import changed


def test_each_time_has_its_own_goal_and_the_charts_share_a_cursor(page, api, database):
    for goal, memory in (({"ceiling": 230}, 230.4), ({"ceiling": 400}, 300)):
        api.put(WEB, json=changed(SERVER, signals__memory=goal))
        for _ in range(5):
            report(api, memory, workers=round(memory / 2))
    redate(database, NIGHT)
    page.goto(f"{api.base_url}#web?{between(NIGHT, NIGHT + 150)}")
    memory = chart(page, "memory")
    expect(memory.locator(".goal.ceiling")).to_have_count(2)
    first, second = (shade.bounding_box() for shade in memory.locator(".beyond").all())
    assert first["width"] == pytest.approx(second["width"], abs=1)
    assert first["height"] > second["height"]
    incident = memory.locator(".incidents").bounding_box()
    assert incident["width"] == pytest.approx(0.8 * first["width"], abs=2)

    page.mouse.move(*place(page, "workers", 0.2))
    expect(caption(page, "memory")).to_have_text("memory 230.4 ceiling 230at 5 Mar 03:00:30")
    expect(caption(page, "memory").locator(".bad")).to_be_visible()
    expect(caption(page, "workers")).to_contain_text("workers 115")
    page.mouse.move(0, 0)
    memory.focus()
    for _ in range(12):
        page.keyboard.press("ArrowLeft")
    expect(caption(page, "memory")).to_have_text("memory 300 ceiling 400at 5 Mar 03:02:00")


def test_a_floor_shades_what_is_under_it_and_a_silence_is_a_gap(page, api, database):
    api.put(WEB, json=changed(SERVER, signals__memory={"floor": 80}))
    for memory in (95, 90, None, None, None, 70, 60):
        report(api, memory)
    redate(database, NIGHT)
    page.emulate_media(color_scheme="dark")
    page.goto(f"{api.base_url}#web?{between(NIGHT, NIGHT + 91)}")
    expect(caption(page, "memory").locator(".bad")).to_have_text("60")
    area, floor, shade = (
        chart(page, "memory").locator(part).bounding_box()
        for part in (".u-over", ".floor", ".beyond")
    )
    assert shade["y"] == pytest.approx(floor["y"], abs=1)
    assert shade["y"] + shade["height"] == pytest.approx(area["y"] + area["height"], abs=1)
    line = ink(page, "memory", "accent")
    assert line["low"] < shade["height"] / area["height"] < line["high"]
    page.mouse.move(*place(page, "memory", 0.5))
    expect(caption(page, "memory")).to_contain_text("memory – floor 80")


def test_advice_that_was_not_applied_is_never_the_knobs_value(page, api, database):
    api.put(WEB, json=SERVER)
    api.post(f"{WEB}/pause", json={"action": {"workers": 50}})
    for _ in range(4):
        report(api, sidecar={"applies": False})
    redate(database, time.time() - 60)
    page.goto(f"{api.base_url}#web")
    expect(caption(page, "workers")).to_contain_text("workers 150 advice 50")
    assert labels(page, "workers") == ["0", "50", "100", "150"]
    assert ink(page, "workers", "accent")["low"] > 0.95
    advice = ink(page, "workers", "advice")
    assert [advice["low"], advice["high"]] == pytest.approx([1 / 3, 1 / 3], abs=0.03)
    expect(chart(page, "workers").locator(".mark")).to_have_class("mark recommended")
    expect(page.locator("tbody tr")).to_contain_text("4 times")
    expect(page.locator("tbody tr")).to_contain_text("workers 150 → 50only recommended")


def test_outcomes_show_on_the_chart_and_in_the_table_and_reflexes_have_charts(page, api):
    api.put(WEB, json=SERVER)
    api.post(f"{WEB}/pause", json={"action": {"workers": 50}})
    step = report(api)["step"]
    for result, why, workers in (
        ("held", "cooling down", 150),
        ("rolled_back", "<b>the reload failed</b>", 150),
        ("applied", "", 50),
    ):
        outcome = {"step": step, "result": result, "why": why}
        sidecar = {"applies": True, "outcome": outcome, "reflexes": {"guard_seconds": 1}}
        step = report(api, workers=workers, sidecar=sidecar)["step"]
    page.goto(f"{api.base_url}#web")
    marks = chart(page, "workers").locator(".mark")
    expect(marks).to_have_class(["mark held", "mark rolled_back", "mark applied"])
    outcomes = page.locator("tbody td:nth-child(3)")
    expect(outcomes).to_have_text(
        ["applied", "rolled back<b>the reload failed</b>", "heldcooling down"]
    )
    expect(chart(page, "guard")).to_be_visible()

    outcomes.last.evaluate("cell => getSelection().selectAllChildren(cell.lastChild)")
    report(api, workers=90, sidecar={"applies": True, "notes": ["set back"]})
    update(page)
    expect(outcomes.nth(1)).to_have_text("not on adviceset back")
    assert page.evaluate("String(getSelection())") == "cooling down"


def test_it_goes_on_by_itself_under_a_resting_pointer(page, api, database):
    api.put(WEB, json=SERVER)
    for _ in range(8):
        report(api)
    redate(database, time.time() - 120)
    page.goto(f"{api.base_url}#web")
    page.mouse.move(*place(page, "memory", 0.3))
    expect(caption(page, "memory")).to_contain_text("memory 100 ceiling 230at ")
    line = ink(page, "memory", "accent")
    assert line["right"] - line["left"] > 0.5  # two minutes, under "Last hour"
    report(api, memory=900)
    expect(page.locator(".badge.over_ceiling")).to_be_visible()
    expect(chart(page, "memory").locator("canvas")).to_have_js_property(
        "labels", ["0", "500", "1,000"]
    )


def test_on_a_phone_a_tap_gives_a_reading_and_a_drag_zooms(phone, api, database):
    api.put(WEB, json=SERVER)
    for step in range(10):
        report(api, memory=200 + 10 * step)
    redate(database, NIGHT)
    phone.goto(f"{api.base_url}#web?{between(NIGHT, NIGHT + 150)}&report=open")
    expect(phone.get_by_role("heading", name="Advice")).to_be_visible()
    phone.touchscreen.tap(*place(phone, "memory", 0.3))
    update(phone)
    expect(caption(phone, "memory")).to_have_text("memory 230 ceiling 230at 5 Mar 03:00:45")
    assert fits_the_screen(phone)

    finger = phone.context.new_cdp_session(phone)
    for kind, share in (("Start", 0.205), ("Move", 0.4), ("Move", 0.595), ("End", None)):
        points = [dict(zip("xy", place(phone, "memory", share), strict=True))] if share else []
        finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(phone.get_by_label("From")).to_have_value("2025-03-05T03:00:30")
    button(phone, "Pin…").tap()
    expect(phone.get_by_role("dialog")).to_be_in_viewport(ratio=1)


def test_beside_offers_names_and_tells_the_truth(page, api, database):
    others = {"web-2": SERVER, "web-old": SERVER, "banner": {"kind": "bandit", "arms": ["a"]}}
    for name, spec in {"web": SERVER, **others}.items():
        api.put(f"/v1/controllers/{name}", json=spec)
    for name, start in (("web", NIGHT), ("web-2", NIGHT), ("web-old", NIGHT - 86400)):
        for step in (1, 0):
            report(api, memory=100.001 if name == "web" else 100.002 + 100 * step, name=name)
        redate(database, start, name)
    page.goto(f"{api.base_url}#web?{between(NIGHT, NIGHT + 30)}")
    for typed, words in {
        "web-old": "web-old has no decisions in this range. Its log runs from 4 Mar 03:00:00",
        "banner": "banner has no knobs",
        "web2": "There is no controller named “web2”",
    }.items():
        page.get_by_label("Beside").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_text(words)).to_be_visible()
        expect(page.get_by_text("grey lines")).to_have_count(0)
        assert ink(page, "memory", "beside") is None
    page.get_by_role("link", name="web-2").click()
    expect(page.get_by_text("The grey lines are web-2")).to_be_visible()
    expect(page.get_by_label("Beside")).to_have_value("web-2")
    assert ink(page, "memory", "beside")["high"] > ink(page, "memory", "accent")["high"] + 0.3
    expect(caption(page, "memory")).to_contain_text("memory 100 ceiling 230")
