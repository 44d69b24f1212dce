import csv
import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from warcio import ArchiveIterator

from crawlproj.content.document import Source
from crawlproj.content.markdown import read_markdown
from crawlproj.content.template import NO_TEMPLATE
from crawlproj.corpus.conversion import Form
from crawlproj.corpus.markdown_folder import MarkdownFolder
from tests.support.history import HOME, pdf
from tests.support.web import Reply, page


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "pages"


def update(history, folder):
    return dict(MarkdownFolder(history.db, folder, None, Form()).update())


def texts(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_text().rpartition("---\n")[2].strip() for file in files}


def test_a_markdown_folder_keeps_in_step_through_an_outage(history, folder):
    history.run({"": "home", "a": "a", "deep/b": "b", "c": "c", "d": "d"}, links=["a", "deep/b", "c", "d"])
    assert update(history, folder) == {"written": 5}
    (folder / "site.test" / "my copy.md").write_bytes((folder / "site.test" / "deep" / "b.md").read_bytes())
    history.run({"": "home<!-- noise -->", "a": "edited", "deep/b": 404, "c": 503, "d": 403})
    history.run({"c": None, "d": 500})
    assert update(history, folder) == {"written": 1, "unchanged": 2, "removed": 2}
    assert texts(folder / "site.test") == {
        "index.md": "home",
        "a.md": "edited",
        "c.md": "c",
        "my copy.md": "b",
    }
    assert not (folder / "site.test" / "deep").exists()


def test_no_page_takes_the_place_of_another_or_of_a_users_file(history, folder, tmp_path):
    site, outside = folder / "site.test", tmp_path / "outside"
    site.mkdir(parents=True)
    outside.mkdir()
    (site / "a.md").write_text("mine")
    (site / "file").write_text("mine too")
    (site / "linked").symlink_to(outside)
    (site / "b.md").symlink_to(outside / "b.md")
    paths = [
        "a",
        "A",
        "a.html",
        "a?1",
        "a?2",
        "a.md/x",
        "b",
        "file/x",
        "linked/x",
        "%2e%2e%2f%2e%2e%2fx",
        "",
        "index",
    ]
    history.run({path: f"page{number}" for number, path in enumerate(paths)}, links=paths)
    assert update(history, folder) == {"written": len(paths)}
    assert update(history, folder) == {"unchanged": len(paths)}
    assert set(texts(folder).values()) == {
        "mine",
        "mine too",
        *(f"page{number}" for number in range(len(paths))),
    }
    assert list(outside.iterdir()) == []


def test_markdown_honours_select_and_keeps_text_as_text(history, folder):
    main = (
        "<h1>Hi</h1><p>&lt;script&gt; <a href=x>go</a> <a href=' javascript:x'>run</a></p><pre>a &lt; b</pre>"
    )
    history.visit(f'<title>A: "b"\n---</title><nav>menu</nav><main>{main}</main>', select="main")
    history.visit("<p>please wait")
    update(history, folder)
    assert re.sub('hash: "[0-9a-f]{16}"\n', "", (folder / "site.test" / "index.md").read_text()) == (
        f'---\nsource: "{HOME}"\ngenerator: crawlproj\ntitle: "A: \\"b\\" ---"\n---\n\n'
        f"# Hi\n\n&lt;script> [go]({HOME}x) run\n\n```\na < b\n```\n"
    )


def test_markdown_takes_whatever_has_text(history, folder):
    history.run({"deep": "<div>" * 3000 + "bottom"}, links=["deep", "doc", "image"])
    history.run({"doc": pdf("Tea"), "image": b"\x89PNG"}, content_type="application/octet-stream")
    update(history, folder)
    assert texts(folder / "site.test") == {"deep.md": "```\nbottom\n```", "doc.md": "Tea"}


def test_rows_stay_text(cli, history):
    history.run({"": "<title>=cmd()\x1b[2J</title><p>\x9b hello", "a": "a"}, links="a")
    history.run({"a": 404})
    cli.run("export", "pages.csv")
    with (cli.folder / "pages.csv").open(newline="") as file:
        assert [(row["url"], row["title"]) for row in csv.DictReader(file)] == [(HOME, "'=cmd()\\x1b[2J")]
    line = cli.run("export", "--format", "jsonl", "-").stdout
    assert line.rstrip("\n").isprintable()
    assert json.loads(line)["text"] == "=cmd()\x1b[2J\n\x9b hello"


def test_a_warc_is_valid_and_holds_the_plain_bodies(cli, web):
    home = page("/file", "/dead", text="é")
    packed = Reply(gzip.compress(home.body.encode()), headers={"Content-Encoding": "gzip", "X-Odd": "\xe9"})
    web.replies = {
        "/": packed,
        "/file": Reply(b"\r\n\r\n\0", headers={"Set-Cookie": "a=b", "Content-Length": None}),
    }
    cli.crawl(web.home)
    cli.run("export", "site.warc.gz")
    subprocess.run(
        [Path(sys.executable).with_name("warcio"), "check", cli.folder / "site.warc.gz"], check=True
    )
    with (cli.folder / "site.warc.gz").open("rb") as file:
        bodies = {
            record.rec_headers["WARC-Target-URI"]: record.content_stream().read()
            for record in ArchiveIterator(file)
            if record.rec_type == "response"
        }
    assert bodies == {web.home: home.body.encode(), web / "file": b"\r\n\r\n\0"}


@pytest.mark.parametrize(
    "html",
    [
        "`<code>&lt;img src=x&gt;</code>",
        "\\<code>&lt;img src=x&gt;</code>",
        "![t](http://site.test/x) [t][1]<p>[1]: http://site.test/x",
        "<iframe src='javascript:x'></iframe>\x1b[2J",
    ],
)
def test_text_from_the_web_does_not_become_markup(html):
    text = read_markdown(Source(HOME, "text/html", f"<p>text {html}".encode()), NO_TEMPLATE).markdown
    assert not re.search(r"<img|<a |javascript:|\x1b", MarkdownIt().render(text) + text.replace("<img", ""))


def test_a_watch_list_does_not_narrow_a_crawled_sites_export(cli, web):
    web.replies = {"/": Reply("<p>article<p id=price>3"), "/listed": Reply("<p>menu<p id=price>4")}
    cli.crawl(web.home, max_depth=0)
    for rows, listed in ([web.home, web / "listed"], ["4"]), ([web.home], []):
        (cli.folder / "watch.csv").write_text("url,select\n" + "".join(f"{url},#price\n" for url in rows))
        cli.crawl(urls="watch.csv")
        cli.run("export", "--format", "markdown", "pages")
        assert sorted(texts(cli.folder / "pages").values()) == [*listed, "article\n\n3"]
