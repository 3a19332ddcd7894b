"""Ranges of time, and the report on one."""

import time

from playwright.sync_api import expect

from tests.dashboard.support import (
    NIGHT,
    SERVER,
    WEB,
    between,
    button,
    caption,
    chart,
    place,
    redate,
    report,
)

COUNT_TIMELINES = """() => {
  const { fetch } = window;
  window.timelines = 0;
  window.fetch = (path, options) => {
    timelines += path.includes("/timeline");
    return fetch(path, options);
  };
}"""


def test_a_range_is_chosen_in_the_viewers_zone_and_kept_in_the_address(page, api, database):
    api.put(WEB, json=SERVER)
    for step in range(20):
        report(api, memory=100 + step)
    redate(database, NIGHT)
    home = f"{str(api.base_url).rstrip('/')}/#web"
    page.goto(home)
    expect(page.get_by_text("Its log runs from 5 Mar 03:00:00 to 5 Mar 03:04:45")).to_be_visible()
    page.get_by_role("link", name="Show the end of the log").click()
    expect(caption(page, "memory")).to_contain_text("memory 119")

    for end, words in (("02:00", "must be before"), ("03:01:40", None)):
        page.get_by_label("To", exact=True).fill(f"2025-03-05T{end}")
        button(page, "Show").click()
        expect(page.get_by_role("alert")).to_contain_text([words] if words else [])
    chosen = f"{home}?{between(NIGHT, NIGHT + 100)}"
    expect(page).to_have_url(chosen)
    expect(caption(page, "memory")).to_contain_text("memory 106")
    expect(button(page, "Show")).to_be_focused()

    page.mouse.move(*place(page, "memory", 0.495))
    page.mouse.down()
    page.mouse.move(*place(page, "memory", 0.105))
    page.mouse.up()
    expect(page).to_have_url(f"{home}?{between(NIGHT + 10, NIGHT + 50)}")
    expect(page.get_by_label("From")).to_have_value("2025-03-05T03:00:10")
    button(page, "Week").click()
    expect(page).to_have_url(f"{home}?since=7d")
    page.go_back()
    page.go_back()
    expect(page).to_have_url(chosen)
    expect(page.get_by_label("To", exact=True)).to_have_value("2025-03-05T03:01:40")


def test_a_long_range_is_asked_for_less_often_and_a_past_one_once(page, api, database):
    api.put(WEB, json=SERVER)
    for _ in range(3):
        report(api)
    start = time.time() - 6 * 86400
    redate(database, start, period=2 * 86400)
    page.clock.install()
    page.goto(str(api.base_url))
    page.clock.pause_at(time.time() + 600)
    page.evaluate(COUNT_TIMELINES)
    for query, requests_after in {
        "since=1h": [(2, 1)],
        "since=7d": [(100, 0), (20, 1)],
        between(start, start + 60): [(1000, 0)],
    }.items():
        page.goto(f"{api.base_url}#?search=nothing")
        expect(page.get_by_text("None match.")).to_be_visible()
        page.goto(f"{api.base_url}#web?{query}")
        expect(page.locator("[aria-busy=false]")).to_be_visible()
        page.evaluate("timelines = 0")
        for seconds, requests in requests_after:
            page.clock.fast_forward(1000 * seconds)
            assert page.evaluate("timelines") == requests, query


def test_the_report_has_lines_to_copy_and_its_incidents_zoom_the_charts(page, api, database):
    api.put(WEB, json=SERVER | {"server": {"type": "php-fpm"}})
    for step in range(60):
        report(api, memory=300 if 20 <= step < 40 else 100)
    redate(database, NIGHT)
    night = between(NIGHT - 3600, NIGHT + 3600)
    told = api.get(f"{WEB}/report?{night}").json()
    told["advice"]["config"] = ["; <b>for www</b>", "pm.max_children = 90"]
    page.route("**/report?*", lambda route: route.fulfill(json=told))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{api.base_url}#web?{night}")
    expect(page.locator("summary")).to_contain_text(f"1 incident. {told['advice']['headline']}")
    page.locator("summary").click()
    for sentence in (*told["summary"], *told["advice"]["evidence"]):
        expect(page.locator("details")).to_contain_text(sentence)
    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").splitlines() == told["advice"]["config"]

    incident = page.get_by_role("link", name=told["incidents"][0]["headline"])
    incident.click()
    expect(page.get_by_label("From")).to_have_value("2025-03-05T03:02:15")
    expect(page.get_by_label("To", exact=True)).to_have_value("2025-03-05T03:12:15")
    expect(chart(page, "memory")).to_be_in_viewport()
    page.go_back()
    expect(incident).to_be_visible()
