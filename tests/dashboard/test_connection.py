"""Signing in, proxies, and a service that fails."""

from playwright.sync_api import expect

from tests.dashboard.support import SERVER, WEB, ask_again, button, chart, report, status, update
from tests.support import bearer, service_on


def test_it_asks_for_a_token_and_says_when_the_service_has_gone(page, database):
    with service_on(database, token="admin", read_token="reader") as api:
        api.put(WEB, json=SERVER, headers=bearer("admin"))
        page.goto(f"{api.base_url}#web")
        for token, says in (("wrong", "That token is not valid"), ("reader", "Live")):
            page.get_by_label("needs a token").fill(token)
            button(page, "Sign in").click()
            expect(status(page)).to_have_text(says)
        for name in ("Pause", "Pin…", "Resume"):
            expect(button(page, name)).to_be_disabled()

        button(page, "Use another token").click()
        page.get_by_label("needs a token").fill("admin")
        page.keyboard.press("Enter")
        expect(button(page, "Pause")).to_be_enabled()
    ask_again(page)
    expect(status(page)).to_contain_text("No answer from the service. This is how it was at")


def test_any_failure_of_any_request_is_a_notice_in_view(page, api):
    api.put(WEB, json=SERVER)
    report(api)
    page.set_viewport_size({"width": 800, "height": 300})
    page.goto(f"{api.base_url}#web")
    page.get_by_role("heading", name="Changes").scroll_into_view_if_needed()
    strange = "Something other than the service answered"
    for path, answer, words in [
        ("web", {"status": 502, "json": {"message": "Bad Gateway"}}, f"{strange} (HTTP 502)"),
        ("timeline", {"json": {"ok": True}}, f"{strange} (HTTP 200)"),
        ("report", {"body": "<h1>Log in</h1>"}, f"{strange} (HTTP 200)"),
        ("web", {"status": 502, "json": None}, f"{strange} (HTTP 502)"),
        ("web", {"status": 503, "json": {"detail": "it is full", "field": None}}, "it is full"),
    ]:
        page.route(f"**/{path}?*", lambda route, _, answer=answer: route.fulfill(**answer))
        ask_again(page)
        expect(status(page)).to_contain_text(words)
        expect(status(page)).to_be_in_viewport(ratio=1)
        assert page.evaluate("scrollY") > 300
        page.unroute_all(behavior="wait")
        update(page)


def test_a_service_that_hangs_is_not_live(page, api):
    page.clock.install()
    page.goto(str(api.base_url))
    expect(status(page)).to_have_text("Live")
    page.route("**/v1/**", lambda route: None)
    with page.expect_request("**/v1/**"):
        ask_again(page)
    page.clock.run_for(4000)
    expect(status(page)).to_contain_text("This is how it was at")
    page.clock.run_for(20_000)
    expect(status(page)).to_contain_text("No answer from the service")


def test_it_works_under_a_prefix_with_a_wrong_clock_and_asks_nobody_else(page, api):
    api.put(WEB, json=SERVER)
    report(api)
    prefix, requested = f"{str(api.base_url).rstrip('/')}/ops/trimtab/", []

    def proxy(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace("/ops/trimtab", "")))

    page.clock.install(time="2040-01-01")
    page.route(f"{prefix}**", proxy)
    page.on("request", lambda request: requested.append(request.url))
    policy = page.goto(f"{prefix}#web").headers["content-security-policy"]
    assert policy.startswith("default-src 'self';")
    assert "unsafe" not in policy
    expect(chart(page, "memory")).to_be_visible()
    expect(page.get_by_text("last seen")).not_to_contain_text("days")
    assert [url for url in requested if not url.startswith(prefix)] == []
    page.unroute_all(behavior="ignoreErrors")
