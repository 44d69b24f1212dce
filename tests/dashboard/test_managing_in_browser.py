"""Adding, editing and ignoring in Chromium, against the real service."""

from tests.dashboard.test_browser import tab  # noqa: F401
from tests.support.web import Reply, wait_until

SHOP = """<title>Teas</title><link rel=alternate type=application/rss+xml href=/feed><nav>Menu</nav>
<main><p>Sencha costs {price} euros.<p>Visitors today: {visitors}</main>"""


def test_from_a_pasted_address_to_an_ignored_part(tab, location, cli, web):  # noqa: F811
    def press(name):
        tab.get_by_role("button", name=name).last.press("Enter")

    def wait_for_changes():
        """How many there are once a run has seen the page as it is now."""
        idle = "SELECT 1 FROM sites WHERE requested_after IS NULL AND NOT EXISTS (SELECT 1 FROM workers)"
        wait_until(lambda: cli.sql("SELECT 1 FROM runs WHERE finished_at IS NOT NULL") and cli.sql(idle))
        return [seq for (seq,) in cli.sql("SELECT seq FROM changes WHERE kind = 'changed' ORDER BY seq")]

    def check(**values):
        web.replies["/"] = Reply(SHOP.format(**values))
        tab.goto(f"{home}sites/1")
        press("Check now")
        tab.get_by_text("It will be checked in a moment").wait_for()
        return wait_for_changes()

    web.replies["/"] = Reply(SHOP.format(price=4, visitors=10))
    cli.env["XDG_STATE_HOME"] = str(cli.folder / "state")
    link = cli.start("serve", "--port", "0").stdout.readline().strip()
    home = link.partition("?")[0]
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto(link)
    tab.get_by_role("link", name="Add a site").click()
    tab.get_by_label("Address", exact=True).fill(web.home)
    tab.get_by_text("What counts", exact=True).click()
    tab.get_by_label("ignore", exact=True).fill("nav")
    tab.keyboard.press("Enter")
    counted = tab.get_by_role("region", name="The text that counts").inner_text()
    assert ("Sencha costs 4 euros." in counted, "Menu" in counted) == (True, False)
    assert tab.get_by_role("button", name="Follow its feed").first.is_visible()
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    assert cli.sql("SELECT 1 FROM urls") == []
    press("Watch this page")

    tab.get_by_role("link", name="Edit").click()
    tab.get_by_label("max_age").fill("often")
    tab.keyboard.press("Enter")
    assert "or auto" in tab.locator("#about-max_age .bad").inner_text()
    tab.locator("#f-max_age:focus").fill("2h")
    tab.keyboard.press("Enter")
    tab.get_by_text("Saved.", exact=True).wait_for()
    assert cli.sql("SELECT options FROM sites") == [('{"ignore": "nav", "max_age": "2h", "max_depth": "0"}',)]
    assert wait_for_changes() == []

    [seq] = check(price=5, visitors=11)
    tab.goto(f"{home}changes/{seq}")
    press("Ignore this part")
    assert tab.locator("blockquote").inner_text() == "Visitors today: 11"
    assert check(price=5, visitors=12) == [seq]
    press("Undo ignoring Visitors today: 11")
    tab.get_by_text("That part counts again").wait_for()
    tab.goto(f"{home}changes/{seq}")
    assert tab.locator(".diff ins").all_inner_texts() == ["5", "11"]
