"""What is sent of a site's changes, over several runs."""

import pytest

from crawlproj.changes.alert_rules import FLIPS, NO_NUMBER, SETTLED
from crawlproj.common.times import DAY
from crawlproj.crawl.outages import note_outages
from crawlproj.crawl.page_writer import PageWriter
from crawlproj.crawl.report import Problem, ProblemKind
from crawlproj.crawl.run import Run
from crawlproj.dashboard import actions
from crawlproj.dashboard.input_checks import list_as_text, stored_options, stored_rows
from crawlproj.sites.managing import SiteStarts
from crawlproj.sites.options import Job
from tests.support.history import HOME, TARGET
from tests.support.shop import NAMES, content_of, shop, shop_page

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def told(history, answer, **options):
    history.visit(answer, name="Tea", notify=TARGET, **options)
    return [digest.title for digest in history.digests()]


def price(text):
    return f"<p>Tea</p><p id=price>{text}</p>"


@on_sqlite
def test_a_watch_on_a_price(history):
    assert told(history, price("4,50 €"), select="#price", alert_if="below 4") == []
    assert told(history, price("4,40 €")) == []
    assert told(history, price("3,90 €")) == ["Tea: below 4 (4.40 → 3.90)"]
    assert told(history, price("3,80 €")) == []
    history.visit(price("5 €"))
    history.visit(price("3 €"), finished=False)
    assert told(history, price("6 €")) == ["Tea: below 4 (5 → 3)"]
    assert told(history, price("Ask us")) == [f"Tea: {NO_NUMBER} (it was 6)"]
    assert told(history, price("Call us")) == []
    assert told(history, price("2 €")) == ["Tea: below 4 (no number → 2)"]
    assert told(history, "<p>Tea has a new look</p>") == ["1 unmatched: Tea"]
    assert told(history, 404) == ["1 gone: Tea"]


@on_sqlite
def test_a_page_without_a_number_is_told_once(history):
    assert told(history, "<p>Tea</p>", alert_if="moves 5%") == [f"Tea: {NO_NUMBER}"]
    assert told(history, "<p>Tea</p>") == told(history, "<p>Green tea</p>") == []


@on_sqlite
def test_a_condition_that_comes_back_starts_afresh(history):
    told(history, price("$3"), alert_if="below 4")
    assert told(history, price("$5"), alert_if="") == ["1 changed: Tea"]
    assert told(history, price("$2"), alert_if="below 4") == ["Tea: below 4 (5 → 2)"]


@on_sqlite
def test_a_start_page_is_tested_when_the_whole_site_has_its_edit(history):
    def titles(words, footer="a", **options):
        content = {name: content_of(name).replace("In stock", words) for name in NAMES}
        pages = {name: shop_page(name, content=each, footer=footer) for name, each in content.items()}
        logged = history.run(pages, HOME + NAMES[0], links=NAMES, scope=HOME, notify=TARGET, **options)
        return logged, [digest.title for digest in history.digests()]

    titles("Sold out", name="Tea", alert_if="added in stock")
    assert titles("In stock") == (["template /tea0"], ["Tea: added in stock"])
    assert titles("In stock", footer="b") == (["template /tea0"], [])


def test_flips(history):
    edit, flip = ["1 changed: Tea"], [f"Tea: {FLIPS}"]
    assert [told(history, price(each)) for each in "ABABCBC"] == [[], edit, flip, [], edit, flip, []]
    history.now += 14 * DAY
    assert [told(history, price(each)) for each in "CCB"] == [[f"Tea: {SETTLED}"], [], edit]


@on_sqlite
def test_a_whole_site_under_a_condition(history):
    def pages(words):
        return {name: shop_page(name, content=content_of(name).replace("In stock", words)) for name in NAMES}

    def titles(answers, **options):
        history.run(answers, notify=TARGET, alert_if="added last few", **options)
        return [digest.title for digest in history.digests()]

    assert titles(shop(), links=NAMES) == titles(pages("Plenty")) == []
    assert titles(pages("Last few")) == [f"{HOME}: added last few"]
    assert titles({"dead": 404, "plain": "<p>Pots</p>"}, links=["dead", "plain", *NAMES]) == []
    assert titles({"cups": "<p>The last few cups</p>"}, links=["cups", *NAMES]) == [f"{HOME}: added last few"]


@on_sqlite
def test_a_search_that_runs_away_is_told(history):
    told(history, "<p>b</p>", alert_if="added (a+)+$")
    (title,) = told(history, f"<p>{'a' * 60}!</p>")
    assert "takes too long" in title


def test_a_rows_target_outlives_an_edit_and_hears_of_its_own_outage(history):
    db, text = history.db, f"url,name,notify\nhttp://a.test/,A,{TARGET}-a\nhttp://b.test/,B,{TARGET}-b"
    site = actions.add_list(history.reader, text, {})
    shown = list_as_text(stored_rows(db, site))
    assert "never-sent" not in shown + str(stored_options(db, site))
    actions.edit_site(history.reader, site, {}, rows=shown.replace(",A,", ",Tea,"))
    down = Problem(ProblemKind.FAILED_ORIGIN, "http://a.test", "is down", frozenset([site.site_id]))
    for at, problems in enumerate([[down]] * 4 + [[]] * 2):
        with db.transaction():
            starts = [SiteStarts(site.name, True, None)]
            run = Run.begin(db, PageWriter(db), starts, Job(), history.now + at)
            run.end(history.now + at, finished=True)
            run.note_outcome(1, {site.site_id: str(down)} if problems else {})
            note_outages(db, run.info, problems, {})
    sent = (
        "SELECT title || ' ' || target FROM outbox JOIN subscribers USING (subscriber_id) ORDER BY message_id"
    )
    assert db.column(sent) == [f"Failing: Tea {TARGET}-a", f"Back: Tea {TARGET}-a"]
