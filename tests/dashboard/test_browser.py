"""The dashboard in Chromium."""

import shutil
import threading
from importlib.util import find_spec
from urllib.parse import urlsplit

import pytest

from crawlproj.store.opening import open_store
from tests.support import require
from tests.support.cli import NO_RETRIES, site_command
from tests.support.web import Reply, page, wait_until

HOSTILE = (
    "<script>alert(1)</script><p>Tea costs {} &lt;img src=x onerror=alert(2)&gt;"
    "<a href='javascript:alert(3)'>x</a>"
)


@pytest.fixture
def tab():
    require(find_spec("playwright") and shutil.which("chromium"), "playwright and chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.set_default_timeout(90_000)
        troubles = []
        for event in ("dialog", "pageerror"):
            tab.on(event, troubles.append)
        tab.on(
            "console", lambda message: "Content Security" in message.text and troubles.append(message.text)
        )
        yield tab
        assert troubles == []


def test_from_a_live_crawl_to_its_diff(tab, dashboard, cli, web, elsewhere):
    may_answer = threading.Event()
    web.replies = {"/": page("/tea"), "/tea": Reply(HOSTILE.format("three"))}
    cli.crawl(web.home)
    elsewhere.stop()
    cli.crawl(elsewhere.home, *NO_RETRIES, exits=3)
    board = dashboard()
    tab.goto(board.link)
    assert "cannot be reached" in tab.locator("[data-health=incomplete]").inner_text()

    web.replies["/tea"] = lambda _: may_answer.wait(90) and Reply(HOSTILE.format("four"))
    crawl = cli.start(*site_command(web.home, max_age=0))
    tab.get_by_text("1 URL to go").wait_for()
    assert tab.locator("progress").get_attribute("value") == "1"
    may_answer.set()
    cli.finish(crawl)
    tab.locator("svg.chart rect.changed").wait_for()
    assert "checked 2 URLs and found 1 change" in tab.locator("[data-health=ok]").inner_text()

    tab.keyboard.press("Tab")
    assert tab.locator(":focus").inner_text() == "Skip to the content"
    tab.locator(".changes li", has_text="changed").get_by_role("link").press("Enter")
    tab.locator(".diff del").wait_for()
    assert (tab.locator("del").inner_text(), tab.locator("ins").inner_text()) == ("three", "four")
    assert "<img src=x onerror=alert(2)>" in tab.locator("td.new").inner_text()
    old, new = (tab.locator(f".edited .{side}").bounding_box() for side in ("old", "new"))
    assert old["y"] == new["y"]

    def background():
        return tab.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    tab.emulate_media(color_scheme="dark")
    assert background() != light
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.get_by_text("History and referrers").click()
    tab.get_by_role("link", name="Source").first.click()
    assert tab.locator("pre").inner_text() == HOSTILE.format("four")
    cli.sql("UPDATE urls SET url = 'javascript:alert(4)//' WHERE url = ?", web.home)
    for path in ("", "sites/1", "changes", "pages", "pages/1", "pages/2", "search", "links"):
        tab.goto(board.url + path)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        assert tab.locator("a[href^=javascript]").count() == 0


def test_an_open_page_follows_a_first_crawl_and_a_stopped_server(tab, cli, web, location):
    may_answer = threading.Event()
    web.replies = {
        "/": page("/tea"),
        "/tea": lambda _: may_answer.wait(90) and Reply("<title>Teas</title>Tea"),
    }
    open_store(location).close()
    cli.env["CRAWL_DASHBOARD_TOKEN"] = "the-token-of-this-test"

    def start(port):
        server = cli.start("dashboard", "--port", port)
        return server, urlsplit(server.stdout.readline().strip())

    server, address = start(0)
    tab.clock.install()
    tab.goto(f"http://{address.netloc}/?token=the-token-of-this-test")
    assert "Welcome" in tab.locator("main").inner_text()

    def shows(text):
        """Skips the page's rests between its updates."""
        wait_until(lambda: tab.clock.run_for(500) or text in tab.locator("main").inner_text())

    crawl = cli.start(*site_command(web.home))
    shows("1 URL to go")
    tab.get_by_role("link", name="Failing pages").focus()
    server.kill()
    server.wait()
    shows("The server does not answer")
    assert tab.locator(".state p").inner_text().strip() == "unknown"

    may_answer.set()
    cli.finish(crawl)
    start(address.port)
    shows("checked 2 URLs and found 2 changes")
    assert tab.get_by_role("link", name="Teas").is_visible()
    assert tab.locator("#away").is_hidden()
    assert tab.locator(":focus").inner_text() == "Failing pages"
