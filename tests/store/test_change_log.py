"""Which visits are news, and to whom."""

import random

import pytest

from crawlproj.changes import cursors
from crawlproj.changes.diffs import diff_since, last_diff
from crawlproj.changes.log import last_seq, of_last_run, read_changes, since
from crawlproj.changes.versions import versions_of
from crawlproj.sites.health import quickest_join
from crawlproj.sites.status import site_report
from crawlproj.store.urls import IS_IN_TROUBLE
from crawlproj.store.visits import Copy
from tests.support.history import HOME, pdf

DOCS = HOME + "docs/"


@pytest.mark.parametrize(
    "story",
    [
        [("a", "new"), ("a", ""), (304, ""), ("b", "changed"), ("a", "changed")],
        [("a", "new"), (404, "gone"), (410, ""), (500, ""), (500, ""), ("a", "back")],
        [("a", "new"), (301, "moved"), (302, ""), (404, "gone"), ("b", "back changed")],
        [
            ("a", "new"),
            (503, ""),
            (None, ""),
            (304, ""),
            (503, ""),
            (503, ""),
            (503, "broken"),
            (304, "back"),
        ],
        [("a", "new"), (403, ""), (403, ""), (403, "broken"), (403, ""), (404, "gone")],
        [(404, "broken"), (404, ""), (403, ""), ("a", "new")],
        [(500, ""), (429, ""), (None, "broken"), (301, ""), (404, "broken")],
        [(301, ""), ("a", "new")],
    ],
)
def test_each_change_is_told_once(history, story):
    assert [(answer, " ".join(history.visit(answer))) for answer, _ in story] == story


def edits(diff):
    return [line for line in list(diff.lines())[2:] if line[0] not in " @"]


def test_changing_an_option_changes_no_page(history):
    page = "<main>{}</main><footer>{}</footer><!-- {} -->".format
    history.visit(page(1, 1, 1))
    assert history.visit(page(1, 2, 2), select="main") == []
    assert history.visit(page(1, 2, 3), select="") == []
    assert history.visit(page(1, 2, 4), select="aside") == []
    assert history.visit(page(2, 2, 5), select="", ignore="main") == []


def test_the_last_copy_that_matched_stays_the_baseline(history):
    history.visit("<h1>1</h1><main>old</main>", select="h1")
    history.visit("<h1>1</h1><main>newer</main>")
    assert history.visit("<p>wait", select="main") == ["unmatched"]
    assert history.visit("<p>wait more") == []
    assert history.visit("<main>newer</main>") == []
    assert history.visit("<p>wait") == ["unmatched"]
    assert history.visit("<main>newest</main>") == ["changed"]
    assert edits(last_diff(history.reader, HOME, None)) == ["-newer", "+newest"]


def test_overlapping_sites_hear_and_diff_under_their_own_options(history):
    page = "<main>{}</main><footer>{}</footer>".format
    history.run({"docs/": page("a", 1)}, links=["docs/"])
    history.run({}, start=DOCS, select="main")
    for body in (page("b", 2), page("b", 3), "<footer>4</footer>"):
        history.run({"docs/": body})
    assert history.listed(since(0), DOCS) == ["changed /docs/", "unmatched /docs/"]
    assert history.listed(since(0), HOME) == ["new /docs/", *["changed /docs/"] * 3]
    assert edits(last_diff(history.reader, DOCS, history.reader.sites.named(DOCS))) == ["-a", "+b"]
    assert edits(last_diff(history.reader, DOCS, None)) == ["-b", "-3", "+4"]


def test_accept_believes_nothing_of_a_site_that_is_crawled_beside_it(history):
    own, other = HOME + "own/", HOME + "other/"
    pages = [f"other/{number}" for number in range(12)]
    history.run({"own/": "<p>Own"}, start=own)
    history.run({path: f"<p>About {path}" for path in ["other/", *pages]}, start=other, links=pages)
    history.run(dict.fromkeys(pages, 404), start=other, finished=False)
    history.now -= 100
    assert history.run({"own/": 404}, start=own, accept=1) == ["gone /own/"]
    assert history.listed(since(history.now), other) == []
    assert history.count("doubts") == len(pages)


def test_a_report_is_the_same_from_either_end_of_its_join(history):
    small, dead = HOME + "small/", [f"large/{number}" for number in range(5)]
    history.run({"small/": 404}, start=small)
    reports = [site_report(history.db, history.reader.sites.get(1), history.now)]
    joins = {quickest_join(history.db, 1, IS_IN_TROUBLE)}
    history.run({"large/": "<p>Large", **dict.fromkeys(dead, 404)}, start=HOME + "large/", links=dead)
    reports.append(site_report(history.db, history.reader.sites.get(1), history.now))
    assert quickest_join(history.db, 1, IS_IN_TROUBLE) not in joins
    assert [(each.status.failing, each.health) for each in reports] == [(1, "failing")] * 2


def test_a_nonce_does_not_grow_the_store(history):
    for nonce in range(20):
        history.visit(f"<p>same<script>{nonce}</script>")
    assert [history.count(table) for table in ("bodies", "versions", "changes")] == [2, 1, 1]


def test_a_pdf_is_compared_by_its_text_or_else_by_its_bytes(history):
    def visit(body):
        return history.visit(body, content_type="application/pdf")

    visit(pdf("Tea 3"))
    assert visit(pdf("Tea 3", note="made again")) == []
    assert visit(pdf("Tea 4")) == ["changed"]
    assert edits(last_diff(history.reader, HOME, None)) == ["-Tea 3", "+Tea 4"]
    assert visit(b"%PDF-1.4 damaged") == ["changed"]
    assert visit(b"%PDF-1.4 damaged again") == ["changed"]
    assert "16 bytes, now application/pdf of 22 bytes" in last_diff(history.reader, HOME, None).remark


def test_json_is_compared_and_diffed_by_key(history):
    history.visit('{"a":\n1, "b": [2]}', content_type="application/json")
    assert history.visit('{"b":[2],"a":1}', content_type="application/json") == []
    assert history.visit('{"b":[3],"a":1}', content_type="application/json") == ["changed"]
    assert edits(last_diff(history.reader, HOME, None)) == ["-b[0]: 2", "+b[0]: 3"]


def test_other_types_are_compared_by_bytes(history):
    history.visit(b"\x89PNG 1", content_type="image/png")
    assert history.visit(b"\x89PNG  1", content_type="image/png") == ["changed"]


def test_a_pages_changes_keep_their_order_across_runs_that_were_cut_off(history):
    history.visit("a")
    assert [history.visit(answer, finished=False) for answer in ("b", 503, 503, 503, "c")] == [[]] * 5
    history.run({})
    assert history.listed(since(0)) == ["new /", "changed /", "broken /", "back /", "changed /"]
    assert edits(last_diff(history.reader, HOME, None)) == ["-b", "+c"]
    assert [history.count(table) for table in ("versions", "bodies", "pending")] == [3, 3, 0]


def test_an_option_that_fits_no_page_is_named(history):
    history.visit("{}", content_type="application/json", select="main")
    assert history.notes == [f"select has no effect on {HOME}: it is for HTML, and none of the pages is."]


def test_a_body_too_large_is_compared_by_its_validators_and_length(history):
    def huge(tag, date):
        return Copy([("Etag", tag), ("Content-Length", "99999999999"), ("Date", date)], tag, None, None)

    assert [
        history.visit(answer) for answer in (huge("1", "Mon"), 404, huge("1", "Tue"), huge("2", "Tue"))
    ] == [*(["new"], ["gone"], ["back"], ["changed"])]


def test_a_diff_since_starts_at_the_version_current_then(history):
    for text in "abc":
        history.visit(text)
    first, second, third = (version.time for version in versions_of(history.db, HOME))
    assert edits(diff_since(history.reader, HOME, None, first - 1)) == ["-a", "+c"]
    assert edits(diff_since(history.reader, HOME, None, second + 1)) == ["-b", "+c"]
    assert diff_since(history.reader, HOME, None, third) is None


def test_the_last_run_takes_in_unfinished_runs_before_it(history):
    def last_run(site=None):
        return history.listed(of_last_run(history.db, site), site)

    history.run({"a": "1"}, links="abc")
    history.run({"b": 404}, finished=False)
    history.run({"c": "2"})
    assert last_run() == ["broken /b", "new /c"]
    history.run({}, start=DOCS)
    assert (last_run(), last_run(HOME)) == ([], ["broken /b", "new /c"])


@pytest.mark.parametrize("seed", range(5))
def test_a_cursor_gets_each_change_once_whichever_sites_it_asks_for(history, seed):
    chance, given = random.Random(seed), []
    history.run({}, start=DOCS)
    for edit, site in enumerate([*chance.choices([None, HOME, DOCS], k=12), None]):
        history.run({chance.choice(["", "docs/"]): f"edit {edit}"}, links=["docs/"])
        given += read_changes(history.db, cursors.unread(history.db, "reader", site), site)
        cursors.advance(history.db, "reader", site, last_seq(history.db))
    assert sorted(given) == list(read_changes(history.db, since(0), None))


def test_a_diff_shows_the_edit_alone_after_select_was_mended(history):
    history.visit("<main>1</main>", select="main")
    history.visit("<article><p>same<p>20</article>")
    history.visit("<article><p>same<p>30</article>", select="article")
    assert edits(last_diff(history.reader, HOME, None)) == ["-20", "+30"]


def test_a_site_is_told_what_it_heard_between_its_own_runs(history):
    history.run({"docs/": "old"}, links=["docs/"])
    history.run({}, start=DOCS)
    history.run({"docs/": "new"})
    history.run({}, start=DOCS)
    assert history.listed(of_last_run(history.db, DOCS), DOCS) == ["changed /docs/"]
