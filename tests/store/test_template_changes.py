"""Which edits are a page's and which the site's, over several runs."""

import pytest

from crawlproj.changes import documents
from crawlproj.changes.diffs import diff_of_change
from crawlproj.changes.log import read_changes, since
from crawlproj.changes.reader import StoreReader
from crawlproj.sites.status import learned_about, site_status
from tests.support.history import HOME, TARGET
from tests.support.shop import LOOKS, NAMES, content_of, shop, shop_page

TEMPLATE = "template /tea0"


@pytest.fixture
def crawled(history):
    history.run(shop(), links=NAMES)
    return history


def edited(name, old="3 minutes", new="5 minutes", **parts):
    return {name: shop_page(name, content=content_of(name).replace(old, new), **parts)}


def diffs(history):
    changes = list(read_changes(history.db, since(history.now), None))
    reader = StoreReader(history.db)
    return [
        [line for line in diff_of_change(reader, each).lines() if line[0] in "+-"][2:] for each in changes
    ]


def test_a_release_is_the_pages_edits_and_one_change_to_the_template(crawled):
    release = {"footer": "© Kettle, closed in June", "version": "1.1"}
    assert crawled.run(shop(**release) | edited("tea5", **release), notify=TARGET) == [
        "changed /tea5",
        TEMPLATE,
    ]
    page, template = diffs(crawled)
    assert page == ["-Steep for 3 minutes.", "+Steep for 5 minutes."]
    assert {"+© Kettle, closed in June", "+tea0 | Kettle 1.1"} < set(template)
    (digest,) = crawled.digests()
    first, second = digest.text.splitlines()[:2]
    assert first == f"changed {HOME}tea5 Steep for [-3-]{{+5+}} minutes."
    assert second.startswith(f"template {HOME}tea0 12 pages: ")


@pytest.mark.parametrize("options", [{}, {"select": "div.l"}])
def test_an_excerpt_says_that_there_are_other_edits(crawled, options):
    twice = edited("tea5")["tea5"].replace("In stock", "Sold out")
    crawled.run({"tea5": twice}, **options)
    (change,) = read_changes(crawled.db, since(crawled.now), None)
    assert change.excerpt == "[-In stock-]{+Sold out+} (and other edits)"


def test_the_same_edit_is_each_pages_until_most_pages_have_it(crawled):
    def sold_out(names, words):
        return {name: edited(name, "In stock", words)[name] for name in names}

    assert crawled.run(sold_out(NAMES[:6], "Sold out")) == [f"changed /{name}" for name in NAMES[:6]]
    crawled.run(shop())
    assert crawled.run(sold_out(NAMES[:8], "Here")) == [TEMPLATE]
    # Pages that the run did not reach get the site's edit late.
    assert crawled.run(sold_out(NAMES[8:], "Here")) == ["template /tea8"]


def test_a_page_of_nothing_but_frame_is_edited_by_words_and_not_by_a_date(crawled):
    def empty(footer):
        return {"tea5": shop_page("tea5", content="<p>", footer=footer)}

    crawled.run(empty("© Kettle, built on 3 May"))
    assert crawled.run(empty("© Kettle, built on 4 May")) == ["template /tea5"]
    assert crawled.run(empty("© Kettle, closed in June")) == ["changed /tea5"]


def test_an_edited_pages_revision_number_is_no_edit_to_the_template(history):
    history.run(shop(footer="Revision 7"), links=NAMES)
    assert history.run(edited("tea5", footer="Revision 8")) == ["changed /tea5"]


def test_a_short_edit_is_not_taken_for_the_sites(crawled):
    def pages(number):
        return {name: edited(name, "Description", f"Edition {number}")[name] for name in NAMES}

    crawled.run(pages(3))
    later = pages(5)
    later["tea7"] = later["tea7"].replace("3 minutes", "5 minutes")
    assert crawled.run(later) == ["changed /tea7", TEMPLATE]


def test_a_version_in_the_title_is_the_sites_in_a_small_run_too(crawled):
    assert crawled.run(shop(NAMES[:2], version="2.0")) == [TEMPLATE]
    assert crawled.run({"tea9": shop_page("tea9").replace("tea9 |", "Sold: tea9 |")}) == ["changed /tea9"]


def test_notices_on_one_page_after_another_are_all_told(crawled):
    for name in NAMES[:5]:
        assert crawled.run({name: shop_page(name, side=f"Recalled: {name}")}) == [f"template /{name}"]
        assert diffs(crawled) == [["-Questions? Ring us.", f"+Recalled: {name}"]]


@pytest.mark.parametrize("look", list(LOOKS)[1:])
def test_a_new_look_is_one_change(crawled, look):
    assert crawled.run(shop(look=look) | edited("tea5", look=look)) == ["changed /tea5", TEMPLATE]
    assert diffs(crawled)[0] == ["-Steep for 3 minutes.", "+Steep for 5 minutes."]


def test_a_date_falls_silent_but_words_beside_it_do_not(crawled):
    days = ["30 May", "31 May", "1 June", "2 June", "2 June", "3 June"]
    told = [crawled.run(shop(footer=f"© Kettle, built on {day}")) for day in days]
    assert told == [[TEMPLATE]] * 3 + [[]] * 3
    site = crawled.reader.sites.named(HOME)
    assert learned_about(crawled.db, site, site_status(crawled.db, site, 0))["volatile"] == [
        "body > div.b: © Kettle, built on #"
    ]
    assert crawled.run(shop(footer="© Kettle, closed since 4 June")) == [TEMPLATE]


def test_words_that_keep_changing_are_told_again_once_they_have_rested(crawled):
    tips = [
        "Warm the pot",
        "Use soft water",
        "Never boil twice",
        "Store it dry",
        "Store it dry",
        "We have moved",
    ]
    assert [len(crawled.run(shop(side=tip))) for tip in tips] == [1, 1, 1, 0, 0, 1]


def test_a_dated_footer_does_not_grow_the_store(crawled):
    for day in range(1, 8):
        crawled.run(shop(footer=f"© Kettle, built on {day} June"))
    counts = [crawled.count(table) for table in ("versions", "bodies", "documents", "pending", "changes")]
    assert counts == [12, 24, 24, 0, 12 + 3]


def test_select_replaces_the_template(crawled):
    assert len(crawled.run(shop(footer="© Other"), select="html")) == len(NAMES)


def test_runs_that_were_cut_off_lose_and_double_nothing(crawled):
    release = shop(footer="© Other") | edited("tea1", footer="© Other")
    for names in (NAMES[:4], NAMES[4:8]):
        assert crawled.run({name: release[name] for name in names}, finished=False) == []
    crawled.run(release)
    assert crawled.listed(since(0))[len(NAMES) :] == ["changed /tea1", TEMPLATE]


def test_a_newer_extractor_reads_the_bodies_again_without_news(crawled, monkeypatch):
    crawled.db.run("UPDATE documents SET zstd = :junk", junk=b"of an older format")
    monkeypatch.setattr(documents, "EXTRACTOR_VERSION", documents.EXTRACTOR_VERSION + 1)
    assert crawled.run({name: page + "<!-- again -->" for name, page in shop().items()}) == []


@pytest.mark.parametrize(
    "footer", ["<p>Call {phone}</p><p>Built {day} May</p>", "Built {day} May. Call {phone}"]
)
def test_a_silent_date_does_not_hide_the_phone_number_beside_it(crawled, footer):
    told = [crawled.run(shop(footer=footer.format(day=day, phone=1234 + day // 6))) for day in range(1, 7)]
    assert told[4:] == [[], [TEMPLATE]]


def test_a_ticker_does_not_hide_the_list_below_it(crawled):
    def side(day):
        return f"<ul><li>Post {'abcdef'[day] * 3}</ul><ul><li>{'Open' if day < 5 else 'Closed for good'}</ul>"

    assert [crawled.run(shop(side=side(day))) for day in range(6)][4:] == [[], [TEMPLATE]]


def test_a_price_on_every_page_is_always_told_and_a_date_there_is_not(crawled):
    def run(words):
        return crawled.run({name: edited(name, "In stock", words)[name] for name in NAMES})

    assert [run(f"Price: ${price}") for price in range(100, 106)] == [[TEMPLATE]] * 6
    assert [run(f"As of {day} May") for day in range(11, 16)][-1] == []


def test_one_edit_that_three_small_runs_meet_is_no_timer(crawled):
    for start in (0, 4, 8):
        crawled.run(shop(NAMES[start : start + 4], footer="© Kettle, built on 4 May"))
    assert crawled.run(shop(footer="© Kettle, built on 5 May")) == [TEMPLATE]


def test_a_page_with_several_findings_counts_once(crawled):
    for words in ("Sold out", "In stock"):
        crawled.run({name: edited(name, "In stock", words)[name] for name in NAMES[:4]}, finished=False)
    crawled.run({name: edited(name, "In stock", "Sold out")[name] for name in NAMES[:4]})
    assert [change.split()[0] for change in crawled.listed(since(0))[len(NAMES) :]] == ["changed"] * 12
