"""What the tests of the dashboard share."""

from datetime import UTC, datetime

from playwright.sync_api import expect
from sqlalchemy import text

from tests.seeds import SEED

WEB = "/v1/controllers/web"
SERVER = {
    "kind": "control",
    "seed": SEED,
    "signals": {"memory": {"ceiling": 230}},
    "knobs": {"workers": {"min": 10, "max": 200, "initial": 150, "resolution": 1}},
}
NIGHT = datetime(2025, 3, 4, 21, 30, tzinfo=UTC).timestamp()  # 03:00 for the browser


def report(api, memory=100, workers=150, name="web", **more):
    """One period of `SERVER`. Gives the answer."""
    request = {"signals": {"memory": memory}, "knobs": {"workers": workers}} | more
    return api.post(f"/v1/controllers/{name}/decisions", json=request).raise_for_status().json()


def redate(database, start, name="web", period=15):
    """Make a controller's decisions lie a period apart, from `start`."""
    its = "controller_id = (SELECT id FROM controllers WHERE name = :name)"
    earlier = (
        "SELECT count(*) FROM events AS other "
        f"WHERE {its} AND type = 'decision' AND other.sequence < events.sequence"
    )
    statement = text(f"UPDATE events SET time = :start + :period * ({earlier}) WHERE {its}")
    with database.writing() as connection:
        connection.execute(statement, {"start": start, "period": period, "name": name})


def between(start, end):
    since, until = (f"{datetime.fromtimestamp(t, UTC):%Y-%m-%dT%H:%M:%SZ}" for t in (start, end))
    return f"since={since}&until={until}"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def status(page):
    return page.get_by_role("status")


def ask_again(page):
    """Spare the wait for the next update: a page asks at once when it comes back into view."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def update(page):
    ask_again(page)
    expect(status(page)).to_have_text("Live")


def chart(page, name):
    return page.get_by_role("img", name=f"{name} over time", exact=True)


def caption(page, name):
    return page.locator("figure", has=chart(page, name)).locator("figcaption")


def place(page, name, share):
    """The point on the screen that lies this share of the way along a chart."""
    area = chart(page, name).locator(".u-over")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def labels(page, name):
    """Those of a chart's upright axis, from the bottom."""
    return chart(page, name).locator("canvas").evaluate("canvas => canvas.labels")


def ink(page, name, colour):
    """How far a chart's line of this colour reaches, in shares of the area from its bottom left."""
    return chart(page, name).evaluate(_INK, colour)


_INK = """(chart, name) => {
  const canvas = chart.querySelector("canvas"), { width, height } = canvas;
  const whole = canvas.getBoundingClientRect();
  const area = chart.querySelector(".u-over").getBoundingClientRect();
  const hex = getComputedStyle(chart).getPropertyValue(`--${name}`);
  const colour = hex.match(/\\w\\w/g).map((pair) => parseInt(pair, 16));
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height), xs = [], ys = [];
  for (let i = 0; i < width * height; i++) {
    if (data[4 * i + 3] < 128 || colour.some((c, k) => Math.abs(data[4 * i + k] - c) > 4)) continue;
    const [x, y] = [whole.left + (i % width), whole.top + Math.floor(i / width)];
    if (x < area.left || y > area.bottom + 1) continue;
    xs.push((x - area.left) / area.width);
    ys.push((area.bottom - y) / area.height);
  }
  const [left, low] = [xs, ys].map((all) => Math.min(...all));
  return xs.length ? { left, low, right: Math.max(...xs), high: Math.max(...ys) } : null;
}"""


def fits_the_screen(page):
    """Whether nothing has to be scrolled sideways, in the page or in a card."""
    return page.evaluate(
        """[document.documentElement, ...document.querySelectorAll(".card")]
        .every((element) => element.scrollWidth <= Math.min(element.clientWidth, 390))"""
    )
