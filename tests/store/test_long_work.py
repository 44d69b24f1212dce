"""Work that grows with the store: it must be linear, and let other writers in."""

import random
import time
from contextlib import closing

from crawlproj.changes import removal
from crawlproj.changes.diffs import last_diff
from crawlproj.sites.link_graph import PageLinks, replace_links
from crawlproj.sites.planner import Planner
from crawlproj.sites.scope import LinkKind
from crawlproj.store.copies import add_bodies
from crawlproj.store.opening import open_store
from crawlproj.store.thread import commit
from crawlproj.store.urls import record_visits
from crawlproj.store.visits import Visit
from tests.support.history import HOME, History
from tests.support.web import page


def before_each_turn(db, act):
    """Calls `act` whenever a SQLite connection is about to take the writers' lock."""
    db.connection.set_trace_callback(lambda sql: sql.startswith("BEGIN IMMEDIATE") and act())


def test_a_page_keeps_each_of_very_many_links_once(history):
    urls = [f"{HOME}{number}" for number in range(20_000)]
    with history.db.transaction():
        replace_links(
            history.db, [PageLinks(HOME, {LinkKind.LINK: urls + urls[:9], LinkKind.ASSET: urls[:5]})]
        )
    assert (history.count("urls"), history.count("links")) == (20_001, 20_005)


def test_sqlite_parses_a_pages_links_a_fixed_number_of_times(tmp_path):
    """Its count of steps misses this, as reading a JSON value of any size is one step."""

    def bytes_parsed(size):
        sizes = []

        def counting_extract(value, path):
            sizes.append(len(value))
            return plain.value("SELECT json_extract(:value, :path)", value=value, path=path)

        with closing(open_store(tmp_path / f"{size}.db")) as db:
            db.connection.create_function("json_extract", 2, counting_extract, deterministic=True)
            replace_links(db, [PageLinks(HOME, {LinkKind.LINK: [f"{HOME}{n:04}" for n in range(size)]})])
        return sum(sizes)

    with closing(open_store(tmp_path / "plain.db")) as plain:
        assert bytes_parsed(800) < 9 * bytes_parsed(100)


def test_prune_frees_room_a_little_at_a_time(tmp_path):
    with closing(open_store(tmp_path / "crawl.db")) as db, closing(open_store(db.name)) as other:
        with db.transaction():
            add_bodies(db, {str(seed): random.Random(seed).randbytes(500_000) for seed in range(40)})
        sizes = []
        before_each_turn(db, lambda: sizes.append(other.size()))
        removal.prune(db, 2, 0)
        assert db.size() < 1_000_000
        assert len(set(sizes)) >= 4


def test_prune_spares_what_a_crawl_has_come_to_need_meanwhile(tmp_path):
    history = History(tmp_path / "crawl.db")
    for text in ("one", "two", "three", "four"):
        history.run({"": text, "a": text.upper()}, links="a")
    edits = [{"": "one"}]
    with closing(history.db), closing(open_store(history.db.name)) as db:
        before_each_turn(db, lambda: edits and history.run(edits.pop()))
        assert removal.prune(db, 1, history.now + 10).versions == 2
        assert list(last_diff(history.reader, HOME, None).lines())[3:] == ["-four", "+one"]


def with_visited_urls(history, size, home=HOME, **options):
    """A site whose pages were visited a moment ago, the one with the highest id first."""
    history.now = time.time() - 1000
    history.run({}, start=home, **options)
    planner, urls = Planner(history.db), [f"{home}{number}" for number in range(size - 1)]
    with history.db.transaction():
        history.db.run("UPDATE urls SET private = true")
        planner.follow_links(replace_links(history.db, [PageLinks(home, {LinkKind.LINK: urls})]))
        record_visits(
            history.db, [Visit(url, history.now - n / 10, 200) for n, url in enumerate([home, *urls])]
        )
        planner.follow_mtimes()


def steps_to_retime(db):
    """Each step is taken by a planner of its own, as after a kill."""
    steps = 0
    while commit(db, {}, [lambda: Planner(db).retime_some([1])]) == [True]:
        steps += 1
    return steps


def test_a_large_site_is_forced_and_released_in_steps(history):
    with_visited_urls(history, 10_500)
    db, times = history.db, "SELECT due_at FROM site_urls ORDER BY url_id"
    usual = db.column(times)
    history.run({"9000": 304}, max_age="0")
    assert steps_to_retime(db) > 2
    assert db.column("SELECT url FROM site_urls JOIN urls USING (url_id) WHERE due_at >= 0") == [
        f"{HOME}9000"
    ]
    history.run({})
    assert steps_to_retime(db) > 2
    assert sum(abs(new - old) > 0.01 for new, old in zip(db.column(times), usual, strict=True)) == 1


def test_a_large_site_gets_its_new_schedule_in_steps(history):
    with_visited_urls(history, 5500, max_age="auto")
    db, times = history.db, "SELECT due_at FROM site_urls ORDER BY url_id"
    before = db.column(times)
    history.now += 30 * 86400
    history.run({})
    assert steps_to_retime(db) > 1
    after = db.column(times)
    Planner(db).set_due_times(db.column("SELECT url_id FROM urls"))
    assert before != after == db.column(times)


def test_a_forced_crawl_of_a_large_site_begins_with_the_oldest_visits(cli, web, history):
    with_visited_urls(history, 5500, web.home)
    web.otherwise = page()
    cli.crawl(max_age=0, max_pages=2)
    assert web.paths() == ["/5497", "/5498"]
