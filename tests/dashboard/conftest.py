import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# A canvas keeps no text, so this notes what each was last given to draw.
NOTE_LABELS = """
  const canvas = CanvasRenderingContext2D.prototype, { clearRect, fillText } = canvas;
  canvas.clearRect = function (...given) { this.canvas.labels = []; clearRect.apply(this, given); };
  canvas.fillText = function (...given) {
    if (this.textAlign === "right") this.canvas.labels.push(given[0]);
    fillText.apply(this, given);
  };
"""


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(not program and "chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


def watched_page(browser, **device):
    with browser.new_context(timezone_id="Asia/Kolkata", locale="en-GB", **device) as context:
        page, errors = context.new_page(), []
        page.add_init_script(NOTE_LABELS)
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "console", lambda line: "Content Security" in line.text and errors.append(line.text)
        )
        yield page
        assert errors == []


@pytest.fixture
def page(browser):
    yield from watched_page(browser)


@pytest.fixture
def phone(browser):
    screen = {"width": 390, "height": 800}
    yield from watched_page(browser, viewport=screen, has_touch=True, is_mobile=True)
