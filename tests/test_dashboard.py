"""The dashboard, in a real browser."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.service.fixtures import clone_controllers
from simulator.demo import run_demo
from simulator.environments.pool import Pool
from tests.choices import CHOICE_SPEC, SPITEFUL, choice_reading
from tests.seeds import SEED
from tests.support import SPEC, bearer, changed, reading, require, service_on

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
WEB = "/v1/controllers/web"


@pytest.fixture
def page():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(not program and "chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page, errors = (
            playwright.chromium.launch(executable_path=program, args=QUIET).new_page(),
            [],
        )
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "console", lambda line: "Content Security" in line.text and errors.append(line.text)
        )
        yield page
        assert errors == []


def button(page, name):
    return page.get_by_role("button", name=name)


def test_the_demo_shows_a_peak_being_handled_beside_an_untuned_server(page, service_url):
    run_demo(service_url, periods=40, pace=0)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(service_url)
    for name, condition in (("news", "Overloadedvisitors lost"), ("shop", "Over a ceiling")):
        expect(page.locator("tbody tr", has_text=f"{name}-untuned")).to_contain_text(condition)

    page.goto(f"{service_url}/#news?beside=news-untuned")
    answers = page.get_by_role("img", name="answers over time")
    lowest = {n: answers.locator(n).bounding_box() for n in (".beside", ".line")}
    lowest = {name: box["y"] + box["height"] for name, box in lowest.items()}
    assert lowest[".line"] < lowest[".beside"]  # left alone, it falls to nothing
    expect(page.get_by_text("left 0 a second")).to_be_visible()

    page.goto(service_url)
    page.get_by_role("link", name="shop", exact=True).click()
    page.get_by_label("Beside").fill("shop-untuned")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The grey lines are shop-untuned")).to_be_visible()
    saturation = page.get_by_role("img", name="saturation over time")
    top = {n: saturation.locator(n).bounding_box()["y"] for n in (".beside", ".line", ".ceiling")}
    assert top[".beside"] < top[".line"] < top[".ceiling"]
    expect(page.locator("tbody tr").last).to_contain_text("keep_alive 5 → ")
    expect(page.locator("tbody tr").last).to_contain_text("over its ceiling")
    expect(page.get_by_text("10% more keep_alive:")).to_contain_text("more saturation")

    page.goto(f"{service_url}/#banner")
    expect(page.locator("svg.interval line").first).to_be_attached()
    page.goto(f"{service_url}/#river")
    expect(page.locator("section", has_text="Policy").locator("tbody tr")).to_have_count(6)
    assert all(url.startswith(service_url) for url in requested)


def test_it_updates_by_itself_and_an_operator_can_pause_pin_and_resume(page, api):
    spiteful = "<img src=x onerror=alert(1)>"
    api.put(WEB, json=changed(SPEC, signals={spiteful: {"ceiling": 1}}))
    page.goto(f"{api.base_url}#web")
    expect(page.get_by_text("No decisions yet")).to_be_visible()
    api.post(f"{WEB}/decisions", json={"signals": {spiteful: None}})
    expect(page.locator("#reason")).to_contain_text(f"no reading of {spiteful}")
    assert page.locator("img").count() == 0

    button(page, "Pause").click()
    expect(page.locator(".badge.paused")).to_be_visible()
    button(page, "Pin…").click()
    page.get_by_label("max_clients (50 to 1024)").fill("100.5")
    button(page, "Pause and pin").click()
    expect(page.get_by_role("alert")).to_contain_text("must be a multiple of 1")
    page.get_by_label("max_clients (50 to 1024)").fill("100")
    button(page, "Pause and pin").click()
    expect(page.get_by_text("Pinned: max_clients 100")).to_be_visible()
    assert api.get(WEB).json()["paused"] == {"action": {"max_clients": 100}}
    button(page, "Resume").click()
    expect(button(page, "Pause").first).to_be_visible()
    assert api.get(WEB).json()["paused"] is None


def test_a_floor_is_drawn_and_a_signal_under_it_is_marked(page, api):
    api.put(WEB, json=CHOICE_SPEC)
    for hits in (0.95, 0.7):
        api.post(f"{WEB}/decisions", json=choice_reading(hits, cache=SPITEFUL, gzip=False))
    page.goto(str(api.base_url))
    button(page, "1 Under a floor").click()
    row = page.locator("tbody tr")
    for text in ("webUnder a floor", "hits 0.7 floor 0.8", f"cache {SPITEFUL}", "gzip false"):
        expect(row).to_contain_text(text)
    expect(row.locator("b.bad")).to_have_text(["0.7"])

    page.get_by_role("link", name="web").click()
    expect(page.get_by_text("hits 0.7 floor 0.8")).to_be_visible()
    hits = page.get_by_role("img", name="hits over time")
    line, floor, shade = (hits.locator(n).bounding_box() for n in (".line", ".floor", ".beyond"))
    assert shade["y"] == pytest.approx(floor["y"], abs=1)
    assert line["y"] < shade["y"] < line["y"] + line["height"] < shade["y"] + shade["height"] + 3


def test_choices_are_named_on_the_axis_and_pinned_from_a_list(page, api):
    api.put(WEB, json=CHOICE_SPEC)
    api.post(f"{WEB}/pause", json={})
    api.post(f"{WEB}/decisions", json=choice_reading(cache=SPITEFUL, gzip=True, buffer=1))
    page.goto(f"{api.base_url}#web")
    for knob, labels in {
        "cache": ["1", SPITEFUL, "lru", "none", "true"],
        "gzip": ["false", "true"],
        "buffer": ["0", "1", "1048576", "1048577"],
    }.items():
        ticks = page.get_by_role("img", name=f"{knob} over time").locator(".tick")
        expect(ticks).to_have_text(labels)
    expect(page.get_by_text(f"cache {SPITEFUL} your own setting is lru")).to_be_visible()

    button(page, "Pin…").click()
    for knob, label in (("cache", "1"), ("gzip", "false"), ("buffer", "0")):
        page.get_by_label(f"{knob} (now").select_option(label=label)
    button(page, "Pause and pin").click()
    expect(page.get_by_text("Pinned: buffer 0, cache 1, gzip false")).to_be_visible()
    assert api.get(WEB).json()["paused"]["action"] == {"buffer": 0, "cache": "1", "gzip": False}
    page.mouse.move(0, 0)  # a chart under the pointer is not redrawn
    for _ in range(2):
        api.post(f"{WEB}/decisions", json=choice_reading())
    moves = f"buffer 1 → 0, cache {SPITEFUL} → 1, gzip true → false"
    expect(page.locator("tbody tr")).to_contain_text(moves)
    cache = page.get_by_role("img", name="cache over time")
    assert cache.locator(".mark").get_attribute("cy") == cache.locator(".grid").first.get_attribute(
        "y1"
    )

    button(page, "Pin…").click()
    page.get_by_label("buffer (now").select_option("")
    page.get_by_label("cache (now").select_option(label="true")
    button(page, "Pause and pin").click()
    expect(page.get_by_text("Pinned: cache true, gzip false")).to_be_visible()
    assert api.get(WEB).json()["paused"]["action"] == {"cache": "true", "gzip": False}


def test_one_in_trouble_is_found_among_ten_thousand(page, api, database):
    api.put(WEB, json=changed(SPEC, signals__cpu={"ceiling": 0.1}))
    api.post(f"{WEB}/decisions", json=reading(0))
    clone_controllers(database, 9999)
    page.goto(str(api.base_url))
    expect(page.get_by_text("1 to 50 of 10,000")).to_be_visible()
    expect(page.locator("tbody tr").first).to_contain_text("webOver a ceiling")
    button(page, "Next").click()
    expect(page.get_by_text("51 to 100 of 10,000")).to_be_visible()
    page.get_by_label("Find by name").fill("777")
    expect(page.locator("tbody tr")).to_have_count(19)
    page.get_by_label("Find by name").fill("")
    expect(page.locator("tbody tr")).to_have_count(50)
    button(page, "Over a ceiling").click()
    expect(page.locator("tbody tr")).to_have_count(1)


def test_it_asks_for_a_token_and_says_when_the_service_has_gone(page, database):
    with service_on(database, token="admin", read_token="reader") as api:
        api.put(WEB, json=SPEC, headers=bearer("admin"))
        page.goto(f"{api.base_url}#web")
        for token, says in (("wrong", "That token is not valid"), ("reader", "Live")):
            page.get_by_label("needs a token").fill(token)
            button(page, "Sign in").click()
            expect(page.get_by_role("status")).to_have_text(says)
        button(page, "Pause").click()
        expect(page.get_by_role("alert")).to_contain_text("may only read")
    expect(page.get_by_role("status")).to_contain_text("No answer from the service since")


def test_a_pool_shows_its_curve_and_why_it_moved_also_after_starting_afresh(page, api):
    world = Pool(SEED, {"scenario": "small-site"})
    api.put(WEB, json={"kind": "bandit", "arms": ["a"]})
    api.post(f"{WEB}/decisions", json={})
    api.put(WEB, json=world.controller, params={"afresh": "true"})
    for _ in range(40):
        world.step(api.post(f"{WEB}/decisions", json=world.observation).json()["action"])
    page.goto(f"{api.base_url}#web")
    expect(page.locator(".badge.overloaded")).to_be_visible()
    expect(page.get_by_text("It started afresh")).to_be_visible()
    expect(page.locator("tbody tr").last).to_contain_text("at once it should answer")

    learned, curve = api.get(WEB).json()["learned"], page.locator("#curve")
    expect(curve.locator("circle")).to_have_count(len(learned["points"]))
    drawn = [point.split(",") for point in curve.locator(".line").get_attribute("points").split()]
    heights, rates = [-float(y) for _, y in drawn], learned["curve"]["answers_per_second"]
    assert np.corrcoef(heights, rates)[0, 1] > 0.999
    button(page, "Pause").click()
    expect(page.locator(".badge.paused")).to_be_visible()
