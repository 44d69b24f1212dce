"""Cursors and Markdown folders must equal a full export, whatever has happened to the store."""

import json
import os
import random
import shutil
import subprocess
from contextlib import suppress
from itertools import islice

import pytest

from crawlproj.changes import removal
from crawlproj.changes.reader import StoreReader
from crawlproj.content import document
from crawlproj.content.template import NO_TEMPLATE
from crawlproj.corpus import replicas
from crawlproj.corpus.conversion import Converter, Form
from crawlproj.corpus.cursor_rows import lacking_rows
from crawlproj.corpus.markdown_folder import MarkdownFolder
from crawlproj.corpus.replicas import Replica, ReplicaKind
from crawlproj.corpus.rows import all_rows
from crawlproj.sites.templates import set_template
from crawlproj.store.urls import record_blocks
from crawlproj.store.visits import Block, Skip
from tests.support.history import HOME, History
from tests.support.shop import content_of, shop_page

NAMES = ["a", "A", "a.html", *(f"tea{number}" for number in range(9))]
PAGES, SECTIONS = Form(with_text=True), Form(section_size=200)
OF_A_VISIT = ("status_code", "size", "ctime", "mtime")


class KilledError(Exception):
    pass


class Index:
    """What a program makes of a cursor's rows."""

    def __init__(self, db, form):
        self.db, self.form, self.rows = db, form, {}

    def sync(self, killed_after=None):
        replica, given = Replica(self.db, ReplicaKind.CURSOR, str(id(self)), None, self.form), []
        with suppress(KilledError), replica.updating():
            for row in islice(lacking_rows(replica), killed_after):
                key = row.get("id", row["url"])
                given.append((row.pop("op"), row["url"].removeprefix(HOME)))
                self.rows.pop(key, None)
                self.rows |= {key: row} if given[-1][0] == "upsert" else {}
            if killed_after is not None:
                raise KilledError
        return given

    def full_export(self):
        rows = all_rows(self.db, None, Converter(StoreReader(self.db), None, self.form), self.form)
        return {
            row.get("id", row["url"]): {name: row[name] for name in row if name not in OF_A_VISIT}
            for row in rows
        }


class Site:
    def __init__(self, history, seed=0):
        self.history, self.chance = history, random.Random(seed)
        self.prices = dict.fromkeys(NAMES, 1)
        history.run({name: self.page(name) for name in ["", *NAMES]}, links=NAMES)

    def page(self, name):
        own = f"{content_of(name or 'home')}<h2>Price</h2><p class=price>{self.prices.get(name)} coins</p>"
        return shop_page(name, content=own, footer=f"Day {self.history.now}")

    def edit(self, name=None, **more):
        name = name or self.chance.choice(NAMES)
        self.prices[name] = self.prices[name] % 2 + 1
        self.history.run({name: self.page(name)}, links=NAMES, **more)

    def edit_and_be_killed(self):
        self.edit(finished=False)

    def fail(self):
        self.history.run(
            {self.chance.choice(NAMES): self.chance.choice([404, 403, 503, "<p>Other words", self.page("")])}
        )

    def change_an_option(self):
        name, value = self.chance.choice([("ignore", "h2"), ("select", ".price"), ("deny", "/a|tea1")])
        self.history.run({}, **{name: self.chance.choice([value, value, ""])})

    def forget(self):
        with removal.removing(self.history.db):
            removal.forget_url(self.history.db, HOME + self.chance.choice(NAMES))

    def forbid(self):
        record_blocks(self.history.db, [Skip(HOME + self.chance.choice(NAMES), 0, Block.ROBOTS)])

    def unlearn(self):
        set_template(self.history.db, 1, HOME.removesuffix("/"), NO_TEMPLATE, 0)

    def edit_by_hand(self):
        self.history.db.run("UPDATE urls SET status_code = 410 WHERE url = :url", url=HOME + "tea2")

    def do_something(self):
        events = [self.edit, self.edit_and_be_killed, self.fail, self.change_an_option, self.change_an_option]
        self.chance.choice([*events, self.edit, self.forget, self.forbid, self.unlearn, self.edit_by_hand])()


def update(db, folder, **more):
    return dict(MarkdownFolder(db, folder, None, Form(), **more).update())


def files(folder):
    return {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*.md")}


@pytest.mark.parametrize("seed", [1, 2])
def test_replaying_a_cursor_gives_the_full_export(history, tmp_path, seed):
    site, indexes = Site(history, seed), [Index(history.db, PAGES), Index(history.db, SECTIONS)]
    for step in range(25):
        site.do_something()
        index = site.chance.choice(indexes)
        if step % 8 == 7:
            index.form = site.chance.choice([PAGES, SECTIONS, PAGES._replace(with_links=False)])
        if site.chance.random() < 0.4:
            index.sync(killed_after=site.chance.randrange(4))
            continue
        index.sync()
        assert index.rows == index.full_export()
        assert index.sync() == []
        if step % 3 == 0:
            update(history.db, tmp_path / "kept")
            update(history.db, tmp_path / str(step), is_kept=False)
            assert sorted(files(tmp_path / "kept").values()) == sorted(files(tmp_path / str(step)).values())


def test_a_cursor_gets_only_what_it_lacks(history, tmp_path, monkeypatch):
    site, pages, sections = Site(history), Index(history.db, PAGES), Index(history.db, SECTIONS)
    assert len(pages.sync()) == len(NAMES) + 1 < len(sections.sync())
    update(history.db, tmp_path)
    assert {row["path"]: True for row in pages.rows.values()} == dict.fromkeys(files(tmp_path), True)
    history.run({name: site.page(name) for name in NAMES}, max_age="2d")
    site.edit("tea3")
    assert pages.sync() == [("upsert", "tea3")]
    assert [(op, url.partition("#")[0]) for op, url in sections.sync()] == [("upsert", "tea3")]
    # The reader may have got the edit before the kill, so taking it back is news.
    site.edit("tea3")
    pages.sync(killed_after=1)
    site.edit("tea3")
    assert pages.sync() == [("upsert", "tea3")]
    history.run({"a": 404})
    assert sorted(pages.sync()) == [("delete", "a"), ("upsert", "A")]
    # An older extractor gave this page another document.
    history.db.run("""UPDATE replica_pages SET parts = '{"": "old"}' WHERE url = :url""", url=HOME + "tea4")
    assert pages.sync() == []
    monkeypatch.setattr(document, "EXTRACTOR_VERSION", 0)
    assert pages.sync() == [("upsert", "tea4")]


def test_nothing_is_logged_without_a_replica(history):
    Site(history).edit()
    assert history.count("corpus_log") == 0


def test_a_folder_converts_only_what_changed_and_mends_its_files(history, tmp_path):
    site, folder = Site(history), tmp_path / "pages"
    update(history.db, folder)
    site.edit("tea1")
    (folder / "site.test/tea2.md").unlink()
    with (folder / "site.test/tea3.md").open("a") as file:
        file.write("mine")
    # A page that was converted again would now count as damaged.
    spoiled = "SELECT digest FROM copies JOIN urls USING (url_id) WHERE url LIKE '%tea4'"
    history.db.run(f"UPDATE bodies SET zstd = :bytes WHERE digest = ({spoiled})", bytes=b"x")
    export = MarkdownFolder(history.db, folder, None, Form())
    assert export.update() == {"written": 3, "unchanged": len(NAMES) - 2}
    assert not export.replica.reader.documents.damaged


def test_two_stores_share_a_folder_that_may_be_moved(tmp_path):
    first, second, folder = History(tmp_path / "1.db"), History(tmp_path / "2.db"), tmp_path / "pages"
    for history, deny in ((first, "/b"), (second, "/a")):
        history.run({"": "home", "a": "a", "b": "b", "aa": "aa"}, links=["a", "b", "aa"])
        history.run({}, deny=deny)
    for history in (first, second, first, second):
        update(history.db, folder)
    assert sorted(files(folder)) == [f"site.test/{name}.md" for name in ("a", "aa", "b", "index")]
    first.run({"a": 404})
    assert update(first.db, shutil.move(folder, tmp_path / "moved") and tmp_path / "moved")["removed"] == 1
    assert sorted(files(tmp_path / "moved")) == [f"site.test/{name}.md" for name in ("aa", "b", "index")]


def test_a_file_of_the_first_release_goes_when_its_page_is_left_out(history, tmp_path):
    history.run({"": "home", "a": "a"}, links=["a"])
    history.run({}, deny="/a")
    (tmp_path / "site.test").mkdir()
    (tmp_path / "site.test/a.md").write_text(
        f'---\nsource: "{HOME}a"\ngenerator: crawlproj\ntitle: ""\n---\n'
    )
    assert update(history.db, tmp_path) == {"written": 1, "removed": 1}


def test_the_command_line(cli, history):
    def export(*more, **how):
        done = cli.run("export", "--format", "jsonl", "--cursor", "index", "--site", HOME, *more, **how)
        return [(row["op"], row["url"]) for row in map(json.loads, (done.stdout or "").splitlines())]

    history.run({"": "<main><a href=a>home</a></main>", "a": "<p>no main"}, links=["a"], select="main")
    for _ in range(2):
        assert (
            f"matches nothing on 1 page, so no text is exported:\n  {HOME}a" in cli.run("export", "p/").stderr
        )
    cli.run("export", "--no-links", "p/")
    assert [text.rpartition("---")[2] for text in files(cli.folder / "p").values()] == ["\n\nhome\n"]
    reading, writing = os.pipe()
    os.close(reading)
    export("--sections", "-", stdout=writing, exits=1)
    os.close(writing)
    assert export("--sections", "-", stdout=subprocess.PIPE) == [("upsert", HOME)]
    assert "Cursors: index" in cli.run("status").stderr
    cli.run("forget", "--site", HOME)
    export("--sections", "rows.jsonl")
    assert json.loads((cli.folder / "rows.jsonl").read_text())["op"] == "delete"
    cli.run("forget", "--cursor", "index")
    assert history.db.column("SELECT kind FROM replicas") == ["folder"]
    assert "goes with --format jsonl" in cli.run("export", "--cursor", "index", "p/", exits=2).stderr


def test_a_renamed_page_takes_over_its_file_name_from_any_batch(history, tmp_path, monkeypatch):
    monkeypatch.setattr(replicas, "_PAGES_AT_ONCE", 1)
    history.run({"": "<p>Home", "tea.html": "<p>Tea"}, links=["tea.html"])
    update(history.db, tmp_path / "kept")
    history.run({"tea": "<p>Green tea"}, links=["tea", "tea.html"])
    history.run({"tea.html": 404}, accept="1")
    update(history.db, tmp_path / "kept")
    update(history.db, tmp_path / "new", is_kept=False)
    assert files(tmp_path / "kept") == files(tmp_path / "new")
    assert "Green tea" in files(tmp_path / "kept")["site.test/tea.md"]


def test_a_layout_that_only_the_long_pages_have_is_learned(history, tmp_path):
    script = f"<script>{'load();' * 500}</script>"
    pages = {f"tea{at}": shop_page(f"tea{at}") for at in range(66)}
    pages |= {f"pot{at}": shop_page(f"pot{at}", "landmarks") + script for at in range(24)}
    history.run({"": shop_page("home"), **pages}, links=pages)
    update(history.db, tmp_path / "pages")
    assert not [name for name, text in files(tmp_path / "pages").items() if "built on" in text]
