"""What the service finds to do in a store, what it tidies away, and what is told of an outage."""

from math import inf

from crawlproj.changes import cursors, removal
from crawlproj.crawl.assigned import _still_wanted
from crawlproj.service.schedule import Mode
from crawlproj.service.survey import Survey, read_counters
from crawlproj.sites.options import Job
from crawlproj.sites.run_requests import close_requests, request_run
from crawlproj.store.heartbeats import Heartbeat
from crawlproj.store.opening import open_store
from tests.support.cli import NO_RETRIES
from tests.support.feeds import Hook
from tests.support.history import HOME, is_requested
from tests.support.web import Reply, page


def test_the_survey_tells_what_is_newly_due_from_what_was_left(history, location):
    db, survey = history.db, Survey()
    history.run({"": "<p>one</p>"}, max_age="100s", notify="json://localhost")
    site = survey.sites(db)[1]
    assert (site.next_due_at, site.next_wait, site.is_unfinished) == (history.now + 91, 90, False)

    history.run({}, links=["a"])
    assert survey.sites(db)[1].is_unfinished
    db.run("UPDATE urls SET blocked = 'robots'")
    site = survey.sites(db)[1]
    assert (site.first_due_at, site.is_unfinished, site.may_have_news) == (inf, False, True)
    db.run("UPDATE subscribers SET told_to = 0")
    assert survey.sites(db)[1].is_unfinished

    before, whole = read_counters(db), Job.read({"max_age": 0, "accept": 1})
    request_run(db, 1, accept=True)
    assert (read_counters(db) != before, survey.sites(db)[1].mode) == (True, Mode.ALL_AND_ACCEPT)
    close_requests(db, [1], 2, has_accepted=True)
    close_requests(db, [1], 3, has_accepted=False)
    assert (is_requested(db, 1), len(_still_wanted(db, [1], whole, history.now))) == (True, 1)

    other = open_store(location)
    crawling = Heartbeat(other, 2, history.now)
    assert _still_wanted(db, [1], whole, history.now) == []
    crawling.stop()
    other.close()
    close_requests(db, [1], 3, has_accepted=True)
    assert _still_wanted(db, [1], whole, history.now) == []


def test_tidying_spares_what_is_still_needed(history, monkeypatch):
    monkeypatch.setattr(removal, "_RUNS_KEPT", 2)
    db = history.db
    for text in "aabcdddd":
        history.run({"": f"<p>{text}</p>"}, notify="json://localhost")
    db.run("UPDATE run_sites SET changes = (SELECT count(*) FROM changes WHERE run_id = run_sites.run_id)")
    removal.drop_old_runs(db, None)
    assert db.column("SELECT run_id FROM runs ORDER BY 1") == [1, 3, 4, 5, 7, 8]
    removal.drop_old_runs(db, history.now)
    assert db.column("SELECT run_id FROM runs ORDER BY 1") == [1, 7, 8]

    def left():
        removal.drop_old_changes(db, history.now)
        return db.column("SELECT seq FROM changes ORDER BY 1")

    db.run("UPDATE subscribers SET told_to = 1")
    cursors.advance(db, "mail", HOME, 2)
    assert left() == [2, 3, 4]
    db.run("UPDATE subscribers SET told_to = 4")
    assert left() == [3, 4]
    cursors.advance(db, "mail", HOME, 4)
    assert left() == [4]


def test_an_outage_is_told_once_and_so_is_its_end_but_a_blip_is_not(cli, web, elsewhere):
    hook = Hook(elsewhere, "/hook")

    def titles(cause=None):
        web.replies["/"] = Reply("", 500) if cause == "page" else page(text="Tea")
        cli.env |= {"TEA": "green"}
        if cause == "variable":
            del cli.env["TEA"]
        options = {"max_age": 0, "max_depth": 0, "notify": hook.url, "header": "X-Tea: ${TEA}"}
        cli.crawl(web.home, *NO_RETRIES, **options, exits=3 if cause else 0)
        return [title.partition(":")[0] for title in hook.titles()]

    assert [titles(), titles("page"), titles()] == [[], [], []]
    assert [*(titles("variable") for _ in range(4)), titles()] == [[], [], ["Failing"], [], ["Back"]]
    # Where the page itself is asked and fails, the change log already says so.
    assert [*(titles("page") for _ in range(3)), titles()] == [[], [], ["1 broken"], ["1 back"]]
